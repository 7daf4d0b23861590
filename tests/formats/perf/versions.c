/* What newer and older versions of perf write, and what they demand. */
#include "tests/robustness/specimens.h"
#include "tests/support/made_up.h"

#include "formats/perf/file.h"
#include "formats/perf/sideband.h"

static struct synthetic recording;

/* Where a file has the fifth word of feature 27, which perf calls `comp_mmap_len`. */
static uint32_t buffer_size_of(const char *path, size_t *file_offset)
{
    CLEANUP(notices_free) struct notices notices = {0};
    CLEANUP(perf_file_close) struct perf_file file;
    struct error error;
    cr_assert(perf_file_open(&file, path, &notices, &error), "%s", error.message);
    struct cursor field = cursor_at(file.sections[27], 4 * sizeof(uint32_t));
    cr_assert_eq(cursor_remaining(&field), sizeof(uint32_t));
    *file_offset = (size_t)(field.data - file.contents.data) + field.position;
    return cursor_u32(&field);
}

static void assert_perf_counts(const char *path, uint64_t samples)
{
    require_tool("perf");
    cr_assert_eq(strtoull(shell_ok("perf script -f -G -F tid -i %s | wc -l", path).out, NULL, 10),
                 samples);
}

Test(versions, the_buffer_size_is_whole_pages_and_holds_any_record)
{
    enum {
        COUNT = 100000
    };
    made_up_start(&recording);
    for (int i = 0; i < COUNT; i++)
        made_up_sample(&recording, (struct made_up_sample){.runtime_address = K_READ});
    synthetic_write(&recording, "tracer.data");
    size_t file_offset;
    cr_assert_eq(buffer_size_of("tracer.data", &file_offset) % 4096, 0);
    assert_perf_counts("tracer.data", COUNT);
}

Test(versions, packing_mends_the_buffer_size_of_an_old_recording)
{
    const char *old = project_path("tests/compatibility/format-1/frame-pointers.data");
    size_t file_offset;
    const uint32_t old_size = buffer_size_of(old, &file_offset);
    cr_assert_neq(old_size % 4096, 0);
    shell_ok("tracer pack -i '%s' -o new.data", old);
    cr_assert_eq(buffer_size_of("new.data", &file_offset), align_up(old_size, 4096));
    shell_ok("cmp -n %zu '%s' new.data", file_offset, old);
    assert_perf_counts("new.data",
                       json_sum(report_json(test_printf("-i '%s'", old)), "events", "samples"));
}

Test(versions, unknown_records_get_a_notice)
{
    made_up_start(&recording);
    static const uint32_t types[] = {23, 84, 23, 99, 18};
    for (size_t i = 0; i < ARRAY_COUNT(types); i++) {
        const size_t start = perf_record_begin(&recording.records, types[i], 0);
        buffer_append_zeros(&recording.records, 64);
        perf_record_end(&recording.records, start);
    }
    made_up_sample(&recording, (struct made_up_sample){.runtime_address = K_READ});
    const struct outcome outcome = made_up_stacks(&recording);
    cr_assert_str_eq(outcome.out, "k_read 1\n");
    assert_contains(outcome.err, "does not know 3 of its records (type 99, 23)");
}

Test(versions, unknown_fields_get_a_notice)
{
    struct perf_event_attr *attr = made_up_start(&recording);
    attr->sample_type |= PERF_SAMPLE_BRANCH_STACK | UINT64_C(1) << 40;
    attr->branch_sample_type = PERF_SAMPLE_BRANCH_ANY | UINT64_C(1) << 32;
    made_up_sample(&recording, (struct made_up_sample){.runtime_address = K_READ});
    const struct outcome outcome = made_up_stacks(&recording);
    cr_assert_str_eq(outcome.out, "k_read 1\n");
    assert_contains(outcome.err, "(sample_type 0x10000000000)");
    assert_contains(outcome.err, "(branch_sample_type 0x100000000)");
}

/* A pipe with a sample of tracepoint 316, which nothing but the tracing data names. */
static void write_tracepoint_pipe(const char *format)
{
    struct perf_event_attr *attr = made_up_start(&recording);
    attr->type = PERF_TYPE_TRACEPOINT;
    attr->config = 316;
    made_up_sample(&recording, (struct made_up_sample){.runtime_address = K_READ});

    struct tracing_data data = {"page", "event", .page_size = 4096};
    vec_push(&data.formats,
             (struct tracepoint_format){"sched", "name: sched_wakeup\nID: 31\nformat:\n"});
    vec_push(&data.formats, (struct tracepoint_format){"sched", format});
    AUTO_BUFFER byte_buffer payload = {0};
    tracing_data_encode(&data, &payload);
    buffer_align(&payload, 8);
    vec_free(&data.formats);

    AUTO_BUFFER byte_buffer out = {0};
    buffer_append_text(&out, PERF_FILE_MAGIC);
    buffer_append_u64(&out, PERF_PIPE_HEADER_SIZE);
    size_t start = perf_record_begin(&out, PERF_TOOL_ATTR, 0);
    perf_attr_append(&recording.metadata.events.items[0], 128, &out);
    perf_record_end(&out, start);
    start = perf_record_begin(&out, PERF_TOOL_TRACING_DATA, 0);
    buffer_append_u64(&out, payload.count);
    perf_record_end(&out, start);
    buffer_append(&out, payload.items, payload.count);
    buffer_append(&out, recording.records.items, recording.records.count);
    write_scratch_file("tracer.data", buffer_bytes(&out));
    perf_metadata_free(&recording.metadata);
    buffer_free(&recording.records);
}

Test(versions, tracing_data_names_the_tracepoints_of_a_pipe)
{
    write_tracepoint_pipe("name: sched_switch\nID: 316\nformat:\n");
    cr_assert_eq(
        json_u64(json_named(report_json("-i - <tracer.data"), "events", "sched:sched_switch"),
                 "samples"),
        1);
}

Test(versions, damaged_tracing_data_costs_only_the_names)
{
    write_tracepoint_pipe("name: sched_switch\nID: none\n");
    const struct outcome outcome = shell_ok("tracer report");
    assert_contains(outcome.err, "its tracing data is damaged");
    assert_contains(outcome.out, "1 sample of type2/config=0x13c/");
}
