/*
 * The cost of each context by the frames in which it was spent, as coarsely as a query allows:
 * instructions with equal inlined frames are one leaf. The leaves own their lists.
 */
#pragma once

#include "symbolize/evidence/trace/places.h"

struct leaf_cost {
    uint64_t weight;
    uint32_t chain;
} __attribute__((packed));

struct leaves {
    const struct trace_places *places;
    const struct draft *draft;
    const bool *is_kept_apart; /* by frame: those that equal no other; or NULL */
    uint32_t *first_of_line;   /* by frame, the first that is equal to it as a caller */

    /* These come from leaves_weigh(). */
    uint32_t *first_of_innermost; /* the same as the end of a stack */
    struct stack_table chains;    /* of frames, outermost first */
    u32_vec context_starts;       /* in the next; with one more, for the end */
    VEC(struct leaf_cost) costs;
};

void leaves_init(struct leaves *leaves, const struct trace_places *places,
                 const struct draft *draft, const bool *is_kept_apart);
void leaves_free(struct leaves *leaves);

/* A task, whose context is a `struct leaves`. Of the profile, it only reads the frames. */
void leaves_weigh(void *context);

/* Pushes the frames of a location but the innermost. */
static inline uint32_t leaves_push_callers(const struct leaves *leaves, struct stack_table *table,
                                           uint32_t stack, struct frame_range frames)
{
    for (uint32_t frame = frames.first; frame + 1 < frames.first + frames.count; frame++)
        stack = stack_table_push(table, stack, leaves->first_of_line[frame]);
    return stack;
}
