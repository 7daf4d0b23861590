#include "sampler/events/sample_reader.h"

void sample_reader_free(struct sample_reader *reader)
{
    id_map_free(&reader->event_by_id);
    buffer_free(&reader->wrapped);
}

struct ring_reader sample_reader_begin(struct sample_reader *reader, const struct ring *ring)
{
    if (!reader->event_by_id.count)
        vec_foreach (counter, &reader->counters->counters)
            id_map_put(&reader->event_by_id, counter->id, counter->event_index);
    const struct ring_reader records = ring_reader_begin(ring);
    /* A loss is told only with the next record, and there may be none. */
    reader->has_met_full_ring |= records.head > records.tail &&
                                 records.head - records.tail + PERF_MAX_RECORD_SIZE > records.size;
    return records;
}

/* A loss names its event where a sample of one of several does. */
const struct event *sample_reader_event(const struct sample_reader *reader, struct bytes record)
{
    const event_list *events = reader->counters->events;
    const uint32_t index =
        events->count > 1 ? id_map_get(&reader->event_by_id, bytes_u64_at(record, 1)) : 0;
    return index == NO_ID ? NULL : &events->items[index];
}

void sample_reader_copy(struct sample_reader *reader, struct bytes record, byte_buffer *out)
{
    const uint32_t type = perf_record_header(record).type;
    reader->has_met_full_ring |= type == PERF_RECORD_LOST;
    const struct event *event =
        type == PERF_RECORD_SAMPLE ? sample_reader_event(reader, record) : NULL;
    struct perf_sample sample;
    if (event && event->attr.sample_stack_user && perf_sample_parse(&event->attr, record, &sample))
        sample_append_shrunk(record, &sample, out);
    else
        buffer_append(out, record.data, record.size);
}

void sample_reader_drain(struct sample_reader *reader, byte_buffer *out)
{
    vec_foreach (ring, &reader->counters->rings->rings) {
        struct ring_reader records = sample_reader_begin(reader, ring);
        for (struct bytes record; (record = ring_reader_next(&records, &reader->wrapped)).size;)
            sample_reader_copy(reader, record, out);
    }
}
