#include "formats/perf/sample.h"

#include "formats/perf/record.h"

enum {
    WORD = sizeof(uint64_t)
};

/* Newer than the kernel headers that tracer builds with. */
#define BRANCH_SAMPLE_COUNTERS (UINT64_C(1) << 19)

static const uint64_t TRAILER_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                       PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                                       PERF_SAMPLE_IDENTIFIER;

static const struct perf_sample_id ABSENT_ID = {.pid = -1, .tid = -1, .cpu = -1};

static size_t words_for(uint64_t mask)
{
    return (size_t)__builtin_popcountll(mask);
}

static void read_thread_and_time(struct cursor *cursor, uint64_t type, struct perf_sample_id *id)
{
    if (type & PERF_SAMPLE_TID) {
        id->pid = cursor_i32(cursor);
        id->tid = cursor_i32(cursor);
    }
    if (type & PERF_SAMPLE_TIME)
        id->time = cursor_u64(cursor);
}

static void read_event_and_cpu(struct cursor *cursor, uint64_t type, struct perf_sample_id *id)
{
    if (type & PERF_SAMPLE_ID)
        id->event_id = cursor_u64(cursor);
    if (type & PERF_SAMPLE_STREAM_ID)
        cursor_skip(cursor, WORD);
    if (type & PERF_SAMPLE_CPU)
        id->cpu = (int32_t)cursor_u64(cursor);
}

/* The fields that come before the period. */
static void read_sample_head(struct cursor *cursor, uint64_t type, struct perf_sample_id *id,
                             uint64_t *runtime_address)
{
    if (type & PERF_SAMPLE_IDENTIFIER)
        id->event_id = cursor_u64(cursor);
    if (type & PERF_SAMPLE_IP)
        *runtime_address = cursor_u64(cursor);
    read_thread_and_time(cursor, type, id);
    if (type & PERF_SAMPLE_ADDR)
        cursor_skip(cursor, WORD);
    read_event_and_cpu(cursor, type, id);
}

