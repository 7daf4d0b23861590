#include "symbolize/elf/dwarf/unit_stream.h"

#include "core/base/cursor.h"
#include "core/base/user_cache.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    MAX_IDLE_SPANS = 8
};

struct span_state {
    byte_buffer inflated; /* or empty */
    size_t holders;
};

struct unit_stream {
    struct stored_section section;
    char *cache_name;
    struct pool_task indexing;
    pthread_mutex_t fingerprint_lock;
    uint64_t fingerprint; /* or zero */
    pthread_mutex_t lock; /* guards the rest, and the index until it is whole */
    pthread_cond_t has_grown;
    atomic_bool is_indexed;
    bool is_sound;
    bool is_closing;
    struct unit_index index;
    VEC(struct span_state) states; /* by span */
    u32_vec idle; /* the spans that were last released, oldest first: a neighbour may be next */
    u64_vec expected;
    size_t next_expected; /* the first that the scan has not passed */
};

static void remove_idle(struct unit_stream *stream, size_t span)
{
    size_t count = 0;
    vec_foreach (other, &stream->idle)
        if (*other != span)
            stream->idle.items[count++] = *other;
    stream->idle.count = count;
}

/* Fresh memory costs half as much in page faults as inflating into it does. */
static byte_buffer take_storage(struct unit_stream *stream, size_t kept_count)
{
    if (stream->idle.count <= kept_count)
        return (byte_buffer){0};
    struct span_state *oldest = &stream->states.items[stream->idle.items[0]];
    const byte_buffer storage = oldest->inflated;
    oldest->inflated = (byte_buffer){0};
    remove_idle(stream, stream->idle.items[0]);
    return storage;
}

static bool is_expected(struct unit_stream *stream, const struct unit_span *span)
{
    const u64_vec *expected = &stream->expected;
    size_t *next = &stream->next_expected;
    while (*next < expected->count && expected->items[*next] < span->offset)
        ++*next;
    return *next < expected->count && expected->items[*next] < span->end;
}

static bool add_span(void *context, const struct unit_span *span, const struct indexed_unit *units,
                     size_t unit_count, byte_buffer *inflated)
{
    struct unit_stream *stream = context;
    pthread_mutex_lock(&stream->lock);
    for (size_t i = 0; i < unit_count; i++)
        vec_push(&stream->index.units, units[i]);
    vec_push(&stream->index.spans, *span);
    vec_resize(&stream->states, stream->index.spans.count);
    if (is_expected(stream, span)) {
        vec_last(&stream->states)->inflated = *inflated;
        *inflated = take_storage(stream, 1);
    }
    const bool goes_on = !stream->is_closing;
    pthread_cond_broadcast(&stream->has_grown);
    pthread_mutex_unlock(&stream->lock);
    return goes_on;
}

static void announce_index(struct unit_stream *stream, bool is_sound)
{
    pthread_mutex_lock(&stream->lock);
    stream->is_sound = is_sound;
    stream->is_indexed = true;
    pthread_cond_broadcast(&stream->has_grown);
    pthread_mutex_unlock(&stream->lock);
}

uint64_t unit_stream_fingerprint(struct unit_stream *stream)
{
    pthread_mutex_lock(&stream->fingerprint_lock);
    if (!stream->fingerprint)
        stream->fingerprint = stored_section_fingerprint(&stream->section);
    const uint64_t fingerprint = stream->fingerprint;
    pthread_mutex_unlock(&stream->fingerprint_lock);
    return fingerprint;
}

static bool load_index(struct unit_stream *stream)
{
    struct unit_index index = {0};
    if (!user_cache_load(stream->cache_name, &index.stored) ||
        !unit_index_parse(&index, unit_stream_fingerprint(stream), stream->section.expanded_size)) {
        unit_index_free(&index);
        return false;
    }
    pthread_mutex_lock(&stream->lock);
    stream->index = index;
    vec_resize(&stream->states, index.spans.count);
    pthread_mutex_unlock(&stream->lock);
    return true;
}

static void make_index(void *context)
{
    struct unit_stream *stream = context;
    if (load_index(stream)) {
        announce_index(stream, true);
        return;
    }
    const bool is_sound =
        unit_index_scan(&stream->section, &stream->index.copies, add_span, stream);
    announce_index(stream, is_sound);
    if (is_sound && user_cache_is_on())
        unit_index_store(&stream->index, stream->cache_name, unit_stream_fingerprint(stream));
}

