/* The predictor of indirect branches, on sequences whose answers are known. */
#include "core/base/hash.h"
#include "symbolize/evidence/trace/stacks/forecasts.h"

#include <criterion/criterion.h>

enum {
    RUNS = 40000,
    /* Places in a made-up loop; the targets are numbered from zero. */
    LOOP_HEAD = 1000,
    AFTER_CALL,
    THEN_PART,
    ELSE_PART,
    INNER_LOOP,
};

struct machine_model {
    struct predictor predictor;
    struct branch_history history;
    uint32_t last_targets[2];
    unsigned misses[2];
};

static uint16_t key_of(uint32_t place)
{
    return (uint16_t)hash_u64(place + 1);
}

static void branch_to(struct machine_model *model, uint32_t place)
{
    const struct footprint footprint = footprint_with(NO_FOOTPRINT, key_of(place));
    history_add(&model->history, &footprint);
}

/* One round of a loop: the indirect call, its return, and the branch back. */
static void call(struct machine_model *model, unsigned site, uint32_t target)
{
    model->misses[site] += predictor_misses(
        &model->predictor, &model->history,
        (struct branch_run){hash_u64(site + 1), model->last_targets[site], target});
    model->last_targets[site] = target;
    branch_to(model, target);
    branch_to(model, AFTER_CALL);
    branch_to(model, LOOP_HEAD);
}

static uint32_t random_below(uint32_t limit, uint64_t index)
{
    uint64_t mixed = index + 1;
    for (int round = 0; round < 4; round++)
        mixed = hash_u64(mixed ^ mixed >> 29);
    return (uint32_t)(mixed >> 32) % limit;
}

static double miss_rate(const struct machine_model *model, unsigned site)
{
    return (double)model->misses[site] / RUNS;
}

Test(predictor, never_misses_a_constant_target)
{
    struct machine_model model = {0};
    for (unsigned run = 0; run < RUNS; run++) {
        branch_to(&model, THEN_PART + random_below(2, run));
        call(&model, 0, 0);
    }
    cr_assert_eq(model.misses[0], 0);
}

/* A cycle of three targets in a random order, so that the last few do not tell the next. */
Test(predictor, learns_cycles_in_a_few_rounds)
{
    static const unsigned periods[] = {5, 8, 20, 100, 500};
    for (size_t i = 0; i < sizeof periods / sizeof *periods; i++) {
        struct machine_model model = {0};
        for (unsigned run = 0; run < RUNS; run++)
            call(&model, 0, random_below(3, run % periods[i]));
        cr_expect_geq(model.misses[0], 2, "period %u", periods[i]);
        cr_expect_leq(model.misses[0], 2 * periods[i], "period %u: %u", periods[i],
                      model.misses[0]);
    }
}

Test(predictor, learns_targets_that_take_turns)
{
    for (uint32_t count = 2; count <= 64; count *= 2) {
        struct machine_model model = {0};
        for (unsigned run = 0; run < RUNS; run++)
            call(&model, 0, run % count);
        cr_expect(model.misses[0] >= count - 1 && model.misses[0] <= 3 * count, "%u targets: %u",
                  count, model.misses[0]);
    }
}

Test(predictor, cannot_learn_a_cycle_that_outgrows_its_tables)
{
    struct machine_model model = {0};
    for (unsigned run = 0; run < RUNS; run++)
        call(&model, 0, random_below(3, run % (RUNS / 2)));
    cr_assert_gt(miss_rate(&model, 0), 0.6);
}

Test(predictor, does_no_better_than_chance_on_random_targets)
{
    for (uint32_t count = 2; count <= 16; count *= 2) {
        struct machine_model model = {0};
        for (unsigned run = 0; run < RUNS; run++)
            call(&model, 0, random_below(count, run));
        cr_expect_float_eq(miss_rate(&model, 0), 1 - 1.0 / count, 0.015, "%u targets: %f", count,
                           miss_rate(&model, 0));
    }
}

