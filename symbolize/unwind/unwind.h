/* From one sample to the locations of its stack. */
#pragma once

#include "symbolize/unwind/unwinder.h"
#include "symbolize/unwind/weave.h"

/*
 * Replaces the contents of `stack` with at least one location, leaf first. If the thread's root
 * was not reached, the last is TRUNCATED_LOCATION.
 */
void unwind_sample(const struct unwind_request *request, u32_vec *stack);

/* The same, and replaces the contents of `sighted`, which may be NULL. */
void unwind_and_sight(const struct unwind_request *request, u32_vec *stack,
                      struct sighted_stack *sighted);

enum early_progress {
    EARLY_GIVEN_UP,
    EARLY_WALKED, /* its script frames are left to its turn */
    EARLY_UNWOUND,
};

/* A sample that was unwound before its turn, on any thread. It owns its lists. Zero is empty. */
struct early_stack {
    uint8_t progress; /* enum early_progress */
    bool is_whole;
    struct weave_tally tally;
    uint64_t revision; /* of the locations */
    u32_vec stack;
    struct sighted_stack sighted;
    frame_states states; /* if it is only walked */
};

void early_stack_free(struct early_stack *early);

/* One thread's storage for that. Zero is empty. */
struct early_unwinder {
    struct unwinder unwinder;
    struct loom loom;
    struct script_stack scripts;
};

void early_unwinder_free(struct early_unwinder *storage);

/* The script records that come just before a sample, and have its stamp. */
struct script_escort {
    size_t count;
    struct bytes last;
};

/* The request's locations are a frozen view. It gives up if it needs anything new. */
void unwind_early(struct early_unwinder *storage, const struct unwind_request *request,
                  struct script_escort escort, struct early_stack *early);

/*
 * The rest is for the sample's turn, with the real locations and the same mappings. The escort of a
 * stack that is EARLY_UNWOUND must be applied only if that does not stand.
 */
bool early_stack_stands(const struct early_stack *early, const struct unwind_request *request);

/* Leaves in a stack that stands what unwind_and_sight() would give. */
void early_stack_complete(struct early_stack *early, const struct unwind_request *request);
