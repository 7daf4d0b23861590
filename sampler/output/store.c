#include "sampler/output/store.h"

#include "core/base/cursor.h"
#include "formats/perf/live_notes.h"
#include "formats/perf/sideband.h"
#include "formats/perf/symbol_piece.h"
#include "formats/probes/definitions.h"
#include "sampler/output/trim.h"

bool store_open(struct store *store, struct kernel *kernel, int fd, struct perf_metadata *metadata,
                struct error *error)
{
    *store = (struct store){.metadata = metadata, .kernel = kernel};
    for (uint32_t index = 0; index < metadata->events.count; index++)
        vec_foreach (id, &metadata->events.items[index].ids)
            id_map_put(&store->event_of_id, *id, index);
    store->writer = perf_writer_create(fd, metadata, error);
    return store->writer != NULL;
}

void store_close(struct store *store)
{
    if (store->writer)
        perf_writer_destroy(store->writer);
    id_map_free(&store->event_of_id);
    excerpt_destroy(store->excerpt);
    store->excerpt = NULL;
    kernel_names_free(&store->kernel_names);
    buffer_free(&store->compacted);
    vec_free(&store->traces);
    id_map_free(&store->trace_id_of_cpu);
    id_map_free(&store->trbe_has_paused);
    vec_free(&store->cpus_that_traced);
    store->writer = NULL;
}

bool store_begin_trace(struct store *store, struct bytes records, struct error *error)
{
    store->totals.is_trace = true;
    store->trace_info_file_offset = perf_writer_file_size(store->writer);
    return perf_writer_add_plain(store->writer, records, error);
}

bool store_correct_trace_info(struct store *store, struct bytes records, struct error *error)
{
    return perf_writer_replace(store->writer, store->trace_info_file_offset, records, error);
}

/* With several events, a sample starts with its identifier. */
static const struct perf_event_attr *attr_of_sample(const struct store *store, struct bytes record)
{
    const struct perf_metadata *metadata = store->metadata;
    const uint32_t index =
        metadata->events.count > 1 ? id_map_get(&store->event_of_id, bytes_u64_at(record, 1)) : 0;
    return index == NO_ID ? NULL : &metadata->events.items[index].attr;
}

/* Without definitions, a tracepoint is no probe. */
static enum probe_event_role role_of(const struct store *store, const struct perf_event_attr *attr)
{
    return store->metadata->probes.count ? probe_event_role(attr) : EVENT_NOT_A_PROBE;
}

static void add_sample(struct store *store, struct bytes record)
{
    const struct perf_event_attr *attr = attr_of_sample(store, record);
    struct perf_sample sample;
    if (store->is_full || !attr || !perf_sample_parse(attr, record, &sample)) {
        store->dropped++;
        return;
    }
    kernel_names_note_sample(&store->kernel_names, &sample);
    if (store->jit)
        jit_watch_observe_sample(store->jit, &sample);
    if (role_of(store, attr) == EVENT_NOT_A_PROBE)
        script_watch_precede(store->scripts, attr, &sample, &store->compacted);
    sample_trim(attr, &sample);
    perf_sample_append_compact(attr, record, &sample, &store->compacted);
}

static void count_gap(struct store *store, const struct perf_aux *aux, uint32_t cpu)
{
    const bool has_gap =
        aux->flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL | PERF_AUX_FLAG_COLLISION);
    /* A TRBE that finds no room after a pause pads what is left, and reports the same gap again. */
    const bool is_known = aux->size == 0 && id_map_get(&store->trbe_has_paused, cpu) == true;
    if (aux->flags & AUX_FLAG_UNFORMATTED)
        id_map_put(&store->trbe_has_paused, cpu, has_gap || is_known);
    /* A snapshot has long overwritten most of what these records tell of. */
    store->totals.trace_gaps += has_gap && !is_known && !(aux->flags & PERF_AUX_FLAG_OVERWRITE);
}

