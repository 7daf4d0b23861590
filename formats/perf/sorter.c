#include "formats/perf/sorter.h"

enum {
    BLOCK_COUNT = 3 /* the one going out, one that is full, and one that is being filled */
};

/* While its task runs, that has the rounds and the reader to itself. */
struct filling {
    struct pool_task task;
    struct perf_rounds *rounds;
    perf_block *block;
    bool may_go_on;
};

struct perf_sorter {
    struct perf_rounds *rounds;
    struct thread_pool *threads;
    perf_block blocks[BLOCK_COUNT];
    size_t current;
    size_t delivered; /* of the current block */
    bool has_next;    /* the block after it is full */
    bool is_filling;
    struct filling filling;
};

struct perf_sorter *perf_sorter_create(struct perf_reader *reader, const struct perf_file *file,
                                       struct thread_pool *threads, struct notices *notices)
{
    struct perf_sorter *sorter = xmalloc(sizeof *sorter);
    *sorter = (struct perf_sorter){.rounds = perf_rounds_create(reader, file, notices),
                                   .threads = threads};
    return sorter;
}

void perf_sorter_destroy(struct perf_sorter *sorter)
{
    if (!sorter)
        return;
    task_cancel(&sorter->filling.task);
    for (size_t i = 0; i < BLOCK_COUNT; i++)
        vec_free(&sorter->blocks[i]);
    perf_rounds_destroy(sorter->rounds);
    free(sorter);
}

static void fill(void *context)
{
    struct filling *filling = context;
    /* It grows in a copy, which shares no cache line with what the other thread writes. */
    perf_block block = *filling->block;
    filling->may_go_on = perf_rounds_fill_early(filling->rounds, &block);
    *filling->block = block;
}

static void start_filling(struct perf_sorter *sorter)
{
    struct filling *filling = &sorter->filling;
    filling->rounds = sorter->rounds;
    filling->block = &sorter->blocks[(sorter->current + 1 + sorter->has_next) % BLOCK_COUNT];
    sorter->is_filling = true;
    task_start(sorter->threads, &filling->task, fill, filling);
}

void perf_sorter_read_ahead(struct perf_sorter *sorter)
{
    if (sorter->has_next || !sorter->is_filling)
        return;
    task_finish(&sorter->filling.task);
    sorter->is_filling = false;
    sorter->has_next = true;
    if (sorter->filling.may_go_on)
        start_filling(sorter);
}

struct perf_coming perf_sorter_peek(const struct perf_sorter *sorter)
{
    const perf_block *block = &sorter->blocks[sorter->current];
    const size_t count = block->count - sorter->delivered;
    return (struct perf_coming){count ? block->items + sorter->delivered : NULL, count};
}

const struct perf_timed_record *perf_sorter_next(struct perf_sorter *sorter)
{
    while (sorter->delivered == sorter->blocks[sorter->current].count) {
        perf_sorter_read_ahead(sorter);
        sorter->delivered = 0;
        if (sorter->has_next) {
            sorter->current = (sorter->current + 1) % BLOCK_COUNT;
            sorter->has_next = false;
            continue;
        }
        perf_block *block = &sorter->blocks[sorter->current];
        const struct perf_timed_record *untimed = perf_rounds_fill(sorter->rounds, block);
        if (block->count == 0)
            return untimed;
        if (sorter->threads)
            start_filling(sorter);
    }
    return &sorter->blocks[sorter->current].items[sorter->delivered++];
}
