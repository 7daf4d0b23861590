#include "sampler/events/ring_reader.h"

#include <unistd.h>

struct ring_reader ring_reader_begin(const struct ring *ring)
{
    return (struct ring_reader){ring->control,
                                (const uint8_t *)ring->control + sysconf(_SC_PAGESIZE),
                                ring->data_size, ring_head(ring), ring->control->data_tail};
}

struct bytes ring_reader_next(struct ring_reader *reader, byte_buffer *wrapped)
{
    __atomic_store_n(&reader->control->data_tail, reader->tail, __ATOMIC_RELEASE);
    if (reader->tail >= reader->head)
        return (struct bytes){0};
    const size_t start = reader->tail & (reader->size - 1);
    struct bytes record = {reader->data + start, reader->size - start};
    const size_t size = perf_record_header(record).size;
    if (size > record.size) {
        wrapped->count = 0;
        ring_copy(reader->data, reader->size, reader->tail, size, wrapped);
        record = buffer_bytes(wrapped);
    }
    reader->tail += size;
    return (struct bytes){record.data, size};
}

void sample_append_shrunk(struct bytes record, const struct perf_sample *sample, byte_buffer *out)
{
    const size_t start = out->count;
    const size_t size = align_up(sample->user_stack.size, sizeof(uint64_t));
    buffer_append(out, record.data, (size_t)(sample->stack_field.data - record.data));
    buffer_append_u64(out, size);
    if (size) {
        buffer_append(out, sample->user_stack.data, sample->user_stack.size);
        buffer_append_zeros(out, size - sample->user_stack.size);
        buffer_append_u64(out, sample->user_stack.size);
    }
    const uint8_t *rest = sample->stack_field.data + sample->stack_field.size;
    buffer_append(out, rest, (size_t)(record.data + record.size - rest));
    perf_record_end(out, start);
}
