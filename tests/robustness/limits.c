/* Small files that would cost without bound. Each is read under a cap on memory and CPU time. */
#include "core/base/limits.h"
#include "core/base/file.h"
#include "formats/perf/archive.h"
#include "formats/perf/auxtrace.h"
#include "formats/perf/file.h"
#include "formats/perf/jit_piece.h"
#include "formats/perf/sideband.h"
#include "symbolize/evidence/trace/stacks/detours.h"
#include "tests/robustness/specimens.h"
#include "tests/support/results.h"
#include "tests/support/synthetic.h"

#include <fcntl.h>
#include <zstd.h>

#define FOLDED "export --format folded -o -"

/* Above any real PID, so that no map in /tmp is about it. */
enum {
    PID = 5000002
};

/* It has one sound sample, of which the folded line is "first 1". */
static struct synthetic begin_recording(void)
{
    struct synthetic recording = {0};
    synthetic_event(&recording, "cpu-clock", 0);
    synthetic_sample(&recording, (struct synthetic_sample){.pid = PID, .kernel_stack = "first"});
    return recording;
}

/* Appends stored records to tracer.data, which is made to look unfinished. */
static void append_records(const byte_buffer *records, size_t times)
{
    const struct bytes old = read_scratch_file("tracer.data");
    AUTO_BUFFER byte_buffer file = {0};
    struct perf_file_header header;
    memcpy(&header, old.data, sizeof header);
    buffer_append(&file, old.data, header.data.file_offset + header.data.size);
    header.data.size = 0;
    memcpy(file.items, &header, sizeof header);
    while (times--)
        buffer_append(&file, records->items, records->count);
    write_scratch_file("tracer.data", buffer_bytes(&file));
}

static void append_compressed(const byte_buffer *inner, size_t times)
{
    struct synthetic recording = begin_recording();
    synthetic_write(&recording, "first.data");
    store_again("first.data", STORED_PLAIN, "tracer.data");
    AUTO_BUFFER byte_buffer record = {0};
    perf_record_begin(&record, PERF_TOOL_COMPRESSED, 0);
    vec_reserve(&record, PERF_MAX_RECORD_SIZE);
    const size_t size = ZSTD_compress(record.items + record.count, record.capacity - record.count,
                                      inner->items, inner->count, 1);
    cr_assert(!ZSTD_isError(size));
    record.count += size;
    perf_record_end(&record, 0);
    append_records(&record, times);
}

static void assert_one_sample_and(const char *warning)
{
    const struct outcome outcome = run_capped("report --json");
    cr_assert_eq(json_sum(parse_json(outcome.out), "events", "samples"), 1);
    assert_contains(outcome.err, warning);
    assert_contains(outcome.err, "offset");
}

Test(limits, decompressed_bytes)
{
    /* These are records too, of a type that nobody knows. */
    AUTO_BUFFER byte_buffer inner = {0};
    vec_resize(&inner, 0x7878 * 256);
    memset(inner.items, 0x78, inner.count);
    append_compressed(&inner, 200);
    assert_one_sample_and("expands beyond the limit");
}

Test(limits, decompressed_records)
{
    AUTO_BUFFER byte_buffer inner = {0};
    while (inner.count < 8 * MIB)
        perf_record_end(&inner, perf_record_begin(&inner, PERF_TOOL_FINISHED_ROUND, 0));
    append_compressed(&inner, 100);
    assert_one_sample_and("expands beyond the limit");
}

static void append_pipe_event(byte_buffer *out)
{
    const size_t start = perf_record_begin(out, PERF_TOOL_ATTR, 0);
    buffer_append_zeros(out, PERF_ATTR_SIZE_VER0);
    perf_record_end(out, start);
}

