/* The call tree upside down: each function with its own cost, and beneath it those that called it.
 */
#pragma once

#include "core/analysis/call_tree.h"

struct inverted_limits {
    uint32_t depth; /* of the deepest rows */
    size_t rows;    /* the lightest go if there are far more */
};

/*
 * Rows in the order of call_tree_build(), without `self`. `cutoff` becomes the greatest weight that
 * was left out, or zero. The caller frees the rows.
 */
cost_rows inverted_tree_build(const struct profile *profile, uint32_t event,
                              struct inverted_limits limits, uint64_t *cutoff);