static void note_sideband(struct store *store, uint32_t type, struct bytes record)
{
    struct perf_sample_id id;
    if (!perf_sample_id_parse(&store->metadata->events.items[0].attr, record, &id))
        return;
    struct perf_aux aux;
    if (type == PERF_RECORD_AUX && perf_aux_parse(record, &aux))
        count_gap(store, &aux, (uint32_t)id.cpu);
    store->latest_time = MAX_OF(store->latest_time, id.time);
    if (type == PERF_RECORD_AUX_OUTPUT_HW_ID)
        id_map_put(&store->trace_id_of_cpu, (uint32_t)id.cpu, (uint8_t)bytes_u64_at(record, 1));
    if (type == PERF_RECORD_ITRACE_START &&
        !number_list_contains(&store->cpus_that_traced, (uint32_t)id.cpu))
        vec_push(&store->cpus_that_traced, (uint32_t)id.cpu);
}

static void add_record(struct store *store, uint32_t type, struct bytes record)
{
    if (store->jit)
        jit_watch_observe(store->jit, record);
    if (type == PERF_RECORD_SAMPLE) {
        add_sample(store, record);
        return;
    }
    script_watch_note(store->scripts, record);
    if (type == PERF_RECORD_LOST)
        store->lost_in_rings += perf_lost_count(record);
    if (store->totals.is_trace)
        note_sideband(store, type, record);
    if (type == PERF_RECORD_MMAP2 && store->keeper)
        keeper_note(store->keeper, record);
    buffer_append(&store->compacted, record.data, record.size);
}

static uint64_t room_of(const struct store *store)
{
    return room_for_trace(perf_writer_file_size(store->writer), store->max_size);
}

static bool write_records(struct store *store, struct bytes records, struct error *error)
{
    return store->totals.is_trace ? perf_writer_add_plain(store->writer, records, error)
                                  : perf_writer_add_compressed(store->writer, records, error);
}

static void count_compacted(struct store *store)
{
    struct record_totals *totals = &store->totals;
    struct cursor cursor = cursor_over(buffer_bytes(&store->compacted));
    for (struct bytes record; (record = perf_record_next(&cursor)).size;) {
        const uint32_t type = perf_record_header(record).type;
        totals->throttles += type == PERF_RECORD_THROTTLE;
        if (type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES)
            totals->lost += perf_lost_count(record);
        if (type != PERF_RECORD_SAMPLE)
            continue;
        const struct perf_event_attr *attr = attr_of_sample(store, record);
        totals->samples += role_of(store, attr) == EVENT_NOT_A_PROBE;
        /* The hits without a stack only mark the ends of calls. */
        totals->probe_hits += role_of(store, attr) == EVENT_OF_HITS && attr->sample_stack_user;
    }
}

/* Symbols go first, as a file that lacked some would give their samples to their neighbours. */
static bool write_compacted(struct store *store, struct error *error)
{
    const struct perf_event_info *event = store->metadata->events.items;
    AUTO_BUFFER byte_buffer lines = {0};
    AUTO_BUFFER byte_buffer symbols = {0};
    count_compacted(store);
    kernel_names_append_new(&store->kernel_names, store->kernel, &lines);
    symbol_piece_append(&event->attr, event->ids.items[0], buffer_bytes(&lines), &symbols);
    const bool is_written = write_records(store, buffer_bytes(&symbols), error) &&
                            write_records(store, buffer_bytes(&store->compacted), error);
    store->compacted.count = 0;
    store->is_full = room_of(store) == 0;
    return is_written;
}

/* The records come first, so that a reader knows about a trace when it meets it. */
static bool write_round(struct store *store, struct error *error)
{
    if (!write_compacted(store, error))
        return false;
    vec_foreach (trace, &store->traces) {
        trace->bytes.size = MIN_OF(trace->bytes.size, room_of(store));
        if (trace->bytes.size &&
            !perf_writer_add_trace(store->writer, trace->head, trace->bytes, error))
            return false;
        store->totals.trace_bytes += trace->bytes.size;
    }
    store->is_full = room_of(store) == 0;
    return (!store->jit || jit_watch_visit(store->jit, store->writer, error)) &&
           perf_writer_finish_round(store->writer, error);
}

