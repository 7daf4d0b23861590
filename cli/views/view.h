/* The views of `tracer report`. Each prints to stdout, and borrows all that it is given. */
#pragma once

#include "cli/analysis.h"
#include "core/call_tree.h"

enum view_kind {
    VIEW_FUNCTIONS,
    VIEW_LINES,
    VIEW_TREE,
    VIEW_CALLERS,
};

struct view {
    enum view_kind kind;
    const struct analysis *analysis;
    const struct profile *profile;
    struct profile_totals totals;
    cost_rows rows;     /* a table or a tree, as `kind` says */
    size_t row_limit;   /* for tables */
    double min_percent; /* for trees */
    size_t width;       /* of the terminal, in columns */
};

/* What ran, how it was sampled, and what is missing. */
void print_summary(const struct view *view);

void print_cost_table(const struct view *view);
void print_hottest_path(const struct view *view);
void print_call_tree(const struct view *view);

void print_json(const struct view *view);
