#include "formats/perf/merge.h"

struct lane {
    struct perf_reader *part_reader; /* NULL for the file itself */
    struct perf_sorter *sorter;
    const struct perf_timed_record *next; /* NULL at its end */
    size_t number;
    uint64_t file_offset; /* the highest so far */
};

struct perf_merge {
    VEC(struct lane) lanes; /* a heap, whose first has the earliest record */
    bool has_started;
    uint64_t bytes_read;
};

struct perf_merge *perf_merge_create(struct perf_reader *reader, const struct perf_file *file,
                                     struct thread_pool *threads, struct notices *notices)
{
    struct perf_merge *merge = xcalloc(1, sizeof *merge);
    vec_push(&merge->lanes,
             (struct lane){.sorter = perf_sorter_create(
                               reader, file, file->parts.count ? NULL : threads, notices)});
    vec_foreach (part, &file->parts) {
        struct perf_reader *part_reader = perf_reader_create_for_part(reader, part);
        vec_push(&merge->lanes,
                 (struct lane){.part_reader = part_reader,
                               .sorter = perf_sorter_create(part_reader, file, NULL, notices),
                               .number = merge->lanes.count});
    }
    return merge;
}

void perf_merge_destroy(struct perf_merge *merge)
{
    if (!merge)
        return;
    vec_foreach (lane, &merge->lanes) {
        perf_sorter_destroy(lane->sorter);
        perf_reader_destroy(lane->part_reader);
    }
    vec_free(&merge->lanes);
    free(merge);
}

static bool goes_before(const struct lane *a, const struct lane *b)
{
    if (!a->next || !b->next)
        return a->next != NULL;
    return (COMPARE(perf_sort_time(a->next), perf_sort_time(b->next))
                ?: COMPARE(a->number, b->number)) < 0;
}

/* Takes a lane's next record, and lets the lane sink to its place. */
static void advance(struct perf_merge *merge, size_t at)
{
    struct lane *lanes = merge->lanes.items;
    const struct perf_timed_record *next = lanes[at].next = perf_sorter_next(lanes[at].sorter);
    if (next && next->record.file_offset > lanes[at].file_offset) {
        merge->bytes_read += next->record.file_offset - lanes[at].file_offset;
        lanes[at].file_offset = next->record.file_offset;
    }
    for (size_t child; (child = 2 * at + 1) < merge->lanes.count; at = child) {
        child += child + 1 < merge->lanes.count && goes_before(&lanes[child + 1], &lanes[child]);
        if (!goes_before(&lanes[child], &lanes[at]))
            return;
        const struct lane later = lanes[at];
        lanes[at] = lanes[child];
        lanes[child] = later;
    }
}

const struct perf_timed_record *perf_merge_next(struct perf_merge *merge)
{
    for (size_t at = merge->has_started ? 1 : merge->lanes.count; at > 0; at--)
        advance(merge, at - 1);
    merge->has_started = true;
    return merge->lanes.items[0].next;
}

struct perf_coming perf_merge_peek(const struct perf_merge *merge)
{
    return merge->lanes.count == 1 ? perf_sorter_peek(merge->lanes.items[0].sorter)
                                   : (struct perf_coming){0};
}

void perf_merge_read_ahead(struct perf_merge *merge)
{
    perf_sorter_read_ahead(merge->lanes.items[0].sorter);
}

uint64_t perf_merge_bytes_read(const struct perf_merge *merge)
{
    return merge->bytes_read;
}
