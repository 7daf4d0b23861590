#include "symbolize/trace/etm/segments.h"

#include "symbolize/trace/etm/opencsd.h"

enum {
    AUX_FORMAT_MASK = 0xff00,
};

static bool belongs_to(const struct trace_account *account, const struct perf_auxtrace *head)
{
    if (head->cpu >= 0 && account->id.cpu >= 0)
        return account->id.cpu == head->cpu;
    return head->tid == account->id.tid || head->tid < 0;
}

/* The part of the chunk that the account is about; false if there is none. */
static bool locate(const struct trace_account *account, const struct trace_chunk *chunk,
                   struct trace_segment *segment)
{
    uint64_t offset = account->aux.aux_offset;
    uint64_t size = account->aux.size;
    /* A snapshot's offset marks its end, and it may have been longer than the buffer. */
    if (account->aux.flags & PERF_AUX_FLAG_OVERWRITE) {
        size = MIN_OF(size, chunk->bytes.size);
        offset -= size;
    }
    segment->start = offset - chunk->head.aux_offset;
    segment->size = size;
    return belongs_to(account, &chunk->head) && segment->start < chunk->bytes.size &&
           size <= chunk->bytes.size - segment->start;
}

static struct trace_segment segment_in(const struct trace_recording *recording, uint32_t index)
{
    const struct trace_chunk *chunk = &recording->chunks.items[index];
    return (struct trace_segment){.buffer = chunk->head.buffer,
                                  .first_chunk = index,
                                  .size = chunk->bytes.size,
                                  .time = UINT64_MAX - 1,
                                  .tid = chunk->head.cpu >= 0 ? -1 : chunk->head.tid,
                                  .cpu = chunk->head.cpu,
                                  .is_formatted = true};
}

/* Starts at the chunk that the last account was in, as both lists are roughly in time order. */
static bool find_segment(const struct trace_recording *recording,
                         const struct trace_account *account, uint32_t *hint,
                         struct trace_segment *segment)
{
    enum {
        MAX_DISTANCE = 4096
    };
    const size_t count = recording->chunks.count;
    for (size_t tried = 0; tried < 2 * MIN_OF(count, MAX_DISTANCE); tried++) {
        const size_t index = tried % 2 ? *hint - (tried + 1) / 2 : *hint + tried / 2;
        if (index >= count)
            continue;
        *segment = segment_in(recording, (uint32_t)index);
        if (locate(account, &recording->chunks.items[index], segment)) {
            *hint = (uint32_t)index;
            return true;
        }
    }
    return false;
}

struct run_ends {
    struct id_map index_by_tid;
    u64_vec times;
};

/* An account is dated at the end of its run. An emulated run has times of its own, from its start.
 */
static uint64_t time_of(const struct trace_recording *recording,
                        const struct trace_account *account, struct run_ends *ends)
{
    if (!recording->file->metadata.emulator)
        return account->id.time ?: UINT64_MAX - 1;
    uint64_t ignored = 0;
    const uint32_t previous = id_map_get(&ends->index_by_tid, (uint32_t)account->id.tid);
    id_map_put(&ends->index_by_tid, (uint32_t)account->id.tid, (uint32_t)ends->times.count);
    vec_push(&ends->times, account->id.time);
    return previous != NO_ID ? ends->times.items[previous]
                             : trace_life_of(recording, account->id.tid, 0, &ignored)->time;
}

void etm_split(const struct trace_recording *recording, trace_segments *segments)
{
    AUTO_FREE bool *is_accounted = xcalloc(recording->chunks.count, sizeof *is_accounted);
    uint32_t hint = 0;
    struct run_ends ends = {0};
    vec_foreach (account, &recording->accounts) {
        const uint64_t flags = account->aux.flags;
        struct trace_segment segment = {0};
        const bool is_found =
            account->aux.size && find_segment(recording, account, &hint, &segment);
        /* What came before a snapshot is overwritten, or was paused for the last one. */
        const bool resumes = is_found && !is_accounted[segment.first_chunk] &&
                             trace_recording_is_snapshot(recording) &&
                             recording->chunks.items[segment.first_chunk].head.aux_offset != 0;
        if (is_found)
            is_accounted[segment.first_chunk] = true;
        segment.tid = account->id.tid >= 0 || !is_found ? account->id.tid : segment.tid;
        segment.cpu = account->id.cpu >= 0 || !is_found ? account->id.cpu : segment.cpu;
        segment.time = time_of(recording, account, &ends);
        segment.is_formatted = (flags & AUX_FORMAT_MASK) != AUX_FLAG_UNFORMATTED;
        /* A formatted sink loses the start of a run; TRBE stops, and so loses what follows. */
        const bool has_loss = flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_COLLISION);
        segment.follows_loss = resumes || (has_loss && segment.is_formatted);
        if (is_found)
            vec_push(segments, segment);
        const bool is_missing =
            !is_found && account->aux.size && !trace_recording_is_snapshot(recording);
        if (is_missing || (has_loss && !(is_found && segment.is_formatted))) {
            segment.size = 0;
            segment.follows_loss = true;
            vec_push(segments, segment);
        }
    }
    id_map_free(&ends.index_by_tid);
    vec_free(&ends.times);
    for (uint32_t index = 0; index < recording->chunks.count; index++) {
        struct trace_segment whole = segment_in(recording, index);
        whole.is_formatted = !recording->accounts.count ||
                             (recording->accounts.items[0].aux.flags & AUX_FORMAT_MASK) == 0;
        whole.follows_loss = index > 0;
        if (!is_accounted[index])
            vec_push(segments, whole);
    }
}

void etm_decode_segment(struct follower *follower, bool uses_only_library)
{
    const struct trace_recording *recording = follower->recording;
    const struct trace_segment *segment = follower->segment;
    if (segment->size == 0)
        return;
    struct cursor cursor =
        cursor_at(recording->chunks.items[segment->first_chunk].bytes, segment->start);
    const struct bytes trace = cursor_bytes(&cursor, segment->size);
    follower_set_instruction_set(follower, SET_ARM64);
    struct etm_packets channels[ETM_CHANNEL_COUNT] = {0};
    const bool is_usual = !uses_only_library && opencsd_read_packets(follower, trace, channels);
    for (size_t i = 0; i < ETM_CHANNEL_COUNT; i++) {
        if (is_usual && channels[i].list.count)
            etm_walk(follower, &channels[i]);
        vec_free(&channels[i].list);
    }
    if (!is_usual)
        opencsd_decode(follower, trace);
    trace_recording_release(recording, trace);
}
