#include "symbolize/unwind/join/history.h"

void history_free(struct history *history)
{
    buffer_free(&history->log);
    vec_foreach (stop, &history->stops)
        vec_free(&stop->previous);
    vec_free(&history->stops);
    vec_free(&history->previous);
    *history = (struct history){0};
}

/*
 * An entry is a count and a flag, then runs until there are that many frames. A run is an odd
 * number, for frames to take from the sample before, and how many of those to skip first; or an
 * even one, which is a new frame's location, and the rest of that frame.
 */
void history_encode(const sightings *previous, const struct sighted_stack *sighted,
                    byte_buffer *out)
{
    const sightings *frames = &sighted->frames;
    const bool reaches_root = sighted->is_whole && sighted->outer_count == 0;
    buffer_append_uleb128(out, frames->count << 1 | reaches_root);
    size_t taken = 0;
    for (size_t i = 0, at = 0; i < frames->count;) {
        const struct sighting *frame = &frames->items[i];
        while (at < previous->count && previous->items[at].stack_address < frame->stack_address)
            at++;
        size_t same = 0;
        while (at + same < previous->count && i + same < frames->count &&
               sighting_equal(&previous->items[at + same], frame + same))
            same++;
        if (same) {
            buffer_append_uleb128(out, same << 1 | 1);
            buffer_append_uleb128(out, at - taken);
            taken = at += same;
            i += same;
            continue;
        }
        buffer_append_uleb128(out, (uint64_t)frame->location << 1);
        buffer_append_uleb128(out, frame->stack_address - (i ? frame[-1].stack_address : 0));
        buffer_append_u32(out, frame->registers);
        buffer_append_u32(out, frame->contents);
        i++;
    }
}

static void end_entry(struct history *history, uint64_t mark)
{
    enum {
        STOP_DISTANCE = 512 * KIB
    };
    history->previous_mark = mark;
    history->sample_count++;
    if (history->log.count / STOP_DISTANCE <= history->stops.count)
        return;
    vec_push(&history->stops, (struct history_stop){history->log.count, history->previous});
    vec_detach(&vec_last(&history->stops)->previous);
}

void history_append(struct history *history, const struct sighted_stack *sighted)
{
    const sightings *frames = &sighted->frames;
    history_encode(&history->previous, sighted, &history->log);
    vec_reserve(&history->previous, frames->count);
    history->previous.count = frames->count;
    if (frames->count)
        memcpy(history->previous.items, frames->items, frames->count * sizeof *frames->items);
    end_entry(history, 0);
}

void history_append_drafted(struct history *history, struct sighted_stack *sighted,
                            const struct history_draft *draft)
{
    if (draft->previous_mark && draft->previous_mark == history->previous_mark)
        buffer_append(&history->log, draft->entry.items, draft->entry.count);
    else
        history_encode(&history->previous, sighted, &history->log);
    const sightings spare = history->previous;
    history->previous = sighted->frames;
    sighted->frames = spare;
    end_entry(history, draft->mark);
}

struct history_reader history_reader_for(const struct history *history, size_t piece, size_t count)
{
    const size_t stretch_count = history->stops.count + 1;
    const size_t first = piece * stretch_count / count;
    const size_t end = (piece + 1) * stretch_count / count;
    if (first == end)
        return (struct history_reader){0};
    const size_t size =
        end < stretch_count ? history->stops.items[end - 1].position : history->log.count;
    struct history_reader reader = {.log = cursor_over((struct bytes){history->log.items, size})};
    if (first) {
        cursor_seek(&reader.log, history->stops.items[first - 1].position);
        reader.frames = history->stops.items[first - 1].previous;
        vec_detach(&reader.frames);
    }
    return reader;
}

void history_reader_free(struct history_reader *reader)
{
    vec_free(&reader->frames);
    vec_free(&reader->spare);
}

bool history_read(struct history_reader *reader)
{
    struct cursor *log = &reader->log;
    if (!cursor_remaining(log))
        return false;
    const sightings previous = reader->frames;
    sightings *frames = &reader->frames;
    *frames = reader->spare;
    reader->spare = previous;
    frames->count = 0;
    const uint64_t head = cursor_uleb128(log);
    const bool has_same_end = reader->reaches_root == (head & 1);
    reader->reaches_root = head & 1;
    vec_reserve(frames, head >> 1);
    for (size_t at = 0; frames->count < head >> 1;) {
        const uint64_t run = cursor_uleb128(log);
        reader->unchanged_count = 0;
        if (run & 1) {
            const size_t same = run >> 1;
            at += cursor_uleb128(log);
            memcpy(frames->items + frames->count, previous.items + at,
                   same * sizeof *frames->items);
            frames->count += same;
            at += same;
            if (has_same_end && at == previous.count)
                reader->unchanged_count = same;
            continue;
        }
        struct sighting frame = {.location = (uint32_t)(run >> 1)};
        frame.stack_address =
            cursor_uleb128(log) + (frames->count ? vec_last(frames)->stack_address : 0);
        frame.registers = cursor_u32(log);
        frame.contents = cursor_u32(log);
        vec_push(frames, frame);
    }
    return true;
}
