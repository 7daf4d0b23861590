/* The builder's inner loop: it counts a run of one thread's paths, each in its context. */
#pragma once

#include "symbolize/evidence/trace/stacks/builder.h"

/*
 * Takes the first step, and the others up to a mark or a STEP_RESUME, and returns where it stopped.
 * If the first is a STEP_RESUME, the stack must already be where that leads.
 */
const union step *run_take_paths(struct builder *builder, struct call_stack *stack,
                                 const union step *step, const union step *end);
