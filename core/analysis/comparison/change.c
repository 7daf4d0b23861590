#include "core/analysis/comparison/change.h"

#include <math.h>

/* Standard deviations. A table has many rows, and at two, one in twenty would mislead. */
#define SAMPLING_DEVIATIONS 3.0

struct side_sums {
    uint64_t mean;
    double squares; /* of the runs' distances from the mean */
    double quantum; /* what one sample would weigh, were the mean a single run */
};

static uint64_t scaled(uint64_t weight, double scale)
{
    return scale == 1 ? weight : (uint64_t)MIN_OF(round((double)weight * scale), 0x1p63);
}

static struct side_sums sum_side(const struct measure *measure, const uint64_t *weights,
                                 enum side side)
{
    const size_t first = first_run(measure->runs, side), count = runs_on(measure->runs, side);
    unsigned __int128 sum = count / 2;
    for (size_t run = first; run < first + count; run++)
        sum += scaled(weights[run], measure->scales[run]);
    struct side_sums sums = {.mean = (uint64_t)(sum / MAX_OF(count, 1))};
    for (size_t run = first; run < first + count; run++) {
        const double distance =
            (double)scaled(weights[run], measure->scales[run]) - (double)sums.mean;
        sums.squares += distance * distance;
        sums.quantum += measure->quanta[run] * measure->scales[run] / (double)(count * count);
    }
    return sums;
}

/* The samples that fall on one thing are about Poisson, so their variance is their number. */
static double sampling_margin(struct side_sums old, struct side_sums new)
{
    /* The square of the deviation, at the best estimate of both were nothing changed. */
    return SAMPLING_DEVIATIONS *
           sqrt((double)old.mean * new.quantum + (double)new.mean *old.quantum);
}

/* Student's t that chance exceeds, up or down, once in a hundred times. */
static double critical_t(size_t freedom)
{
    static const double few[] = {63.66, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.250};
    const double n = (double)freedom;
    return freedom <= ARRAY_COUNT(few) ? few[freedom - 1] : 2.576 + 4.92 / n + 10.1 / (n * n);
}

static double spread_margin(struct run_counts runs, double squares)
{
    if (runs.all <= SIDE_COUNT)
        return 0;
    const size_t freedom = runs.all - SIDE_COUNT;
    return critical_t(freedom) *
           sqrt(squares / (double)freedom *
                (1 / (double)runs_on(runs, SIDE_OLD) + 1 / (double)runs_on(runs, SIDE_NEW)));
}

struct change change_of(const struct measure *measure, const uint64_t *weights)
{
    const struct side_sums old = sum_side(measure, weights, SIDE_OLD);
    const struct side_sums new = sum_side(measure, weights, SIDE_NEW);
    /* The spread includes sampling, but a few runs may agree by chance. */
    return (struct change){
        old.mean, new.mean,
        fmax(sampling_margin(old, new), spread_margin(measure->runs, old.squares + new.squares))};
}

int compare_changes(struct change a, struct change b)
{
    return COMPARE(change_is_real(b), change_is_real(a)) ?: COMPARE(fabs(change_amount(b)), fabs(change_amount(a))) ?: COMPARE(b.new, a.new);
}
