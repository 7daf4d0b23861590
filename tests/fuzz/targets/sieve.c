/* The sieve of regions and snapshots, over rounds of records in any order and of any length. */
#include "tests/fuzz/fuzz.h"

#include "formats/perf/extent_marks.h"
#include "formats/perf/switches.h"
#include "sampler/region/sieve.h"

enum sieve_step {
    STEP_SAMPLE,
    STEP_SWITCH,
    STEP_EXIT,
    STEP_NAME,
    STEP_MARK,
    STEP_RAW,
    STEP_ROUND,
    STEP_DROPPING,
    STEP_COUNT,
};

static void append_record(const struct perf_event_attr *attr, enum sieve_step step,
                          struct cursor *input, byte_buffer *round)
{
    static const uint32_t types[] = {PERF_RECORD_SAMPLE, PERF_RECORD_SWITCH, PERF_RECORD_EXIT,
                                     PERF_RECORD_COMM};
    const uint8_t choice = cursor_u8(input);
    const struct perf_sample_id id = {
        .pid = 1, .tid = choice & 3, .time = cursor_u8(input), .event_id = choice >> 2 & 1};
    const uint8_t detail = choice >> 3;
    if (step == STEP_MARK) {
        const struct extent_mark mark = {.kind = detail % EXTENT_MARK_KINDS, .function = "f"};
        extent_mark_append(attr, &id, &mark, round);
        return;
    }
    AUTO_BUFFER byte_buffer body = {0};
    if (step == STEP_SAMPLE) {
        const uint64_t words[] = {id.event_id, 0, (uint64_t)id.tid << 32 | 1, id.time, 0};
        buffer_append(&body, words, sizeof words);
    } else if (step == STEP_RAW) {
        const struct bytes raw = cursor_bytes(input, detail * sizeof(uint64_t));
        buffer_append(&body, raw.data, raw.size);
    } else {
        perf_sample_id_append(attr, &id, &body);
    }
    const struct perf_event_header header = {.type =
                                                 step == STEP_RAW ? (uint32_t)id.time : types[step],
                                             .misc = (uint16_t)(detail << 13),
                                             .size = (uint16_t)(sizeof header + body.count)};
    /* A raw name or trace would spoil the count of names. */
    if (step == STEP_RAW && (header.type == PERF_RECORD_COMM || header.type == PERF_TOOL_AUXTRACE))
        return;
    buffer_append(round, &header, sizeof header);
    buffer_append(round, body.items, body.count);
}

static size_t count_names(const byte_buffer *records)
{
    struct cursor cursor = cursor_over(buffer_bytes(records));
    size_t count = 0, size = 0;
    for (struct bytes record; (record = sieve_next_record(&cursor)).size; size += record.size)
        count += perf_record_header(record).type == PERF_RECORD_COMM;
    FUZZ_CHECK(size == records->count);
    return count;
}

void fuzz(struct bytes input)
{
    const struct perf_event_attr attr = {
        .sample_id_all = 1,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | (fuzz_take_variant(&input) & 1 ? PERF_SAMPLE_CPU : 0)};
    CLEANUP(perf_metadata_free) struct perf_metadata metadata = {0};
    for (uint64_t id = 0; id < 2; id++) {
        vec_push(&metadata.events,
                 (struct perf_event_info){.attr = attr, .name = id ? OFF_CPU_EVENT : "cpu-clock"});
        vec_push(&vec_last(&metadata.events)->ids, id);
    }
    CLEANUP(sieve_free) struct sieve sieve;
    sieve_init(&sieve, &metadata);
    AUTO_BUFFER byte_buffer round = {0};
    AUTO_BUFFER byte_buffer out = {0};
    for (struct cursor steps = cursor_over(input); cursor_remaining(&steps) && !steps.failed;) {
        const enum sieve_step step = cursor_u8(&steps) % STEP_COUNT;
        if (step == STEP_DROPPING) {
            sieve_set_dropping(&sieve, !sieve.is_dropping, &out);
        } else if (step == STEP_ROUND) {
            out.count = 0;
            sieve_run(&sieve, buffer_bytes(&round), &out);
            FUZZ_CHECK(count_names(&out) == count_names(&round));
            round.count = 0;
        } else {
            append_record(&attr, step, &steps, &round);
        }
    }
}