/* Expecting the last target again would miss twice for each. */
Test(predictor, misses_a_rare_target_about_once)
{
    struct machine_model model = {0};
    for (unsigned run = 0; run < RUNS; run++)
        call(&model, 0, random_below(20, run) == 0);
    cr_assert(miss_rate(&model, 0) > 0.045 && miss_rate(&model, 0) < 0.07, "%f",
              miss_rate(&model, 0));
}

static double miss_rate_after_condition(unsigned branches_between)
{
    struct machine_model model = {0};
    for (unsigned run = 0; run < RUNS; run++) {
        const uint32_t outcome = random_below(2, run);
        branch_to(&model, THEN_PART + outcome);
        for (unsigned i = 0; i < branches_between; i++)
            branch_to(&model, INNER_LOOP);
        call(&model, 0, outcome);
    }
    return miss_rate(&model, 0);
}

Test(predictor, follows_a_condition_that_is_within_its_history)
{
    static const unsigned distances[] = {0, 10, 35, 110};
    for (size_t i = 0; i < sizeof distances / sizeof *distances; i++)
        cr_expect_lt(miss_rate_after_condition(distances[i]), 0.005, "%u branches back",
                     distances[i]);
    cr_expect_float_eq(miss_rate_after_condition(128), 0.5, 0.015);
}

Test(predictor, a_random_site_does_not_spoil_one_that_repeats_its_choice)
{
    struct machine_model model = {0};
    for (unsigned run = 0; run < RUNS; run++) {
        call(&model, 0, random_below(4, run));
        call(&model, 1, 4 + random_below(4, run));
    }
    cr_expect_float_eq(miss_rate(&model, 0), 0.75, 0.015);
    cr_expect_lt(miss_rate(&model, 1), 0.005);
}

Test(predictor, history_is_the_same_however_the_branches_are_grouped)
{
    struct machine_model singly = {0};
    struct branch_history grouped = {0};
    for (uint32_t path = 0; path < 200; path++) {
        struct footprint footprint = NO_FOOTPRINT;
        for (uint32_t i = 0; i < path % (MAX_FOOTPRINT_BRANCHES + 1); i++) {
            footprint = footprint_with(footprint, key_of(100 * path + i));
            branch_to(&singly, 100 * path + i);
        }
        history_add(&grouped, &footprint);
        cr_assert(grouped.recent == singly.history.recent &&
                  grouped.nearer == singly.history.nearer &&
                  grouped.farther == singly.history.farther);
    }
    cr_assert(grouped.recent && grouped.farther);
}

/* The runs fill several batches, and a stretch of them, across a batch's end, is not counted. */
static void check_forecaster(unsigned jobs)
{
    enum {
        TARGETS = 3
    };
    struct forecaster forecaster = {.threads = thread_pool_create(jobs)};
    struct forecast *forecast = forecaster_add_site(&forecaster, 0, hash_u64(1), 0);
    struct verdict *verdicts[TARGETS];
    for (uint32_t target = 0; target < TARGETS; target++)
        verdicts[target] = forecaster_add_target(&forecaster, forecast, target);
    struct machine_model model = {0};
    uint64_t changes[TARGETS] = {0};
    uint64_t misses[TARGETS] = {0};
    for (unsigned run = 0; run < RUNS; run++) {
        const uint32_t target = random_below(TARGETS, run % 5000);
        const bool is_counted = run < RUNS / 4 || run > RUNS / 2;
        forecaster_set_counting(&forecaster, is_counted);
        forecaster_note(&forecaster, verdicts[target], &model.history);
        changes[target] += is_counted && target != model.last_targets[0];
        model.misses[0] = 0;
        call(&model, 0, target);
        misses[target] += is_counted && model.misses[0];
    }
    forecaster_finish(&forecaster);
    for (uint32_t target = 0; target < TARGETS; target++) {
        cr_assert(misses[target] > 0 && misses[target] != changes[target]);
        cr_assert_eq(verdicts[target]->changes, changes[target]);
        cr_assert_eq(verdicts[target]->history_misses, misses[target]);
    }
    forecaster_free(&forecaster);
    thread_pool_destroy(forecaster.threads);
}

Test(predictor, batches_give_the_verdicts_of_asking_at_once)
{
    check_forecaster(1);
    check_forecaster(3);
}
