#include "symbolize/evidence/trace/stacks/forecasts.h"

enum {
    BATCH_SIZE = 8192
};

void forecaster_free(struct forecaster *forecaster)
{
    task_cancel(&forecaster->judging);
    free(forecaster->filling.first);
    free(forecaster->judged.first);
    arena_free(&forecaster->arena);
}

struct forecast *forecaster_add_site(struct forecaster *forecaster, uint32_t thread, uint64_t hash,
                                     uint32_t last_target)
{
    struct predictor **predictor = &forecaster->predictors[thread % PREDICTOR_COUNT];
    *predictor = *predictor ?: arena_allocate(&forecaster->arena, sizeof **predictor);
    const struct forecast forecast = {hash, *predictor, last_target};
    return arena_copy(&forecaster->arena, &forecast, sizeof forecast);
}

struct verdict *forecaster_add_target(struct forecaster *forecaster, struct forecast *forecast,
                                      uint32_t target)
{
    const struct verdict verdict = {.forecast = forecast, .target = target};
    return arena_copy(&forecaster->arena, &verdict, sizeof verdict);
}

static void judge_batch(void *context)
{
    const struct branch_batch batch = *(const struct branch_batch *)context;
    const bool is_counted = !batch.is_uncounted;
    for (const struct noted_branch *branch = batch.first; branch != batch.end; branch++) {
        struct verdict *verdict = branch->verdict;
        struct forecast *forecast = verdict->forecast;
        const struct branch_run run = {forecast->hash, forecast->last_target, verdict->target};
        forecast->last_target = run.target;
        verdict->changes += is_counted & (run.last_target != run.target);
        if (predictor_misses(forecast->predictor, &branch->history, run))
            verdict->history_misses += is_counted;
    }
}

void forecaster_flush(struct forecaster *forecaster)
{
    task_finish(&forecaster->judging);
    struct noted_branch *room = forecaster->judged.first ?: xcalloc(BATCH_SIZE, sizeof *room);
    forecaster->judged = forecaster->filling;
    forecaster->filling.first = forecaster->filling.end = room;
    forecaster->limit = room + BATCH_SIZE;
    task_start(forecaster->threads, &forecaster->judging, judge_batch, &forecaster->judged);
}

void forecaster_set_counting(struct forecaster *forecaster, bool is_counting)
{
    if (forecaster->filling.is_uncounted == !is_counting)
        return;
    if (forecaster->filling.end != forecaster->filling.first)
        forecaster_flush(forecaster);
    forecaster->filling.is_uncounted = !is_counting;
}

void forecaster_finish(struct forecaster *forecaster)
{
    task_finish(&forecaster->judging);
    judge_batch(&forecaster->filling);
    forecaster->filling.end = forecaster->filling.first;
}