Test(limits, nothing_nests_in_a_compressed_record)
{
    const uint32_t types[] = {PERF_TOOL_COMPRESSED, PERF_TOOL_ATTR, PERF_TOOL_BUILD_ID};
    for (size_t i = 0; i < ARRAY_COUNT(types); i++) {
        AUTO_BUFFER byte_buffer inner = {0};
        perf_record_begin(&inner, types[i], 0);
        buffer_append_zeros(&inner, PERF_ATTR_SIZE_VER0);
        perf_record_end(&inner, 0);
        append_compressed(&inner, 1);
        assert_one_sample_and("does not fit its type");
    }
}

Test(limits, events_in_a_pipe)
{
    struct synthetic recording = begin_recording();
    synthetic_write(&recording, "tracer.data");
    AUTO_BUFFER byte_buffer event = {0};
    append_pipe_event(&event);
    append_records(&event, MAX_EVENTS);
    assert_one_sample_and("too many events");
}

Test(limits, counts_in_the_header)
{
    struct synthetic recording = begin_recording();
    synthetic_write(&recording, "whole.data");
    const struct bytes whole = read_scratch_file("whole.data");
    const size_t fields[] = {offsetof(struct perf_file_header, attr_entry_size),
                             offsetof(struct perf_file_header, attrs.size),
                             offsetof(struct perf_file_header, data.file_offset)};
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++) {
        AUTO_FREE uint8_t *copy = xcopy(whole.data, whole.size);
        copy[fields[i] + 7] = 0x7f;
        write_scratch_file("tracer.data", (struct bytes){copy, whole.size});
        const struct outcome outcome = shell("tracer report");
        cr_assert(outcome.status == 1 && count_lines(outcome.err) == 1, "%s", outcome.err);
        assert_contains(outcome.err, "damaged or cut off");
    }
}

Test(limits, build_ids_in_the_header)
{
    struct synthetic recording = begin_recording();
    for (size_t i = 0; i <= 16384; i++)
        vec_push(&recording.metadata.binaries,
                 (struct perf_binary_id){.path = "/missing", .build_id = {.size = 20}});
    synthetic_write(&recording, "tracer.data");
    cr_assert_str_eq(run_capped(FOLDED).out, "first 1\n");
    CLEANUP(perf_file_close) struct perf_file file;
    CLEANUP(notices_free) struct notices notices = {0};
    struct error error;
    cr_assert(perf_file_open(&file, "tracer.data", &notices, &error), "%s", error.message);
    cr_assert_eq(file.metadata.binaries.count, 16384);
}

Test(limits, frames_that_forks_copy)
{
    const struct code_function function = {0};
    const struct thread_life life = {0};
    struct stack_tables tables = {.copied_frames = (1 << 24) - 1};
    context_table_init(&tables.contexts);
    struct call_stack stacks[3];
    for (size_t i = 0; i < ARRAY_COUNT(stacks); i++)
        stacks[i] = (struct call_stack){.tables = &tables, .life = &life};
    call_stack_resume(&stacks[0], &(struct code_block){.function = &function});
    call_stack_inherit(&stacks[1], &stacks[0]);
    call_stack_inherit(&stacks[2], &stacks[0]);
    cr_assert(stacks[1].frames.count == 1 && stacks[2].frames.count == 0);
    for (size_t i = 0; i < ARRAY_COUNT(stacks); i++)
        call_stack_free(&stacks[i]);
    context_table_free(&tables.contexts);
}

Test(limits, frames_in_different_stacks)
{
    struct synthetic recording = begin_recording();
    byte_buffer *out = &recording.records;
    const struct bytes model = {test_keep(xcopy(out->items, out->count)), out->count};
    /* Only the roots differ, so that 64 KiB shrink to a few bytes and share no frame. */
    for (uint64_t root = 1; root <= 600; root++) {
        enum {
            DEPTH = 8000
        };
        const size_t start = out->count;
        buffer_append(out, model.data, model.size - 2 * sizeof(uint64_t));
        buffer_append_u64(out, DEPTH);
        for (size_t level = 1; level <= DEPTH; level++)
            buffer_append_u64(out, UINT64_C(0xffff800000000000) + (level < DEPTH ? 0 : root));
        perf_record_end(out, start);
    }
    synthetic_write(&recording, "tracer.data");
    assert_contains(run_capped("report").err, "more frames in different stacks than the limit");
}

