/*
 * Sums over a profile, for one event: call trees and flat tables. Frames are put into groups, such
 * as all frames of one function, and a group goes by the id of its first frame.
 * The caller owns the results, and frees them with vec_free().
 */
#pragma once

#include "core/profile/profile.h"

enum frame_grouping {
    GROUP_BY_FUNCTION,
    GROUP_BY_NAME, /* also joins functions of one name from different modules or files */
    GROUP_BY_LINE,
};

/* The profile's stacks again, with groups in place of frames. */
struct grouped_stacks {
    struct stack_table table;
    uint32_t *of_stack; /* by the profile's stack id */
};

void grouped_stacks_init(struct grouped_stacks *grouped, const struct profile *profile,
                         enum frame_grouping grouping);
void grouped_stacks_free(struct grouped_stacks *grouped);

/* By name and place, so that the order of a tie never depends on how ids were given out. */
int profile_compare_frames(const struct profile *profile, uint32_t left, uint32_t right);

/* A trace's calls of each stack's last function. The caller frees the list. */
uint64_t *profile_calls_by_stack(const struct profile *profile, uint32_t event);

struct cost_row {
    uint32_t frame; /* stands for its group */
    uint32_t depth; /* in a tree; roots are at zero */
    uint64_t self;
    uint64_t total;
    uint64_t calls;  /* from a branch trace; among callers, those of the root */
    bool is_inlined; /* wherever it had a cost */
};

typedef VEC(struct cost_row) cost_rows;

/* Each node before its callees, and the heaviest of those first. */
cost_rows call_tree_build(const struct profile *profile, uint32_t event,
                          enum frame_grouping grouping);

/*
 * The inverted tree: its roots are the functions marked in `callees`, and below each come the lines
 * that called it. Direct recursion is skipped. Only the roots have a `self`.
 */
cost_rows call_tree_callers(const struct profile *profile, uint32_t event, const bool *callees);

/* One row for each group, by self cost. Recursion counts once in a total. */
cost_rows cost_table_build(const struct profile *profile, uint32_t event,
                           enum frame_grouping grouping);

/*
 * Cuts a tree down to a few rows of its hottest path: from the heaviest root through the heaviest
 * callees, while those still explain a fair share of `total`. Of a long path it keeps the rows at
 * which most cost leaves it. Their depths tell where frames are left out.
 */
void call_tree_keep_hottest_path(cost_rows *tree, uint64_t total);
