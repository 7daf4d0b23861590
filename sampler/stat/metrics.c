#include "sampler/stat/metrics.h"

#include "sampler/events/names.h"

#include <math.h>

struct spread spread_of(const u64_vec *values)
{
    if (values->count == 0)
        return (struct spread){0};
    struct spread spread = {.min = UINT64_MAX};
    vec_foreach (value, values) {
        spread.mean += (double)*value;
        spread.min = MIN_OF(spread.min, *value);
        spread.max = MAX_OF(spread.max, *value);
    }
    spread.mean /= (double)values->count;
    double squares = 0;
    vec_foreach (value, values)
        squares += pow((double)*value - spread.mean, 2);
    spread.deviation = values->count > 1 ? sqrt(squares / (double)(values->count - 1)) : 0;
    return spread;
}

static const struct ratio {
    const char *event;
    const char *per;
    struct metric metric;
} ratios[] = {
    {"cycles", "task-clock", {"ghz", "GHz", METRIC_RATIO, 0}},
    {"instructions", "cycles", {"ipc", "instructions per cycle", METRIC_RATIO, 0}},
    {"branch-misses", "branches", {"branch_miss_rate", "of branches", METRIC_SHARE, 0}},
    {"cache-misses", "cache-references", {"cache_miss_rate", "of references", METRIC_SHARE, 0}},
    {"stalled-cycles-frontend", "cycles", {"frontend_stall_rate", "of cycles", METRIC_SHARE, 0}},
    {"stalled-cycles-backend", "cycles", {"backend_stall_rate", "of cycles", METRIC_SHARE, 0}},
    {"L1-dcache-load-misses", "L1-dcache-loads", {"l1d_miss_rate", "of loads", METRIC_SHARE, 0}},
    {"L1-icache-load-misses", "L1-icache-loads", {"l1i_miss_rate", "of loads", METRIC_SHARE, 0}},
    {"LLC-load-misses", "LLC-loads", {"llc_miss_rate", "of loads", METRIC_SHARE, 0}},
    {"dTLB-load-misses", "dTLB-loads", {"dtlb_miss_rate", "of loads", METRIC_SHARE, 0}},
    {"iTLB-load-misses", "iTLB-loads", {"itlb_miss_rate", "of loads", METRIC_SHARE, 0}},
};

static bool counts_generic(const struct count_row *row, const char *name)
{
    if (text_equal(name, "task-clock"))
        return count_is_clock(row);
    struct perf_event_attr attr = {0};
    return generic_event_encode(name, &attr) && attr.type == row->attr.type &&
           attr.config == (row->attr.config & PERF_HW_EVENT_MASK);
}

/* Clocks run in every mode, whatever they are told to exclude. */
static bool cover_the_same(const struct count_row *a, const struct count_row *b)
{
    return a->only_on == b->only_on &&
           (count_is_clock(b) || (a->attr.exclude_user == b->attr.exclude_user &&
                                  a->attr.exclude_kernel == b->attr.exclude_kernel));
}

/* Divides by a member of the row's own group if there is one, as that ran at the same times. */
static bool divide(const struct count_table *table, const struct count_row *row, const char *per,
                   double *quotient)
{
    const struct count_row *found = NULL;
    vec_foreach (other, &table->rows)
        if (other->state == COUNT_OK && counts_generic(other, per) && cover_the_same(row, other) &&
            (!found || (other->group == row->group && found->group != row->group)))
            found = other;
    const double divisor = found ? spread_of(&found->values).mean : 0;
    if (divisor <= 0)
        return false;
    *quotient = spread_of(&row->values).mean / divisor;
    return true;
}

bool metric_of(const struct count_table *table, const struct count_row *row, struct metric *metric)
{
    const double elapsed_ns = spread_of(&table->elapsed_ns).mean;
    if (row->state != COUNT_OK || elapsed_ns <= 0)
        return false;
    if (count_is_clock(row)) {
        *metric = (struct metric){"cpus_used", "CPUs used", METRIC_RATIO,
                                  spread_of(&row->values).mean / elapsed_ns};
        return true;
    }
    for (size_t i = 0; i < ARRAY_COUNT(ratios); i++) {
        *metric = ratios[i].metric;
        if (counts_generic(row, ratios[i].event) &&
            divide(table, row, ratios[i].per, &metric->value))
            return true;
    }
    *metric = (struct metric){"per_cpu_second", "per CPU second", METRIC_RATE, 0};
    if (row->unit || !divide(table, row, "task-clock", &metric->value))
        return false;
    metric->value *= (double)NS_PER_SECOND;
    return true;
}
