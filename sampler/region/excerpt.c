#include "sampler/region/excerpt.h"

#include "sampler/region/sieve.h"

enum {
    PARTS_PER_HISTORY = 64
};

/* There are two sieves so that what a pause leaves out takes no room in the history. */
struct excerpt {
    struct sieve for_pauses;
    struct sieve for_history;
    size_t limit;           /* of the history; zero without snapshots */
    VEC(byte_buffer) parts; /* oldest first */
    size_t size;
    bool is_storing; /* all parts, for a snapshot */

    byte_buffer arrived;   /* through the first sieve */
    struct cursor unfiled; /* of those, not yet in the history */
};

struct excerpt *excerpt_create(const struct perf_metadata *metadata,
                               const struct control_options *control,
                               const struct snapshot_options *snapshots, uint64_t max_size)
{
    if (!control_may_pause(control) && !keeps_only_latest(snapshots))
        return NULL;
    struct excerpt *excerpt = xcalloc(1, sizeof *excerpt);
    sieve_init(&excerpt->for_pauses, metadata);
    sieve_init(&excerpt->for_history, metadata);
    if (keeps_only_latest(snapshots))
        excerpt->limit = MIN_OF(snapshots->size ?: DEFAULT_HISTORY_SIZE, max_size ?: UINT64_MAX);
    return excerpt;
}

void excerpt_destroy(struct excerpt *excerpt)
{
    if (!excerpt)
        return;
    sieve_free(&excerpt->for_pauses);
    sieve_free(&excerpt->for_history);
    vec_foreach (part, &excerpt->parts)
        buffer_free(part);
    vec_free(&excerpt->parts);
    buffer_free(&excerpt->arrived);
    free(excerpt);
}

void excerpt_add(struct excerpt *excerpt, struct bytes records)
{
    excerpt->arrived.count = 0;
    sieve_run(&excerpt->for_pauses, records, &excerpt->arrived);
    excerpt->unfiled = cursor_over(buffer_bytes(&excerpt->arrived));
}

static void file_record(struct excerpt *excerpt, struct bytes record)
{
    if (!excerpt->parts.count ||
        vec_last(&excerpt->parts)->count >= excerpt->limit / PARTS_PER_HISTORY)
        vec_push(&excerpt->parts, (byte_buffer){0});
    buffer_append(vec_last(&excerpt->parts), record.data, record.size);
    excerpt->size += record.size;
    struct extent_mark mark;
    excerpt->is_storing = extent_mark_parse(record, &mark) &&
                          (mark.kind == EXTENT_SNAPSHOT || mark.kind == EXTENT_TRIGGERED);
}

static bool can_spare_oldest(const struct excerpt *excerpt)
{
    return excerpt->parts.count && excerpt->size - excerpt->parts.items[0].count >= excerpt->limit;
}

bool excerpt_next(struct excerpt *excerpt, byte_buffer *round)
{
    round->count = 0;
    if (!excerpt->limit) {
        const struct bytes all = cursor_rest(&excerpt->unfiled);
        buffer_append(round, all.data, all.size);
        return all.size > 0;
    }
    while (!excerpt->is_storing && !can_spare_oldest(excerpt)) {
        const struct bytes record = sieve_next_record(&excerpt->unfiled);
        if (!record.size)
            return false;
        file_record(excerpt, record);
    }
    AUTO_BUFFER byte_buffer oldest = excerpt->parts.items[0];
    memmove(excerpt->parts.items, excerpt->parts.items + 1, --excerpt->parts.count * sizeof oldest);
    excerpt->size -= oldest.count;
    sieve_set_dropping(&excerpt->for_history, !excerpt->is_storing, round);
    sieve_run(&excerpt->for_history, buffer_bytes(&oldest), round);
    excerpt->is_storing &= excerpt->parts.count > 0;
    return true;
}

void excerpt_mark(const struct perf_event_info *event, enum extent_mark_kind kind, uint64_t time,
                  byte_buffer *out)
{
    const struct perf_sample_id id = {
        .pid = -1, .tid = -1, .time = time, .event_id = event->ids.items[0]};
    extent_mark_append(&event->attr, &id, &(struct extent_mark){.kind = kind}, out);
}
