#include "tests/sampler/run.h"

#include <unistd.h>

char *const *const WAITING_PROGRAM = (char *const[]){(char[]){"sleep"}, (char[]){"100"}, NULL};

static void assert_all_released(const struct stand_in *machine)
{
    size_t open_count = 0;
    vec_foreach (event, &machine->events)
        open_count += (*event)->is_open;
    cr_assert_eq(open_count, 0);
    cr_assert_eq(machine->locked, 0);
    cr_assert_null(machine->uprobe);
}

struct run try_recording(struct stand_in *machine, struct record_options options)
{
    scratch_dir();
    uint32_t pid = STAND_IN_PID;
    if (!options.program && !options.is_system_wide && !options.pids.count)
        options.pids = (u32_vec){&pid, 1, 1};
    options.output_path = "tracer.data";
    machine->steps = 0;
    machine->has_ended = false;

    struct run run = {0};
    struct notices notices = {0};
    struct recorder *recorder = recorder_create(&machine->kernel, &options, &notices);
    run.succeeded =
        recorder_start(recorder, &run.error) && recorder_run(recorder, &run.totals, &run.error);
    recorder_end_program(recorder);
    recorder_destroy(recorder);
    run.notices = "";
    vec_foreach (line, &notices.lines)
        run.notices = test_printf("%s%s\n", run.notices, *line);
    notices_free(&notices);
    assert_all_released(machine);
    return run;
}

struct run record_on(struct stand_in *machine, struct record_options options)
{
    const struct run run = try_recording(machine, options);
    cr_assert(run.succeeded, "%s", run.error.message);
    return run;
}

const char *refusal_of(struct stand_in *machine, struct record_options options)
{
    scratch_dir();
    unlink("tracer.data");
    const struct run run = try_recording(machine, options);
    cr_assert(!run.succeeded);
    cr_assert_neq(access("tracer.data", F_OK), 0);
    return test_printf("%s", run.error.message);
}

string_vec list_of(const char *first, const char *second)
{
    const char *items[] = {first, second};
    return (string_vec){test_keep(xcopy(items, sizeof items)), second ? 2 : 1, 2};
}

struct record_options with_events(const char *events)
{
    return (struct record_options){.sampling.event_lists = list_of(events, NULL)};
}

bool sample_each_cpu(struct stand_in *machine, unsigned step)
{
    (void)step;
    for (int32_t cpu = 0; cpu < STAND_IN_CPUS; cpu++)
        stand_in_sample(machine, cpu, STAND_IN_PID, SERVER_CODE);
    return false;
}

static struct bytes keep_bytes(struct bytes bytes)
{
    return (struct bytes){bytes.size ? test_keep(xcopy(bytes.data, bytes.size)) : NULL, bytes.size};
}

const struct recording *read_recording(const char *path)
{
    struct recording *recording = test_keep(xcalloc(1, sizeof *recording));
    struct notices notices = {0};
    struct error error;
    cr_assert(perf_file_open(&recording->file, path, &notices, &error), "%s", error.message);
    struct perf_reader *reader = perf_reader_create(&recording->file, &notices);
    for (struct perf_record record; perf_reader_next(reader, &record);)
        vec_push(&recording->records,
                 (struct stored_record){record.type, keep_bytes(record.bytes),
                                        keep_bytes(record.payload), record.chunk != NULL});
    perf_reader_destroy(reader);
    vec_foreach (line, &notices.lines)
        cr_assert_fail("%s", *line);
    return recording;
}

size_t count_records(const struct recording *recording, uint32_t type)
{
    size_t count = 0;
    vec_foreach (record, &recording->records)
        count += record->type == type;
    return count;
}

const struct stored_record *first_record(const struct recording *recording, uint32_t type)
{
    vec_foreach (record, &recording->records)
        if (record->type == type)
            return record;
    cr_assert_fail("no record of type %u", type);
    abort();
}

struct bytes trace_of_cpu(const struct recording *recording, int32_t cpu)
{
    AUTO_BUFFER byte_buffer trace = {0};
    struct perf_auxtrace head;
    vec_foreach (record, &recording->records)
        if (record->type == PERF_TOOL_AUXTRACE && perf_auxtrace_parse(record->bytes, &head) &&
            head.cpu == cpu)
            buffer_append(&trace, record->payload.data, record->payload.size);
    return keep_bytes(buffer_bytes(&trace));
}

const struct recording *read_from_corpus(const char *name)
{
    const char *path = project_path(test_printf("../shared/corpus/%s", name));
    require_file(path, "the corpus of other people's recordings");
    return read_recording(path);
}

void assert_known_calls(void)
{
    const json_t *report = report_json("");
    cr_assert_eq(json_u64(json_named(report, "functions", "outer"), "calls"), 500);
    cr_assert_eq(json_u64(json_named(report, "functions", "inner"), "calls"), 1500);
    cr_assert_eq(json_u64(json_named(report, "functions", "finish"), "calls"), 1);
}
