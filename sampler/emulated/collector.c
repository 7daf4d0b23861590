#include "sampler/emulated/collector.h"

#include "core/base/cursor.h"
#include "formats/perf/sideband.h"
#include "sampler/emulated/packets/etm.h"
#include "sampler/emulated/packets/pt.h"
#include "sampler/emulated/trace_unit.h"

/* The longest that a sleeping thread's trace waits, and so what a killed recorder loses. */
static const uint64_t SWEEP_INTERVAL_NS = NS_PER_SECOND / 3;

bool collector_open(struct collector *collector, int fd, struct error *error)
{
    collector->arch = collector->session->emulator.arch;
    collector->fd = fd;
    collector->keeper = keeper_create(collector->metadata, collector->notices);
    collector->writer = perf_writer_create(fd, collector->metadata, error);
    AUTO_BUFFER byte_buffer info = {0};
    trace_unit_append_info(collector->arch, &info);
    return collector->writer &&
           perf_writer_add_plain(collector->writer, buffer_bytes(&info), error);
}

void collector_close(struct collector *collector)
{
    perf_writer_destroy(collector->writer);
    collector->writer = NULL;
    keeper_destroy(collector->keeper);
    collector->keeper = NULL;
    excerpt_destroy(collector->excerpt);
    collector->excerpt = NULL;
    vec_free(&collector->stored_buffers);
    buffer_free(&collector->round);
    id_map_free(&collector->seen_tids);
    id_map_free(&collector->listed_binaries);
    buffer_free(&collector->records);
    buffer_free(&collector->scratch);
}

static const struct perf_event_attr *attr_of(const struct collector *collector)
{
    return &collector->metadata->events.items[0].attr;
}

static struct perf_sample_id id_of(const struct channel *channel, uint64_t time)
{
    return (struct perf_sample_id){channel->pid, channel->tid, -1, time, EMULATED_EVENT_ID};
}

static struct trace_buffer *buffer_of(struct collector *collector, const struct channel *channel)
{
    return &collector->buffers[channel - collector->session->channels];
}

/* The session is within reach of the program's stray writes. */
static bool fail_as_damaged(struct error *error)
{
    return error_set(error, ERROR_FORMAT, "the program has overwritten the memory of its trace");
}

static void list_binary(struct collector *collector, struct bytes record)
{
    keeper_note(collector->keeper, record);
    struct perf_mmap mmap;
    if (!perf_mmap_parse(record, &mmap) || !mmap.build_id.size)
        return;
    const uint64_t key = hash_bytes(mmap.path, strlen(mmap.path));
    if (id_map_get(&collector->listed_binaries, key) != NO_ID)
        return;
    id_map_put(&collector->listed_binaries, key, 0);
    struct perf_metadata *metadata = collector->metadata;
    vec_push(&metadata->binaries,
             (struct perf_binary_id){string_pool_intern(&metadata->strings, mmap.path),
                                     mmap.build_id, false});
}

static bool take_records(struct collector *collector, struct channel *channel, struct error *error)
{
    const uint32_t start = channel->record_bytes_taken % RECORD_RING_SIZE;
    const uint32_t size = channel->record_bytes_written - channel->record_bytes_taken;
    if (size > RECORD_RING_SIZE)
        return fail_as_damaged(error);
    if (size == 0)
        return true;
    const size_t first_new = collector->records.count;
    const uint32_t before_wrap = MIN_OF(size, RECORD_RING_SIZE - start);
    buffer_append(&collector->records, channel->records + start, before_wrap);
    buffer_append(&collector->records, channel->records, size - before_wrap);
    channel->record_bytes_taken += size;
    futex_bump(&channel->drains);

    struct cursor cursor = cursor_at(buffer_bytes(&collector->records), first_new);
    while (cursor_remaining(&cursor)) {
        struct cursor ahead = cursor;
        const struct perf_event_header header = perf_record_header(cursor_rest(&ahead));
        const struct bytes record = cursor_bytes(&cursor, header.size);
        if (record.size < sizeof header || header.type >= PERF_TOOL_RECORD_FIRST)
            return fail_as_damaged(error);
        if (header.type == PERF_RECORD_MMAP2)
            list_binary(collector, record);
        jit_watch_observe(collector->jit, record);
    }
    return true;
}

