#include "sampler/region/sieve.h"

#include "core/base/text.h"
#include "formats/perf/auxtrace.h"
#include "formats/perf/compile_marks.h"
#include "formats/perf/extent_marks.h"
#include "formats/perf/switches.h"
#include "formats/scripts/records.h"

/* After a period's first moment. A script's stack is dated just before its sample. */
enum {
    SCRIPT_STACK_DELAY_NS = 1,
    WAIT_DELAY_NS = 2,
};

void sieve_init(struct sieve *sieve, const struct perf_metadata *metadata)
{
    *sieve = (struct sieve){.metadata = metadata, .is_paused = true};
    vec_foreach (event, &metadata->events)
        if (text_equal(event->name, OFF_CPU_EVENT) || text_equal(event->name, OFF_CPU_STACKS_EVENT))
            vec_foreach (id, &event->ids)
                id_map_put(&sieve->wait_events, *id, 0);
}

static void forget_wait(struct held_wait *wait)
{
    buffer_free(&wait->script_stack);
    buffer_free(&wait->stack);
    buffer_free(&wait->switch_out);
}

void sieve_free(struct sieve *sieve)
{
    vec_foreach (wait, &sieve->waits)
        forget_wait(wait);
    vec_free(&sieve->waits);
    id_map_free(&sieve->wait_by_tid);
    id_map_free(&sieve->wait_events);
    vec_free(&sieve->sorted);
}

/* All events of a recording agree on where a record has its thread, time and ID. */
static const struct perf_event_attr *attr_of(const struct sieve *sieve)
{
    return &sieve->metadata->events.items[0].attr;
}

/* Only for a recording of waits, whose records all have an identifier. */
static void append_redated(const struct sieve *sieve, struct bytes record, uint64_t time,
                           byte_buffer *out)
{
    enum {
        WORDS_BEFORE_SAMPLE_TIME = 4 /* the header, identifier, address and thread */
    };
    if (!record.size)
        return;
    const size_t words_after = attr_of(sieve)->sample_type & PERF_SAMPLE_CPU ? 2 : 1;
    const size_t offset = perf_record_header(record).type == PERF_RECORD_SAMPLE
                              ? WORDS_BEFORE_SAMPLE_TIME * sizeof time
                              : record.size - (words_after + 1) * sizeof time;
    buffer_append(out, record.data, record.size);
    memcpy(out->items + out->count - record.size + offset, &time, sizeof time);
}

static void begin_wait(const struct sieve *sieve, const struct held_wait *wait, byte_buffer *out)
{
    const uint64_t time = sieve->edge_time;
    append_redated(sieve, buffer_bytes(&wait->script_stack), time + SCRIPT_STACK_DELAY_NS, out);
    append_redated(sieve, buffer_bytes(&wait->stack), time + WAIT_DELAY_NS, out);
    append_redated(sieve, buffer_bytes(&wait->switch_out), time + WAIT_DELAY_NS, out);
}

static void end_wait(const struct sieve *sieve, const struct held_wait *wait, byte_buffer *out)
{
    const size_t start = out->count;
    append_redated(sieve, buffer_bytes(&wait->switch_out), sieve->edge_time, out);
    if (out->count > start)
        memset(out->items + start + offsetof(struct perf_event_header, misc), 0, sizeof(uint16_t));
}

static void append_edge(const struct sieve *sieve, enum extent_mark_kind kind, byte_buffer *out)
{
    const struct perf_sample_id id = {.pid = -1,
                                      .tid = -1,
                                      .time = sieve->edge_time,
                                      .event_id = sieve->metadata->events.items[0].ids.items[0]};
    extent_mark_append(attr_of(sieve), &id, &(struct extent_mark){.kind = kind}, out);
}

static void open_or_close(struct sieve *sieve, byte_buffer *out)
{
    const bool is_open = !sieve->is_paused && !sieve->is_dropping && !sieve->is_triggered;
    if (is_open == sieve->is_open)
        return;
    sieve->is_open = is_open;
    sieve->edge_time = MAX_OF(sieve->latest_time, sieve->edge_time + WAIT_DELAY_NS);
    if (is_open)
        append_edge(sieve, EXTENT_BEGINS, out);
    vec_foreach (wait, &sieve->waits)
        (is_open ? begin_wait : end_wait)(sieve, wait, out);
    if (!is_open)
        append_edge(sieve, EXTENT_ENDS, out);
}

void sieve_set_dropping(struct sieve *sieve, bool is_dropping, byte_buffer *out)
{
    sieve->is_dropping = is_dropping;
    open_or_close(sieve, out);
}

static void obey(struct sieve *sieve, enum extent_mark_kind kind, struct bytes record,
                 byte_buffer *out)
{
    if (kind == EXTENT_BEGINS || kind == EXTENT_ENDS)
        sieve->is_paused = kind == EXTENT_ENDS;
    else
        buffer_append(out, record.data, record.size);
    sieve->is_triggered |= kind == EXTENT_TRIGGERED;
    open_or_close(sieve, out);
}