static size_t time_words(uint64_t read_format)
{
    return words_for(read_format &
                     (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

static size_t counter_words(uint64_t read_format)
{
    return 1 + words_for(read_format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
}

static struct bytes read_counters(struct cursor *cursor, uint64_t format)
{
    if (!(format & PERF_FORMAT_GROUP))
        return cursor_array(cursor, time_words(format) + counter_words(format), WORD);
    const uint64_t count = cursor_u64(cursor);
    cursor_array(cursor, time_words(format), WORD);
    return cursor_array(cursor, count, counter_words(format) * WORD);
}

static struct bytes read_branch_stack(struct cursor *cursor, uint64_t branch_type)
{
    const uint64_t count = cursor_u64(cursor);
    if (branch_type & PERF_SAMPLE_BRANCH_HW_INDEX)
        cursor_skip(cursor, WORD);
    const struct bytes entries = cursor_array(cursor, count, sizeof(struct perf_branch_entry));
    if (branch_type & BRANCH_SAMPLE_COUNTERS)
        cursor_array(cursor, count, WORD);
    return entries;
}

static void read_user_stack(struct cursor *cursor, struct perf_sample *sample)
{
    const size_t start = cursor->position;
    const uint64_t size = cursor_u64(cursor);
    if (size) {
        sample->user_stack = cursor_bytes(cursor, size);
        const uint64_t valid = cursor_u64(cursor);
        sample->user_stack.size = MIN_OF(sample->user_stack.size, valid);
    }
    sample->stack_field = (struct bytes){cursor->data + start, cursor->position - start};
}

/* Takes the cursor by value: these fields are not used, so a sample is sound without them. */
static struct bytes read_frame_chain(struct cursor cursor, const struct perf_event_attr *attr)
{
    const uint64_t type = attr->sample_type;
    const uint64_t before_registers = PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT |
                                      PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION;
    const uint64_t after_registers = PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |
                                     PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE;
    cursor_array(&cursor, words_for(type & before_registers), WORD);
    if ((type & PERF_SAMPLE_REGS_INTR) && cursor_u64(&cursor) != PERF_SAMPLE_REGS_ABI_NONE)
        cursor_array(&cursor, words_for(attr->sample_regs_intr), WORD);
    cursor_array(&cursor, words_for(type & after_registers), WORD);
    if (type & PERF_SAMPLE_AUX)
        cursor_skip(&cursor, cursor_u64(&cursor));
    return cursor_u64(&cursor) == TRACER_FRAME_CHAIN_MARK ? cursor_rest(&cursor)
                                                          : (struct bytes){0};
}

bool perf_sample_parse(const struct perf_event_attr *attr, struct bytes record,
                       struct perf_sample *sample)
{
    const uint64_t type = attr->sample_type;
    const uint16_t misc = perf_record_header(record).misc;
    *sample = (struct perf_sample){
        .id = ABSENT_ID,
        .cpu_mode = misc & PERF_RECORD_MISC_CPUMODE_MASK,
        .is_precise =
            (type & PERF_SAMPLE_IP) && (attr->precise_ip || (misc & PERF_RECORD_MISC_EXACT_IP)),
        /* A frequency says nothing about the size of a sample, so each then counts as one. */
        .period = attr->freq ? 1 : attr->sample_period,
    };
    struct cursor cursor = cursor_at(record, sizeof(struct perf_event_header));
    read_sample_head(&cursor, type, &sample->id, &sample->runtime_address);
    if (type & PERF_SAMPLE_PERIOD)
        sample->period = cursor_u64(&cursor);
    if (type & PERF_SAMPLE_READ)
        sample->counter_values = read_counters(&cursor, attr->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        sample->call_chain = cursor_array(&cursor, cursor_u64(&cursor), WORD);
    if (type & PERF_SAMPLE_RAW)
        sample->raw = cursor_bytes(&cursor, cursor_u32(&cursor));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        sample->branch_stack = read_branch_stack(&cursor, attr->branch_sample_type);
    if (type & PERF_SAMPLE_REGS_USER) {
        sample->user_register_abi = cursor_u64(&cursor);
        if (sample->user_register_abi != PERF_SAMPLE_REGS_ABI_NONE)
            sample->user_registers = cursor_array(&cursor, words_for(attr->sample_regs_user), WORD);
    }
    if (type & PERF_SAMPLE_STACK_USER) {
        read_user_stack(&cursor, sample);
        sample->frame_chain = read_frame_chain(cursor, attr);
    }
    return !cursor.failed;
}

bool perf_sample_id_parse(const struct perf_event_attr *attr, struct bytes record,
                          struct perf_sample_id *id)
{
    const uint64_t type = attr->sample_type;
    *id = ABSENT_ID;
    struct cursor cursor = cursor_at(record, sizeof(struct perf_event_header));
    if (perf_record_header(record).type == PERF_RECORD_SAMPLE) {
        uint64_t runtime_address;
        read_sample_head(&cursor, type, id, &runtime_address);
    } else if (attr->sample_id_all) {
        cursor_skip(&cursor, cursor_remaining(&cursor) - words_for(type & TRAILER_FIELDS) * WORD);
        read_thread_and_time(&cursor, type, id);
        read_event_and_cpu(&cursor, type, id);
        if (type & PERF_SAMPLE_IDENTIFIER)
            id->event_id = cursor_u64(&cursor);
    }
    return !cursor.failed;
}

uint64_t perf_record_event_id(const struct perf_event_attr *attr, struct bytes record)
{
    const uint64_t type = attr->sample_type;
    if (!(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
        return 0;
    const bool has_identifier = type & PERF_SAMPLE_IDENTIFIER;
    if (perf_record_header(record).type == PERF_RECORD_SAMPLE) {
        const uint64_t before =
            PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
        return bytes_u64_at(record, 1 + (has_identifier ? 0 : words_for(type & before)));
    }
    const size_t after =
        has_identifier ? 0 : words_for(type & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    struct cursor cursor = cursor_at(record, record.size - (after + 1) * WORD);
    return attr->sample_id_all ? cursor_u64(&cursor) : 0;
}

void perf_sample_id_append(const struct perf_event_attr *attr, const struct perf_sample_id *id,
                           byte_buffer *out)
{
    const uint64_t type = attr->sample_id_all ? attr->sample_type : 0;
    if (type & PERF_SAMPLE_TID) {
        buffer_append_u32(out, (uint32_t)id->pid);
        buffer_append_u32(out, (uint32_t)id->tid);
    }
    if (type & PERF_SAMPLE_TIME)
        buffer_append_u64(out, id->time);
    if (type & PERF_SAMPLE_ID)
        buffer_append_u64(out, id->event_id);
    if (type & PERF_SAMPLE_STREAM_ID)
        buffer_append_u64(out, id->event_id);
    if (type & PERF_SAMPLE_CPU)
        buffer_append_u64(out, (uint32_t)id->cpu);
    if (type & PERF_SAMPLE_IDENTIFIER)
        buffer_append_u64(out, id->event_id);
}

bool perf_sample_counter(const struct perf_event_attr *attr, const struct perf_sample *sample,
                         size_t index, uint64_t *event_id, uint64_t *value)
{
    const uint64_t format = attr->read_format;
    const size_t times = format & PERF_FORMAT_GROUP ? 0 : time_words(format);
    struct cursor cursor =
        cursor_at(sample->counter_values, index * (times + counter_words(format)) * WORD);
    *value = cursor_u64(&cursor);
    cursor_array(&cursor, times, WORD);
    *event_id = cursor_u64(&cursor);
    return (format & PERF_FORMAT_ID) && !cursor.failed;
}

bool perf_branch_next(struct cursor *branch_stack, struct perf_branch_entry *entry)
{
    do
        cursor_copy(branch_stack, entry, sizeof *entry);
    while (entry->spec == PERF_BR_SPEC_WRONG_PATH);
    return !branch_stack->failed;
}

bool perf_attr_defers_user_stack(const struct perf_event_attr *attr)
{
    /* Older headers have no name for this bit of the flags, which follow the read format. */
    enum {
        FLAGS_WORD = offsetof(struct perf_event_attr, read_format) / WORD + 1,
        DEFER_CALLCHAIN_BIT = 38,
    };
    const struct bytes words = {(const uint8_t *)attr, sizeof *attr};
    return bytes_u64_at(words, FLAGS_WORD) >> DEFER_CALLCHAIN_BIT & 1;
}

static void append_range(byte_buffer *out, const uint8_t *from, const uint8_t *to)
{
    buffer_append(out, from, (size_t)(to - from));
}

void perf_sample_append_compact(const struct perf_event_attr *attr, struct bytes record,
                                const struct perf_sample *sample, byte_buffer *out)
{
    if (!(attr->sample_type & PERF_SAMPLE_STACK_USER)) {
        buffer_append(out, record.data, record.size);
        return;
    }
    const struct bytes chain = sample->call_chain;
    const size_t chain_length = chain.size / WORD;
    size_t kept = 0;
    while (kept < chain_length && bytes_u64_at(chain, kept) != (uint64_t)PERF_CONTEXT_USER)
        kept++;

    const struct perf_event_header header = perf_record_header(record);
    const size_t start = perf_record_begin(out, header.type, header.misc);
    const uint8_t *next = record.data + sizeof header;
    if (kept < chain_length) {
        append_range(out, next, chain.data - WORD);
        buffer_append_u64(out, kept);
        buffer_append(out, chain.data, kept * WORD);
        next = chain.data + bytes_u64_at((struct bytes){chain.data - WORD, WORD}, 0) * WORD;
    }
    append_range(out, next, sample->stack_field.data);

    const size_t stack_size = sample->user_stack.size & ~(size_t)(WORD - 1);
    buffer_append_u64(out, stack_size);
    if (stack_size) {
        buffer_append(out, sample->user_stack.data, stack_size);
        buffer_append_u64(out, stack_size);
    }
    append_range(out, sample->stack_field.data + sample->stack_field.size,
                 record.data + record.size);

    /* The first address of the chain is the sample's own, and of no use alone. */
    if (kept + 2 < chain_length) {
        buffer_append_u64(out, TRACER_FRAME_CHAIN_MARK);
        append_range(out, chain.data + (kept + 1) * WORD, chain.data + chain.size);
    }
    perf_record_end(out, start);
}
