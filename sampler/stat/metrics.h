/* Figures that follow from counts: their spread over runs, and ratios such as IPC. */
#pragma once

#include "sampler/stat/counts.h"

struct spread {
    double mean;
    double deviation; /* the sample standard deviation; zero for one value */
    uint64_t min;
    uint64_t max;
};

/* All zero if there are no values. */
struct spread spread_of(const u64_vec *values);

enum metric_kind {
    METRIC_RATIO,
    METRIC_SHARE, /* from 0 to 1 */
    METRIC_RATE,  /* a second */
};

struct metric {
    const char *key;   /* for programs */
    const char *label; /* for people */
    enum metric_kind kind;
    double value;
};

/* The ratio that says most about a row. False if what it takes was not counted. */
bool metric_of(const struct count_table *table, const struct count_row *row, struct metric *metric);
