/*
 * Where to probe for the returns of an x86 function. The kernel has to step a return, but emulates
 * a jump. So if the last jump before a return decides that it will come, and only a few
 * instructions that can neither fault nor wait lie between them, that jump takes the probe instead.
 *
 * Each return is still seen exactly once. A conditional jump is also hit when it goes the other
 * way, so it is used only where that cannot make any call dearer.
 */
#pragma once

#include "sampler/plan/body.h"

struct return_point {
    const struct step *step;
    uint8_t condition;   /* under which the function returns */
    uint8_t frame_base;  /* the stack or frame pointer, */
    uint32_t frame_size; /* and how far above it the CFA is */
};

typedef VEC(struct return_point) return_points;

/*
 * Fills an empty list, or returns false if the returns must take their own probes. `side_entries`
 * has the link addresses at which other code jumps into the body, which must be sound.
 */
bool body_return_points(const struct body *body, const u64_vec *side_entries,
                        return_points *points);