/* perf finds CoreSight's AUX records only if they are not compressed. */
static bool write_aux(struct collector *collector, struct perf_sample_id id, struct perf_aux aux,
                      struct error *error)
{
    aux.flags |= collector->arch == ARCH_ARM64 ? AUX_FLAG_UNFORMATTED : 0;
    AUTO_BUFFER byte_buffer record = {0};
    perf_aux_append(attr_of(collector), &id, &aux, &record);
    return perf_writer_add_plain(collector->writer, buffer_bytes(&record), error);
}

/* perf matches AUX records to chunks by thread ID and offset, and an ID can come again. */
static struct trace_buffer begin_buffer(struct collector *collector, const struct channel *channel)
{
    const uint32_t index = (uint32_t)collector->stored_buffers.count;
    vec_push(&collector->stored_buffers, (struct stored_buffer){.pid = channel->pid});
    const bool is_reused = id_map_get(&collector->seen_tids, (uint32_t)channel->tid) != NO_ID;
    id_map_put(&collector->seen_tids, (uint32_t)channel->tid, index);
    return (struct trace_buffer){
        .index = index, .aux_offset = is_reused ? (uint64_t)index << 40 : 0, .has_begun = true};
}

static uint64_t room_of(const struct collector *collector)
{
    return room_for_trace(perf_writer_file_size(collector->writer), collector->max_size);
}

bool collector_is_full(const struct collector *collector)
{
    return room_of(collector) == 0;
}

static bool store_chunk(struct collector *collector, struct perf_auxtrace head, struct bytes chunk,
                        struct error *error)
{
    chunk.size = MIN_OF(chunk.size, room_of(collector));
    if (chunk.size == 0)
        return true;
    struct stored_buffer *stored = &collector->stored_buffers.items[head.buffer];
    const struct perf_sample_id id = {stored->pid, head.tid, -1, head.reference, EMULATED_EVENT_ID};
    const struct perf_aux gap = {.aux_offset = stored->aux_offset,
                                 .flags = PERF_AUX_FLAG_TRUNCATED};
    const bool follows_gap = stored->aux_offset && stored->aux_offset != head.aux_offset;
    stored->aux_offset = head.aux_offset + chunk.size;
    collector->totals.trace_bytes += chunk.size;
    /* perf 6.12 crashes on a second buffer of ETM trace, and tells threads by their context IDs. */
    head.buffer = collector->arch == ARCH_ARM64 ? 0 : head.buffer;
    return (!follows_gap || write_aux(collector, id, gap, error)) &&
           write_aux(collector, id,
                     (struct perf_aux){.aux_offset = head.aux_offset, .size = chunk.size}, error) &&
           perf_writer_add_trace(collector->writer, head, chunk, error);
}

static bool store_round(struct collector *collector, struct bytes round, struct error *error)
{
    AUTO_BUFFER byte_buffer others = {0};
    struct cursor cursor = cursor_over(round);
    for (struct bytes record; (record = perf_record_next(&cursor)).size;) {
        struct perf_auxtrace head;
        if (perf_record_header(record).type != PERF_TOOL_AUXTRACE)
            buffer_append(&others, record.data, record.size);
        else if (perf_auxtrace_parse(record, &head) &&
                 !store_chunk(collector, head, cursor_bytes(&cursor, head.size), error))
            return false;
    }
    return perf_writer_add_plain(collector->writer, buffer_bytes(&others), error);
}

static bool pass_on(struct collector *collector, struct bytes records, struct error *error)
{
    if (!collector->excerpt)
        return perf_writer_add_plain(collector->writer, records, error);
    excerpt_add(collector->excerpt, records);
    while (excerpt_next(collector->excerpt, &collector->round))
        if (!store_round(collector, buffer_bytes(&collector->round), error))
            return false;
    return true;
}

bool collector_add_mark(struct collector *collector, struct perf_sample_id id,
                        const struct extent_mark *mark, struct error *error)
{
    AUTO_BUFFER byte_buffer record = {0};
    id.event_id = EMULATED_EVENT_ID;
    extent_mark_append(attr_of(collector), &id, mark, &record);
    return !collector->excerpt || pass_on(collector, buffer_bytes(&record), error);
}

