/*
 * Finds the same things, such as functions, in any number of runs. The runs of each side are joined
 * one by one, and then the two sides. The alignment owns its table.
 */
#pragma once

#include "core/analysis/comparison/change.h"
#include "core/analysis/comparison/pairing.h"

/* A thing as one run has it. */
struct run_item {
    uint32_t run;
    uint32_t id;
    uint32_t row; /* for the alignment's own use */
};

typedef VEC(struct run_item) run_items;

/* May reorder the lists, to which the result refers. Two lists of one side are of one build. */
typedef item_pairs item_pairer(const void *context, run_items lists[2], bool is_one_side);

/* A row for each thing, with its id in each run. */
struct alignment {
    struct run_counts runs;
    size_t row_count;
    u32_vec ids; /* NO_ID where a run lacks it */
};

/* The ids of a run are those below its count. */
struct alignment align_items(struct run_counts runs, const size_t *counts, item_pairer *pair,
                             const void *context);
void alignment_free(struct alignment *alignment);

static inline uint32_t aligned_id(const struct alignment *alignment, size_t row, size_t run)
{
    return alignment->ids.items[row * alignment->runs.all + run];
}
