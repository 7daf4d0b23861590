/* The builder's inner loop: it counts a run of one thread's paths, each in its context. */
#pragma once

#include "symbolize/evidence/trace/stacks/call_stack.h"
#include "symbolize/evidence/trace/stacks/timeline.h"
#include "symbolize/evidence/trace/steps.h"

/* The time up to the next mark, and the instructions up to there that share it. */
struct time_to_share {
    uint64_t time_ns;
    uint64_t instructions;
};

/* What a run does besides counting. Either may be NULL. */
struct run_extras {
    struct time_to_share *time; /* to be weighed instead of instructions */
    struct timeline *timeline;
};

/*
 * Takes the first step, and the others up to a mark or a STEP_RESUME, and returns where it stopped.
 * If the first is a STEP_RESUME, the stack must already be where that leads.
 */
const union step *run_take_paths(struct call_stack *stack, struct run_extras extras,
                                 const union step *step, const union step *end);