static bool is_script_stack(struct bytes record)
{
    struct cursor body;
    return script_record_open(record, &body) == SCRIPT_RECORD_STACK;
}

/* As opposed to what later records may need. */
static bool is_of_its_moment(struct bytes record)
{
    struct compile_mark mark;
    switch (perf_record_header(record).type) {
    case PERF_RECORD_SAMPLE:
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        return true;
    case PERF_RECORD_TEXT_POKE:
        return is_script_stack(record) ||
               (compile_mark_parse(record, &mark) && mark.kind != COMPILE_ACCOUNT);
    default:
        return false;
    }
}

static struct held_wait *wait_of(struct sieve *sieve, int32_t tid)
{
    uint32_t index = id_map_get(&sieve->wait_by_tid, (uint32_t)tid);
    if (index == NO_ID) {
        index = (uint32_t)sieve->waits.count;
        vec_push(&sieve->waits, (struct held_wait){0});
        id_map_put(&sieve->wait_by_tid, (uint32_t)tid, index);
    }
    return &sieve->waits.items[index];
}

static void hold(byte_buffer *held, struct bytes record)
{
    held->count = 0;
    buffer_append(held, record.data, record.size);
}

/* Returns whether the record is about a wait. With -a, a thread leaves once more after its exit. */
static bool follow_wait(struct sieve *sieve, const struct dated_record *record)
{
    const uint32_t type = perf_record_header(record->bytes).type;
    if (!sieve->wait_events.count || record->tid <= 0)
        return false;
    if (type == PERF_RECORD_EXIT)
        forget_wait(wait_of(sieve, record->tid));
    const enum switch_kind kind = perf_switch_kind(record->bytes);
    if (!kind && (type != PERF_RECORD_SAMPLE ||
                  id_map_get(&sieve->wait_events, bytes_u64_at(record->bytes, 1)) == NO_ID))
        return false;
    struct held_wait *wait = wait_of(sieve, record->tid);
    if (record->time < wait->switch_time)
        return true;
    if (kind == SWITCH_IN) {
        wait->script_stack.count = wait->stack.count = wait->switch_out.count = 0;
    } else if (kind) {
        hold(&wait->switch_out, record->bytes);
    } else {
        const bool has_script = record > sieve->sorted.items && record[-1].tid == record->tid &&
                                is_script_stack(record[-1].bytes);
        hold(&wait->script_stack, has_script ? record[-1].bytes : (struct bytes){0});
        hold(&wait->stack, record->bytes);
    }
    wait->switch_time = kind ? record->time : wait->switch_time;
    return true;
}

/* Rings are drained one after the other, so a record may come a round after a later one. */
static void sift(struct sieve *sieve, const struct dated_record *record, byte_buffer *out)
{
    const struct bytes bytes = record->bytes;
    const bool is_of_wait = follow_wait(sieve, record);
    const bool is_late = record->time < sieve->edge_time;
    const bool passes = perf_record_header(bytes).type == PERF_TOOL_AUXTRACE
                            ? !sieve->is_dropping
                            : (sieve->is_open && !is_late) || !is_of_its_moment(bytes);
    if (passes)
        buffer_append(out, bytes.data, bytes.size);
    else if (sieve->is_open && is_of_wait)
        append_redated(sieve, bytes, sieve->edge_time + WAIT_DELAY_NS, out);
}

static int compare_dates(const void *left, const void *right)
{
    const struct dated_record *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->bytes.data, b->bytes.data);
}

static bool parse_trace_head(struct bytes record, struct perf_auxtrace *head)
{
    return perf_record_header(record).type == PERF_TOOL_AUXTRACE &&
           perf_auxtrace_parse(record, head);
}

struct bytes sieve_next_record(struct cursor *records)
{
    struct bytes record = perf_record_next(records);
    struct perf_auxtrace head;
    if (parse_trace_head(record, &head))
        record.size += cursor_bytes(records, head.size).size;
    return record;
}

static void sort_records(struct sieve *sieve, struct bytes records)
{
    sieve->sorted.count = 0;
    struct cursor cursor = cursor_over(records);
    for (struct bytes record; (record = sieve_next_record(&cursor)).size;) {
        struct perf_sample_id id = {0};
        struct perf_auxtrace head;
        if (parse_trace_head(record, &head))
            id.time = head.reference;
        else
            perf_sample_id_parse(attr_of(sieve), record, &id);
        vec_push(&sieve->sorted, (struct dated_record){id.time, id.tid, record});
    }
    vec_sort(&sieve->sorted, compare_dates);
}

void sieve_run(struct sieve *sieve, struct bytes records, byte_buffer *out)
{
    sort_records(sieve, records);
    vec_foreach (record, &sieve->sorted) {
        struct extent_mark mark;
        sieve->latest_time = MAX_OF(sieve->latest_time, record->time);
        if (extent_mark_parse(record->bytes, &mark))
            obey(sieve, mark.kind, record->bytes, out);
        else
            sift(sieve, record, out);
    }
}
