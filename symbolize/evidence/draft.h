/*
 * A profile while it is built for one query. Sources first say which raw stacks and locations they
 * want; those are named; then the sources add their costs, and translate ids through the draft.
 * Start with the first three fields, which are borrowed.
 */
#pragma once

#include "symbolize/elf/source.h"
#include "symbolize/evidence/evidence.h"
#include "symbolize/evidence/passages.h"
#include "symbolize/names/want.h"

struct draft {
    struct evidence *evidence;
    const struct query *query;
    struct profile *profile; /* not to be used before sources add to it */

    VEC(bool) wanted_stacks;
    VEC(uint8_t) wanted_locations; /* enum location_want */
    bool wants_timeline;           /* even if the query does not */

    uint32_t *event_of;            /* the profile's, by the file's */
    struct frame_range *frames_of; /* by location; outermost first */
    uint32_t *stack_of;
    struct passage_tally passages; /* to which sources add if the query counts the flow */
};

void draft_free(struct draft *draft);

void draft_want_stack(struct draft *draft, struct raw_stack stack);
void draft_want_location(struct draft *draft, uint32_t location);

/* For one that has a cost, and is no site: unless the query lists code, only its lines count. */
void draft_want_instruction(struct draft *draft, uint32_t location);

/* Afterwards `wanted_locations` covers all locations, and has those of the wanted stacks too. */
void draft_close_wants(struct draft *draft);

/* Once there is `frames_of`: gives the profile the wanted stacks. */
void draft_add_stacks(struct draft *draft);

/* The profile's stack for one that was wanted. */
static inline uint32_t draft_stack(const struct draft *draft, struct raw_stack stack)
{
    return draft->stack_of[stack.id];
}

/* Whether the query asks about this moment of the recording's clock. */
static inline bool draft_holds(const struct draft *draft, uint64_t time)
{
    return time_range_holds(draft->query->time, evidence_elapsed(draft->evidence, time));
}
