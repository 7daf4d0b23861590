/* The views of `tracer diff`. Each prints to stdout, and borrows all that it is given. */
#pragma once

#include "cli/analysis.h"
#include "core/analysis/comparison/digest.h"

struct comparison_view {
    const struct analysis *runs; /* as many as the comparison has */
    const struct comparison *comparison;
    enum dispatch_evidence evidence;
    bool is_scaled;
    bool shows_functions;
    size_t row_limit;
    size_t width;
};

void print_comparison(const struct comparison_view *view);

void print_comparison_json(const struct comparison_view *view, const regressions *failures);
