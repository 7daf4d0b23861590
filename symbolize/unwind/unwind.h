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

/* The native frames of one sample at a time, walked before its turn and on any thread. */
struct early_walk;

struct early_walk *early_walk_create(void);
void early_walk_destroy(struct early_walk *walk);

/* The request's locations are a frozen view. The walk is given up if it needs anything new. */
void early_walk_try(struct early_walk *walk, const struct unwind_request *request);

/*
 * At the sample's turn, with the real locations and the same mappings: does what
 * unwind_and_sight() would. False, and nothing is done, if the walk was given up or is outdated.
 */
bool early_walk_complete(struct early_walk *walk, const struct unwind_request *request,
                         u32_vec *stack, struct sighted_stack *sighted);