struct unit_stream *unit_stream_open(const struct stored_section *section,
                                     const struct build_id *build_id)
{
    struct unit_stream *stream = xmalloc(sizeof *stream);
    *stream = (struct unit_stream){
        .section = *section,
        .cache_name = xasprintf("%s-%zu.units", build_id_format(build_id).hex, section->bytes.size),
        .fingerprint_lock = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_grown = PTHREAD_COND_INITIALIZER,
    };
    return stream;
}

void unit_stream_start(struct unit_stream *stream, struct thread_pool *threads)
{
    task_start(threads, &stream->indexing, make_index, stream);
}

void unit_stream_close(struct unit_stream *stream)
{
    if (!stream)
        return;
    pthread_mutex_lock(&stream->lock);
    stream->is_closing = true;
    pthread_mutex_unlock(&stream->lock);
    task_cancel(&stream->indexing);
    vec_foreach (state, &stream->states)
        buffer_free(&state->inflated);
    vec_free(&stream->states);
    vec_free(&stream->idle);
    vec_free(&stream->expected);
    unit_index_free(&stream->index);
    free(stream->cache_name);
    free(stream);
}

/* Takes the lock once the index covers the offset, or is whole. */
static void lock_beyond(struct unit_stream *stream, uint64_t offset)
{
    if (!stream->is_indexed)
        task_help(&stream->indexing);
    pthread_mutex_lock(&stream->lock);
    while (!stream->is_indexed &&
           (stream->index.spans.count == 0 || vec_last(&stream->index.spans)->end <= offset))
        pthread_cond_wait(&stream->has_grown, &stream->lock);
}

const struct unit_index *unit_stream_index(struct unit_stream *stream)
{
    lock_beyond(stream, UINT64_MAX);
    pthread_mutex_unlock(&stream->lock);
    return stream->is_sound ? &stream->index : NULL;
}

void unit_stream_expect(struct unit_stream *stream, const u64_vec *offsets)
{
    pthread_mutex_lock(&stream->lock);
    vec_free(&stream->expected);
    stream->expected = *offsets;
    vec_detach(&stream->expected);
    stream->next_expected = 0;
    pthread_mutex_unlock(&stream->lock);
}

bool unit_stream_find(struct unit_stream *stream, uint64_t offset, uint64_t *start)
{
    const bool may_grow = !stream->is_indexed;
    if (may_grow)
        lock_beyond(stream, offset);
    const size_t count = vec_count_at_most(&stream->index.units, offset, offset);
    *start = count ? stream->index.units.items[count - 1].offset : 0;
    if (may_grow)
        pthread_mutex_unlock(&stream->lock);
    return count != 0;
}

/* It is called, and returns, with the lock held. Another thread may do the same, and be first. */
static void inflate_span(struct unit_stream *stream, size_t id)
{
    const struct unit_span span = stream->index.spans.items[id];
    AUTO_BUFFER byte_buffer inflated = take_storage(stream, 1);
    pthread_mutex_unlock(&stream->lock);
    const bool is_sound = unit_span_inflate(&span, &stream->section, &inflated);
    pthread_mutex_lock(&stream->lock);
    if (is_sound && !stream->states.items[id].inflated.items) {
        stream->states.items[id].inflated = inflated;
        vec_forget(&inflated);
    }
}

struct bytes unit_stream_hold(struct unit_stream *stream, uint64_t start)
{
    lock_beyond(stream, start);
    const size_t id = vec_count_at_most(&stream->index.spans, offset, start) - 1;
    struct bytes held = {0};
    if (id < stream->states.count) {
        if (!stream->states.items[id].inflated.items)
            inflate_span(stream, id);
        struct span_state *state = &stream->states.items[id];
        const struct unit_span *span = &stream->index.spans.items[id];
        struct cursor cursor =
            cursor_at(unit_span_contents(span, &state->inflated), start - span->offset);
        held = cursor_rest(&cursor);
        if (held.size && state->holders++ == 0)
            remove_idle(stream, id);
    }
    pthread_mutex_unlock(&stream->lock);
    return held;
}

void unit_stream_release(struct unit_stream *stream, uint64_t start)
{
    pthread_mutex_lock(&stream->lock);
    const size_t id = vec_count_at_most(&stream->index.spans, offset, start) - 1;
    if (--stream->states.items[id].holders == 0)
        vec_push(&stream->idle, (uint32_t)id);
    byte_buffer surplus = take_storage(stream, MAX_IDLE_SPANS);
    pthread_mutex_unlock(&stream->lock);
    buffer_free(&surplus);
}
