/*
 * Puts indirect branches to the two models of a CPU. Nothing waits for the answers, so branches are
 * only noted down, and a batch of them is judged while the next fills: on another thread if one is
 * free, but always in order. The forecaster owns all that it makes, and must not move. Zero is
 * empty.
 */
#pragma once

#include "core/base/arena.h"
#include "core/base/thread_pool.h"
#include "symbolize/evidence/trace/stacks/predictor.h"

enum {
    /* Each thread has a predictor, as if it had a core to itself; further threads share them. */
    PREDICTOR_COUNT = 64
};

/* What the models know of one site's branches of one kind. */
struct forecast {
    uint64_t hash;
    struct predictor *predictor;
    uint32_t last_target;
};

/* How they did on some branches from a site to one target. To be read after forecaster_finish(). */
struct verdict {
    struct forecast *forecast;
    uint32_t target;
    uint64_t changes; /* times that the site's previous target was another */
    uint64_t history_misses;
};

struct noted_branch {
    struct verdict *verdict;
    struct branch_history history;
};

struct branch_batch {
    struct noted_branch *first;
    struct noted_branch *end;
    bool is_uncounted; /* the models only learn from it */
};

struct forecaster {
    struct thread_pool *threads; /* borrowed; or NULL */
    struct branch_batch filling;
    const struct noted_branch *limit; /* of that */
    struct branch_batch judged;
    struct pool_task judging;
    struct arena arena;
    struct predictor *predictors[PREDICTOR_COUNT];
};

void forecaster_free(struct forecaster *forecaster);

struct forecast *forecaster_add_site(struct forecaster *forecaster, uint32_t thread, uint64_t hash,
                                     uint32_t last_target);
struct verdict *forecaster_add_target(struct forecaster *forecaster, struct forecast *forecast,
                                      uint32_t target);

/* Hands on the batch that is filling, and begins another. */
void forecaster_flush(struct forecaster *forecaster);

/* Whether the branches from now on add to their verdicts. At first they do. */
void forecaster_set_counting(struct forecaster *forecaster, bool is_counting);

void forecaster_finish(struct forecaster *forecaster);

static ALWAYS_INLINE void forecaster_note(struct forecaster *forecaster, struct verdict *verdict,
                                          const struct branch_history *history)
{
    if (RARELY(forecaster->filling.end == forecaster->limit))
        forecaster_flush(forecaster);
    struct noted_branch *noted = forecaster->filling.end++;
    noted->verdict = verdict;
    noted->history = *history;
}