static void add_mappings(struct synthetic *recording, uint64_t count)
{
    for (uint64_t i = 1; i <= count; i++)
        synthetic_map(recording, PID, i << 13, 0x1000, 0, "/missing");
}

Test(limits, mappings_that_forks_inherit)
{
    struct synthetic recording = begin_recording();
    add_mappings(&recording, 4000);
    for (int32_t child = 1; child <= 10000; child++)
        synthetic_fork(&recording, PID, PID + child, false);
    synthetic_sample(&recording,
                     (struct synthetic_sample){.pid = PID + 10000, .user_address = 4000 << 13});
    synthetic_write(&recording, "tracer.data");
    cr_assert_str_eq(run_capped(FOLDED).out, "[missing] 1\nfirst 1\n");
}

Test(limits, mappings_in_one_process)
{
    struct synthetic recording = begin_recording();
    add_mappings(&recording, 65537);
    for (uint64_t i = 65536; i <= 65537; i++)
        synthetic_sample(&recording,
                         (struct synthetic_sample){.pid = PID, .user_address = i << 13});
    synthetic_write(&recording, "tracer.data");
    cr_assert_str_eq(run_capped(FOLDED).out, "[missing] 2\nfirst 1\n");
}

Test(limits, weights_that_would_wrap_around)
{
    struct synthetic recording = begin_recording();
    const char *const stacks[] = {"a|b", "a|c"};
    for (size_t i = 0; i < ARRAY_COUNT(stacks); i++)
        synthetic_sample(&recording, (struct synthetic_sample){.pid = PID,
                                                               .period = UINT64_C(1) << 63,
                                                               .kernel_stack = stacks[i]});
    synthetic_write(&recording, "tracer.data");
    cr_assert_str_eq(run_capped(FOLDED).out, "first 1\n");
    assert_one_sample_and("2 damaged records");
}

Test(limits, names_in_records)
{
    struct synthetic recording = begin_recording();
    const size_t start = perf_record_begin(&recording.records, PERF_RECORD_COMM, 0);
    buffer_append_u64(&recording.records, (uint64_t)PID << 32 | PID);
    buffer_printf(&recording.records, "%*s", MAX_RECORDED_NAME_LENGTH + 8, "x");
    buffer_append_zeros(&recording.records, 32);
    perf_record_end(&recording.records, start);
    synthetic_write(&recording, "tracer.data");
    assert_one_sample_and("1 damaged record");
}

/* The exported name of a function with this symbol. */
static const char *name_of(const char *symbol)
{
    struct synthetic recording = {0};
    synthetic_event(&recording, "cpu-clock", 0);
    synthetic_sample(&recording, (struct synthetic_sample){.pid = PID, .kernel_stack = symbol});
    synthetic_write(&recording, "tracer.data");
    const char *line = run_capped(FOLDED).out;
    return test_printf("%.*s", (int)(strlen(line) - strlen(" 1\n")), line);
}

/* The C++ types A<int>, A<A<int>, A<int>> and so on, each twice as long as the last. */
static const char *doubling_types(size_t count)
{
    const char *types = "1AIiE";
    for (size_t i = 0; i < count; i++) {
        const char digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i];
        types = test_printf("%sS_IS%c_S%c_E", types, digit, digit);
    }
    return types;
}

static const char *repeated(const char *text, size_t times)
{
    byte_buffer all = {0};
    while (times--)
        buffer_append_text(&all, text);
    buffer_text(&all);
    return test_keep(all.items);
}

