#include "sampler/output/store.h"

#include "core/cursor.h"
#include "formats/kallsyms.h"
#include "formats/perf/sideband.h"
#include "formats/probes/definitions.h"

bool store_open(struct store *store, int fd, struct perf_metadata *metadata, struct error *error)
{
    *store = (struct store){.metadata = metadata};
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
    id_map_free(&store->seen_kernel_addresses);
    vec_free(&store->kernel_addresses);
    buffer_free(&store->compacted);
    vec_free(&store->traces);
    id_map_free(&store->trace_id_of_cpu);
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

static void note_kernel_address(struct store *store, uint64_t runtime_address)
{
    if (id_map_get(&store->seen_kernel_addresses, runtime_address) != NO_ID)
        return;
    id_map_put(&store->seen_kernel_addresses, runtime_address, 0);
    vec_push(&store->kernel_addresses, runtime_address);
    /* A return address is looked up by the call before it. */
    vec_push(&store->kernel_addresses, runtime_address - 1);
}

static void note_kernel_frames(struct store *store, const struct perf_sample *sample)
{
    if (sample->cpu_mode == PERF_RECORD_MISC_KERNEL)
        note_kernel_address(store, sample->runtime_address);
    for (struct cursor branches = cursor_over(sample->branch_stack); cursor_remaining(&branches);) {
        struct perf_branch_entry entry;
        cursor_copy(&branches, &entry, sizeof entry);
        /* The kernel has the upper half of the address space. */
        if (entry.from >> 63)
            note_kernel_address(store, entry.from);
        if (entry.to >> 63)
            note_kernel_address(store, entry.to);
    }
    struct cursor chain = cursor_over(sample->call_chain);
    if (cursor_u64(&chain) != (uint64_t)PERF_CONTEXT_KERNEL)
        return;
    for (uint64_t entry; (entry = cursor_u64(&chain)) && entry < (uint64_t)PERF_CONTEXT_MAX;)
        note_kernel_address(store, entry);
}

/* With several events, a sample starts with its identifier. */
static const struct perf_event_attr *attr_of_sample(const struct store *store, struct bytes record)
{
    const struct perf_metadata *metadata = store->metadata;
    const uint32_t index =
        metadata->events.count > 1 ? id_map_get(&store->event_of_id, bytes_u64_at(record, 1)) : 0;
    return index == NO_ID ? NULL : &metadata->events.items[index].attr;
}

static void add_sample(struct store *store, struct bytes record)
{
    const struct perf_event_attr *attr = attr_of_sample(store, record);
    struct perf_sample sample;
    if (!attr || !perf_sample_parse(attr, record, &sample)) {
        store->totals.lost++;
        return;
    }
    const enum probe_event_role role = probe_event_role(attr);
    store->totals.samples += role == EVENT_NOT_A_PROBE;
    /* The hits without a stack only mark the ends of calls. */
    store->totals.probe_hits += role == EVENT_OF_HITS && attr->sample_stack_user;
    note_kernel_frames(store, &sample);
    if (attr->sample_type & PERF_SAMPLE_STACK_USER)
        perf_sample_append_compact(attr, record, &sample, &store->compacted);
    else
        buffer_append(&store->compacted, record.data, record.size);
}

static void note_sideband(struct store *store, uint32_t type, struct bytes record)
{
    const uint64_t gap_flags =
        PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL | PERF_AUX_FLAG_COLLISION;
    struct perf_aux aux;
    if (type == PERF_RECORD_AUX && perf_aux_parse(record, &aux))
        store->totals.trace_gaps += (aux.flags & gap_flags) != 0;
    struct perf_sample_id id;
    if (!perf_sample_id_parse(&store->metadata->events.items[0].attr, record, &id))
        return;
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
    if (type == PERF_RECORD_LOST)
        store->lost_in_rings += perf_lost_count(record);
    if (type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES)
        store->totals.lost += perf_lost_count(record);
    if (store->totals.is_trace)
        note_sideband(store, type, record);
    if (type == PERF_RECORD_MMAP2 && store->keeper)
        keeper_note(store->keeper, record);
    store->totals.throttles += type == PERF_RECORD_THROTTLE;
    buffer_append(&store->compacted, record.data, record.size);
}

/* The records come first, so that a reader knows about a trace when it meets it. */
static bool write_round(struct store *store, struct error *error)
{
    const struct bytes records = buffer_bytes(&store->compacted);
    if (store->totals.is_trace ? !perf_writer_add_plain(store->writer, records, error)
                               : !perf_writer_add_compressed(store->writer, records, error))
        return false;
    vec_foreach (trace, &store->traces) {
        if (!perf_writer_add_trace(store->writer, trace->head, trace->bytes, error))
            return false;
        store->totals.trace_bytes += trace->bytes.size;
    }
    return (!store->jit || jit_watch_visit(store->jit, store->writer, error)) &&
           perf_writer_finish_round(store->writer, error);
}

bool store_add_round(struct store *store, struct bytes records, struct error *error)
{
    store->compacted.count = store->traces.count = 0;
    for (struct cursor cursor = cursor_over(records); cursor_remaining(&cursor);) {
        struct cursor ahead = cursor;
        const struct perf_event_header header = perf_record_header(cursor_rest(&ahead));
        const struct bytes record = cursor_bytes(&cursor, header.size);
        if (record.size < sizeof header)
            return error_set(error, ERROR_FORMAT, "the kernel delivered a damaged record");
        struct perf_auxtrace head;
        if (header.type == PERF_TOOL_AUXTRACE && perf_auxtrace_parse(record, &head))
            vec_push(&store->traces, (struct stored_trace){head, cursor_bytes(&cursor, head.size)});
        else
            add_record(store, header.type, record);
    }
    return (store->compacted.count == 0 && store->traces.count == 0) || write_round(store, error);
}

/* The kernel reports a loss only ahead of the next record that fits, so the last goes unsaid. */
static bool add_unreported_loss(struct store *store, uint64_t lost_in_rings, struct error *error)
{
    if (lost_in_rings <= store->lost_in_rings)
        return true;
    const struct perf_event_info *event = store->metadata->events.items;
    const struct perf_sample_id id = {.pid = -1,
                                      .tid = -1,
                                      .time = store->totals.is_trace ? store->latest_time
                                                                     : monotonic_ns(),
                                      .event_id = event->ids.items[0]};
    AUTO_BUFFER byte_buffer record = {0};
    perf_lost_append(&event->attr, &id, lost_in_rings - store->lost_in_rings, &record);
    return store_add_round(store, buffer_bytes(&record), error);
}

static void add_kernel_symbols(struct store *store, struct kernel *kernel)
{
    if (store->kernel_addresses.count == 0)
        return;
    AUTO_BUFFER byte_buffer text = {0};
    kernel->read_file(kernel, "/proc/kallsyms", SIZE_MAX, &text);
    struct kallsyms table;
    kallsyms_parse(&table, buffer_bytes(&text));
    kallsyms_write_excerpt(&table, &store->kernel_addresses, &store->metadata->kallsyms);
    kallsyms_free(&table);
}

bool store_finish(struct store *store, struct kernel *kernel, uint64_t lost_in_rings,
                  struct error *error)
{
    add_kernel_symbols(store, kernel);
    if (!add_unreported_loss(store, lost_in_rings, error) ||
        (store->jit && !jit_watch_finish(store->jit, store->writer, error)) ||
        !perf_writer_finish(store->writer, error))
        return false;
    store->totals.file_size = perf_writer_file_size(store->writer);
    return true;
}