/* Rounds come out of an excerpt late, but what runtimes have written cannot wait. */
static bool write_excerpt(struct store *store, struct error *error)
{
    excerpt_add(store->excerpt, buffer_bytes(&store->compacted));
    const uint64_t earlier_size = perf_writer_file_size(store->writer);
    while (excerpt_next(store->excerpt, &store->compacted))
        if (store->compacted.count && !write_compacted(store, error))
            return false;
    return (perf_writer_file_size(store->writer) == earlier_size ||
            perf_writer_finish_round(store->writer, error)) &&
           (!store->jit || jit_watch_visit(store->jit, store->writer, error));
}

bool store_add_round(struct store *store, struct bytes records, struct error *error)
{
    store->compacted.count = store->traces.count = 0;
    AUTO_BUFFER byte_buffer notes = {0};
    script_watch_begin_round(store->scripts);
    for (struct cursor cursor = cursor_over(records); cursor_remaining(&cursor);) {
        struct cursor ahead = cursor;
        const struct perf_event_header header = perf_record_header(cursor_rest(&ahead));
        const struct bytes record = cursor_bytes(&cursor, header.size);
        if (record.size < sizeof header)
            return error_set(error, ERROR_FORMAT, "the kernel delivered a damaged record");
        struct perf_auxtrace head;
        struct live_notes_piece piece;
        if (live_notes_piece_parse(record, &piece))
            buffer_append(&notes, record.data, record.size);
        else if (header.type == PERF_TOOL_AUXTRACE && perf_auxtrace_parse(record, &head))
            vec_push(&store->traces, (struct stored_trace){head, cursor_bytes(&cursor, head.size)});
        else
            add_record(store, header.type, record);
        /* How well the records compress, and so whether they fit, shows only in writing them. */
        if (!store->excerpt && !store->is_full && store->compacted.count >= room_of(store) &&
            !write_compacted(store, error))
            return false;
    }
    if (notes.count && !perf_writer_add_plain(store->writer, buffer_bytes(&notes), error))
        return false;
    /* A runtime may write its names while none of its threads is sampled. */
    if (records.size == 0)
        return !store->jit || jit_watch_visit(store->jit, store->writer, error);
    return store->excerpt ? write_excerpt(store, error) : write_round(store, error);
}

/* The kernel reports a loss only ahead of the next record that fits, so the last goes unsaid. */
static bool add_unreported_loss(struct store *store, uint64_t lost_in_rings, struct error *error)
{
    const uint64_t count =
        lost_in_rings - MIN_OF(lost_in_rings, store->lost_in_rings) + store->dropped;
    if (count == 0)
        return true;
    const struct perf_event_info *event = store->metadata->events.items;
    const struct perf_sample_id id = {.pid = -1,
                                      .tid = -1,
                                      .time = store->totals.is_trace ? store->latest_time
                                                                     : monotonic_ns(),
                                      .event_id = event->ids.items[0]};
    AUTO_BUFFER byte_buffer record = {0};
    perf_lost_append(&event->attr, &id, count, &record);
    return store_add_round(store, buffer_bytes(&record), error);
}

bool store_finish(struct store *store, uint64_t lost_in_rings, struct error *error)
{
    store->totals.reached_max_size = store->is_full;
    /* Nothing tells when the last loss was, so it counts even after a pause. */
    excerpt_destroy(store->excerpt);
    store->excerpt = NULL;
    kernel_names_append_all(&store->kernel_names, store->kernel, &store->metadata->kallsyms);
    if (!add_unreported_loss(store, lost_in_rings, error) ||
        (store->jit && !jit_watch_finish(store->jit, store->writer, error)) ||
        !perf_writer_finish(store->writer, error))
        return false;
    store->totals.file_size = perf_writer_file_size(store->writer);
    return true;
}