Test(limits, symbols_that_demangle_without_end)
{
    cr_assert_str_eq(name_of(test_printf("_Z1f%s", doubling_types(1))),
                     "f(A<int>, A<A<int>, A<int> >)");
    const char *const symbols[] = {
        test_printf("_Z1f%s", doubling_types(36)),
        test_printf("_Z1fDpFv%sE", doubling_types(36)),
        test_printf("_Z1f%si", repeated("P", 60000)),
        test_printf("_RINvC1a1f%slE", repeated("R", 60000)),
        "_RINvC1a1fFGzzzzzzzzz_EuE", /* for<'a, 'b, ...> with 10^15 lifetimes */
    };
    for (size_t i = 0; i < ARRAY_COUNT(symbols); i++)
        cr_assert_str_eq(name_of(symbols[i]), symbols[i]);
}

Test(limits, long_symbols_are_cut)
{
    cr_assert_eq(strlen(name_of(test_printf("f%sx", repeated(".cold", 400000)))), 65536);
}

Test(limits, losses_of_trace_do_not_cost_their_square)
{
    enum {
        COUNT = 200000
    };
    struct synthetic recording = begin_recording();
    const struct perf_event_attr attr = recording.metadata.events.items[0].attr;
    synthetic_write(&recording, "tracer.data");
    AUTO_BUFFER byte_buffer records = {0};
    pt_info_append(&(struct pt_info){.pmu_type = 8}, NULL, &records);
    const struct perf_sample_id id = {.pid = PID, .tid = PID, .event_id = 1};
    for (uint64_t offset = 0; offset < 8 * COUNT; offset += 8) {
        perf_aux_append(&attr, &id, &(struct perf_aux){offset, 8, PERF_AUX_FLAG_TRUNCATED},
                        &records);
        perf_auxtrace_append(
            &(struct perf_auxtrace){.size = 8, .aux_offset = offset, .tid = PID, .cpu = -1},
            &records);
        buffer_append_u64(&records, 0);
    }
    append_records(&records, 1);
    const json_t *report = parse_json(run_capped("report --json").out);
    /* With nothing to decode between them, they are one gap. */
    cr_assert_eq(json_u64(json_object_get(report, "trace"), "losses"), 1);
}

Test(limits, stored_perf_maps)
{
    struct synthetic recording = begin_recording();
    synthetic_map(&recording, PID, 0x1000, 0x1000, 0, PERF_ANONYMOUS_NAME);
    const struct perf_event_attr attr = recording.metadata.events.items[0].attr;
    synthetic_write(&recording, "tracer.data");
    const char *blanks = repeated(" ", MIB);
    struct jit_piece piece = {
        .pid = PID, .format = JIT_MAP, .path = "map", .bytes = {(const uint8_t *)blanks, MIB}};
    AUTO_BUFFER byte_buffer records = {0};
    for (; piece.file_offset < 128 * MIB; piece.file_offset += MIB)
        jit_piece_append(&attr, 1, &piece, &records);
    append_records(&records, 1);
    assert_one_sample_and("its copy of map is damaged or too large");
}

Test(limits, packed_files)
{
    scratch_dir();
    AUTO_CLOSE const int fd = open("archive", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    CLEANUP(archive_writer_free) struct archive_writer writer = {.fd = fd};
    AUTO_FREE uint8_t *zeros = xcalloc(70, MIB);
    struct error error;
    cr_assert(archive_add(&writer, "small", "a", (struct bytes){zeros, MIB}, &error) &&
              archive_add(&writer, "large", "b", (struct bytes){zeros, 70 * MIB}, &error) &&
              archive_finish(&writer, &error));

    CLEANUP(archive_free) struct archive archive = {0};
    cr_assert(archive_open(&archive, read_scratch_file("archive")));
    AUTO_BUFFER byte_buffer contents = {0};
    cr_assert(archive_read(&archive, archive_find(&archive, "small"), &contents, &error));
    cr_assert(!archive_read(&archive, archive_find(&archive, "large"), &contents, &error));
    assert_contains(error.message, "beyond the limit");
    cr_assert_eq(contents.count, MIB);
}
