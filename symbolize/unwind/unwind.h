/* From one sample to the locations of its stack. */
#pragma once

#include "symbolize/unwind/request.h"
#include "symbolize/unwind/sighting.h"

/*
 * Replaces the contents of `stack` with at least one location, leaf first. If the thread's root
 * was not reached, the last is TRUNCATED_LOCATION.
 */
void unwind_sample(const struct unwind_request *request, u32_vec *stack);

/* The same, and replaces the contents of `sighted`, which may be NULL. */
void unwind_and_sight(const struct unwind_request *request, u32_vec *stack,
                      struct sighted_stack *sighted);
