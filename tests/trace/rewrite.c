#include "tests/trace/rewrite.h"

#include "core/file.h"
#include "formats/perf/sideband.h"
#include "formats/perf/writer.h"
#include "symbolize/trace/branches.h"
#include "tests/trace/pt_encoder.h"

#include <fcntl.h>

enum {
    TID = 77,
    BRANCH_STACK_SIZE = 16,
    PMU_TYPE = 8,
};

struct rewriter {
    struct perf_file source;
    struct notices notices;
    struct perf_metadata metadata;
    byte_buffer records;
    executed_list executed;
};

static bool ignore_branch(void *context, const struct traced_branch *branch)
{
    (void)context, (void)branch;
    return true;
}

static void add_range(void *context, uint64_t runtime_address, struct bytes code)
{
    for (struct cursor cursor = cursor_over(code); cursor_remaining(&cursor);) {
        struct cursor ahead = cursor;
        struct executed next = {.runtime_address = runtime_address + cursor.position};
        cr_assert(instruction_decode(SET_X86_64, cursor_rest(&ahead), &next.instruction));
        vec_push((executed_list *)context, next);
        cursor_skip(&cursor, next.instruction.size);
    }
}

/* Takes the instructions, and the mappings as those of one thread from the start of time. */
static void start_rewriter(struct rewriter *rewriter, struct perf_event_attr attr)
{
    struct error error;
    *rewriter = (struct rewriter){.metadata.machine = "x86_64"};
    cr_assert(perf_file_open(&rewriter->source, "tracer.data", &rewriter->notices, &error));
    cr_assert(
        trace_visit_branches(&rewriter->source, &(struct load_options){.jobs = 1},
                             (struct branch_visitor){&rewriter->executed, ignore_branch, add_range},
                             &rewriter->notices));
    attr.sample_id_all = attr.exclude_kernel = true;
    vec_push(&rewriter->metadata.events,
             (struct perf_event_info){.attr = attr, .name = "rewritten"});
    const struct perf_sample_id id = {.pid = TID, .tid = TID, .time = 1};
    perf_comm_append(&attr, &id, &(struct perf_comm){TID, TID, true, "program"},
                     &rewriter->records);
    struct perf_reader *reader = perf_reader_create(&rewriter->source, &rewriter->notices);
    for (struct perf_record record; perf_reader_next(reader, &record);) {
        struct perf_mmap map;
        if (record.type != PERF_RECORD_MMAP2 || !perf_mmap_parse(record.bytes, &map))
            continue;
        map.pid = map.tid = TID;
        perf_mmap_append(&attr, &id, &map, &rewriter->records);
    }
    perf_reader_destroy(reader);
}

static void finish_rewriter(struct rewriter *rewriter, const char *path,
                            const struct encoded_trace *trace)
{
    struct error error;
    AUTO_CLOSE const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    struct perf_writer *writer = perf_writer_create(fd, &rewriter->metadata, &error);
    cr_assert(writer && perf_writer_add_plain(writer, buffer_bytes(&rewriter->records), &error));
    for (uint32_t cpu = 0; trace && cpu < ENCODED_CPU_COUNT; cpu++) {
        /* Chunks end anywhere, even within a packet. */
        struct cursor rest = cursor_over(buffer_bytes(&trace->buffers[cpu]));
        while (cursor_remaining(&rest)) {
            const struct perf_auxtrace head = {
                .aux_offset = rest.position, .buffer = cpu, .tid = TID, .cpu = (int32_t)cpu};
            cr_assert(perf_writer_add_trace(
                writer, head, cursor_bytes(&rest, MIN_OF(cursor_remaining(&rest), 50001)), &error));
        }
    }
    cr_assert(perf_writer_finish(writer, &error));
    perf_writer_destroy(writer);
    perf_file_close(&rewriter->source);
    notices_free(&rewriter->notices);
    perf_metadata_free(&rewriter->metadata);
    buffer_free(&rewriter->records);
    vec_free(&rewriter->executed);
}

struct rewritten rewrite_as_hardware_trace(struct rewriting how, const char *path)
{
    require_pt_encoder();
    const struct pt_info info = {.pmu_type = PMU_TYPE,
                                 .conversion.multiplier = 1,
                                 .has_conversion = true,
                                 .tsc_mask = 1 << 10,
                                 .switch_records = PT_SWITCHES_OF_TASKS,
                                 .is_per_cpu = true,
                                 .mtc_mask = 1 << 9,
                                 .mtc_period_mask = 0xf << 14,
                                 .tsc_per_ctc_numerator = ENCODED_TSC_PER_CTC,
                                 .tsc_per_ctc_denominator = 1,
                                 .nominal_ratio = ENCODED_CORE_RATIO};
    const struct perf_event_attr attr = {
        .type = PMU_TYPE,
        .config = info.tsc_mask | info.mtc_mask | ENCODED_MTC_SHIFT << 14,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU};
    struct rewriter rewriter;
    start_rewriter(&rewriter, attr);
    const struct perf_event_attr *stored = &rewriter.metadata.events.items[0].attr;
    struct encoded_trace trace = encode_pt(&rewriter.executed, how);
    pt_info_append(&info, NULL, &rewriter.records);
    for (int32_t cpu = 0; cpu < ENCODED_CPU_COUNT; cpu++)
        perf_trace_start_append(stored, &(struct perf_sample_id){TID, TID, cpu, 2, 0},
                                &rewriter.records);
    if (trace.truncated_at)
        perf_aux_append(stored, &(struct perf_sample_id){TID, TID, 0, 3, 0},
                        &(struct perf_aux){0, trace.truncated_at, PERF_AUX_FLAG_TRUNCATED},
                        &rewriter.records);
    finish_rewriter(&rewriter, path, &trace);
    for (size_t cpu = 0; cpu < ENCODED_CPU_COUNT; cpu++)
        buffer_free(&trace.buffers[cpu]);
    return trace.contents;
}

static void append_branch_sample(byte_buffer *out, const struct perf_branch_entry *oldest_first,
                                 size_t count)
{
    const size_t start = perf_record_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    buffer_append_u64(out, oldest_first[count - 1].to);
    buffer_append_u64(out, id_pair(TID, TID));
    buffer_append_u64(out, 2);
    buffer_append_u64(out, count);
    while (count > 0)
        buffer_append(out, &oldest_first[--count], sizeof *oldest_first);
    perf_record_end(out, start);
}

void rewrite_as_branch_stacks(const char *path)
{
    struct rewriter rewriter;
    start_rewriter(&rewriter, (struct perf_event_attr){
                                  .sample_period = 1,
                                  .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                 PERF_SAMPLE_TIME | PERF_SAMPLE_BRANCH_STACK,
                                  .branch_sample_type = PERF_SAMPLE_BRANCH_ANY});
    struct perf_branch_entry entries[BRANCH_STACK_SIZE];
    size_t count = 0;
    for (size_t i = 0; i + 1 < rewriter.executed.count; i++) {
        const struct executed *now = &rewriter.executed.items[i];
        if (now[1].runtime_address == now->runtime_address + now->instruction.size &&
            now->instruction.flow < FLOW_INDIRECT_JUMP)
            continue;
        const bool is_missed = now->instruction.flow == FLOW_INDIRECT_JUMP;
        entries[count++] =
            (struct perf_branch_entry){now->runtime_address, now[1].runtime_address,
                                       .mispred = is_missed, .predicted = !is_missed};
        if (count == BRANCH_STACK_SIZE) {
            append_branch_sample(&rewriter.records, entries, count);
            count = 0;
        }
    }
    finish_rewriter(&rewriter, path, NULL);
}