/* It is the one that `chunks_taken` counts next. */
static bool write_chunk(struct collector *collector, const struct channel *channel,
                        struct bytes chunk, uint64_t end_time, struct error *error)
{
    struct trace_buffer *buffer = buffer_of(collector, channel);
    if (buffer->is_ahead || chunk.size == 0)
        return true;
    if (!buffer->has_begun)
        *buffer = begin_buffer(collector, channel);
    const struct perf_auxtrace head = {.size = chunk.size,
                                       .aux_offset = buffer->aux_offset,
                                       .reference = end_time,
                                       .buffer = buffer->index,
                                       .tid = channel->tid,
                                       .cpu = -1};
    buffer->aux_offset += chunk.size;
    if (!collector->excerpt)
        return store_chunk(collector, head, chunk, error);
    if (!phase_is_recorded(channel->chunk_phases[channel->chunks_taken % CHUNKS_PER_CHANNEL]))
        return true;
    collector->round.count = 0;
    perf_auxtrace_append(&head, &collector->round);
    buffer_append(&collector->round, chunk.data, chunk.size);
    return pass_on(collector, buffer_bytes(&collector->round), error);
}

static bool take_chunks(struct collector *collector, struct channel *channel, uint32_t written,
                        struct error *error)
{
    if (written - channel->chunks_taken > CHUNKS_PER_CHANNEL)
        return fail_as_damaged(error);
    while (channel->chunks_taken != written) {
        const uint32_t place = channel->chunks_taken % CHUNKS_PER_CHANNEL;
        const struct bytes chunk = {channel->chunks[place], channel->chunk_sizes[place]};
        if (chunk.size > CHUNK_SIZE)
            return fail_as_damaged(error);
        if (!write_chunk(collector, channel, chunk, channel->chunk_end_times[place], error))
            return false;
        buffer_of(collector, channel)->is_ahead = false;
        channel->chunks_taken++;
        futex_bump(&channel->drains);
    }
    return true;
}

/* Stops the trace before the block at `runtime_address`, if that is known. */
static void append_ending(enum arch arch, uint32_t outcomes, uint64_t runtime_address,
                          byte_buffer *chunk)
{
    uint8_t ending[STREAM_MARGIN];
    const uint64_t unlike = ~runtime_address; /* so that the address is written in full */
    struct packet_stream stream = {ending, outcomes, {unlike, unlike, unlike}};
    if (arch == ARCH_X86_64) {
        pt_flush(&stream);
        if (runtime_address)
            pt_put_interrupt(&stream, runtime_address);
    } else {
        if (runtime_address)
            etm_put_exception(&stream, ETM_EXCEPTION_IRQ, runtime_address);
        etm_end_chunk(&stream);
    }
    buffer_append(chunk, ending, (size_t)(stream.at - ending));
}

struct channel_view {
    uint32_t chunks_written;
    struct progress progress;
    struct position position;
};

static struct channel_view look_at(const struct channel *channel)
{
    struct channel_view view = {.chunks_written = channel->chunks_written};
    const uint64_t progress = channel->progress;
    const uint64_t position = channel->position;
    view.progress = progress_unpack(progress);
    view.position = position && channel->progress == progress
                        ? position_unpack(position)
                        : (struct position){.outcomes = NO_OUTCOMES};
    return view;
}

/* Takes the unfinished chunk too. The thread may be dead, or still writing beyond it. */
static bool take_whole_trace(struct collector *collector, struct channel *channel,
                             struct channel_view view, struct error *error)
{
    const struct progress progress = view.progress;
    if (!take_chunks(collector, channel, view.chunks_written, error))
        return false;
    if (progress.chunk_number != view.chunks_written || progress.size == 0)
        return true;
    if (progress.size > CHUNK_SIZE)
        return fail_as_damaged(error);
    byte_buffer *chunk = &collector->scratch;
    chunk->count = 0;
    buffer_append(chunk, channel->chunks[view.chunks_written % CHUNKS_PER_CHANNEL], progress.size);
    append_ending(collector->arch, view.position.outcomes, view.position.runtime_address, chunk);
    const bool is_written =
        write_chunk(collector, channel, buffer_bytes(chunk), session_time(), error);
    buffer_of(collector, channel)->is_ahead = true;
    return is_written;
}

/* If the thread wakes before its channel has been looked at, it hands over the chunk itself. */
static bool take_trace_of_sleeper(struct collector *collector, struct channel *channel,
                                  struct error *error)
{
    uint32_t rest = REST_BEGUN;
    if (!atomic_compare_exchange_strong(&channel->rest, &rest, REST_CUT))
        return true;
    const struct channel_view view = look_at(channel);
    return channel->rest != REST_CUT || take_whole_trace(collector, channel, view, error);
}

