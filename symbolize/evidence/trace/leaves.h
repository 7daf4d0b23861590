/*
 * The frames in which each path's instructions are, as coarsely as a query allows: instructions
 * with equal inlined frames are one leaf. The leaves own their lists.
 */
#pragma once

#include "symbolize/evidence/trace/places.h"

struct leaf {
    uint32_t chain;
    uint32_t instruction_count;
};

struct leaves {
    /* By frame, the first that is equal to it: as a caller, and as the end of a stack. */
    uint32_t *first_of_line;
    uint32_t *first_of_innermost;
    struct stack_table chains; /* of frames, outermost first */
    u32_vec path_starts;       /* by the tallies' path, in the next; with one more, for the end */
    VEC(struct leaf) all;
};

/* The frames that are marked in `is_kept_apart`, which may be NULL, equal no other. */
void leaves_init(struct leaves *leaves, const struct trace_places *places,
                 const struct draft *draft, const bool *is_kept_apart);
void leaves_free(struct leaves *leaves);

/* Pushes the frames of a location but the innermost. */
static inline uint32_t leaves_push_callers(const struct leaves *leaves, struct stack_table *table,
                                           uint32_t stack, struct frame_range frames)
{
    for (uint32_t frame = frames.first; frame + 1 < frames.first + frames.count; frame++)
        stack = stack_table_push(table, stack, leaves->first_of_line[frame]);
    return stack;
}