static bool note_native_exec(struct collector *collector, const struct channel *channel,
                             struct error *error)
{
    notices_add(collector->notices,
                "the trace stops where a process runs %.*s, which the emulator could not follow",
                PATH_MAX, channel->next_program.path);
    collector->totals.trace_gaps++;
    const struct perf_aux gap = {.aux_offset = buffer_of(collector, channel)->aux_offset,
                                 .flags = PERF_AUX_FLAG_TRUNCATED};
    return write_aux(collector, id_of(channel, session_time()), gap, error);
}

static bool retire(struct collector *collector, struct channel *channel, struct error *error)
{
    if (!take_whole_trace(collector, channel, look_at(channel), error) ||
        !take_records(collector, channel, error) ||
        (channel->next_program.is_native && !note_native_exec(collector, channel, error)))
        return false;
    const struct perf_sample_id id = id_of(channel, session_time());
    const struct perf_task task = {channel->pid, channel->parent_pid, channel->tid,
                                   channel->parent_pid, false};
    if (!channel->is_replaced)
        perf_task_append(attr_of(collector), &id, PERF_RECORD_EXIT, &task, &collector->records);

    *buffer_of(collector, channel) = (struct trace_buffer){0};
    memset(&channel->pid, 0, offsetof(struct channel, records) - offsetof(struct channel, pid));
    channel->state = CHANNEL_FREE;
    return true;
}

static bool visit(struct collector *collector, struct channel *channel, bool is_last_visit,
                  struct error *error)
{
    const uint32_t state = channel->state;
    if (state == CHANNEL_FREE)
        return true;
    if ((state == CHANNEL_RUNNING && life_sign_has_ended(&channel->alive)) ||
        (state == CHANNEL_ABANDONED && is_last_visit))
        return retire(collector, channel, error);
    return (is_last_visit ? take_whole_trace(collector, channel, look_at(channel), error)
                          : take_chunks(collector, channel, channel->chunks_written, error)) &&
           take_records(collector, channel, error);
}

/* No rounds are marked: a thread can be held up between timing a record and writing it. */
static bool visit_all(struct collector *collector, bool is_last_visit, struct error *error)
{
    struct session *session = collector->session;
    collector->records.count = 0;
    for (uint32_t index = 0; index < MAX_CHANNELS && index < session->channel_count; index++)
        if (!visit(collector, &session->channels[index], is_last_visit, error))
            return false;
    return pass_on(collector, buffer_bytes(&collector->records), error);
}

bool collector_sweep(struct collector *collector, struct error *error)
{
    struct session *session = collector->session;
    for (uint32_t index = 0; index < MAX_CHANNELS && index < session->channel_count; index++)
        if (!take_trace_of_sleeper(collector, &session->channels[index], error))
            return false;
    return true;
}

static bool sweep_sleepers(struct collector *collector, struct error *error)
{
    const uint64_t now = session_time();
    const bool is_due = collector->next_sweep_time && now >= collector->next_sweep_time;
    if (is_due || !collector->next_sweep_time)
        collector->next_sweep_time = now + SWEEP_INTERVAL_NS;
    return !is_due || collector_sweep(collector, error);
}

bool collector_drain(struct collector *collector, struct error *error)
{
    return sweep_sleepers(collector, error) && visit_all(collector, false, error) &&
           jit_watch_visit(collector->jit, collector->writer, error);
}

bool collector_end_traces(struct collector *collector, struct error *error)
{
    return visit_all(collector, true, error);
}

bool collector_finish(struct collector *collector, struct error *error)
{
    if (!jit_watch_finish(collector->jit, collector->writer, error) ||
        !perf_writer_finish(collector->writer, error))
        return false;
    const uint32_t untraced = collector->session->untraced_threads;
    if (untraced)
        notices_add(collector->notices,
                    "%u threads were not traced, as no more than %d can be at once", untraced,
                    MAX_CHANNELS);
    collector->totals.trace_gaps += untraced;
    collector->totals.file_size = perf_writer_file_size(collector->writer);
    return keeper_finish(collector->keeper, collector->fd, &collector->totals.file_size, error);
}
