/*
 * What all samples of a thread say about who has called what.
 *
 * Sightings are sorted into groups, at three levels. A place is a return address at a stack
 * address; many calls may pass through it, one after another and from different callers. Within a
 * place, a call is those with the same registers; within that, a state is those with the same
 * contents. A sample is a witness of a group if it also has the caller's frame.
 * Samples go by their numbers in the history.
 */
#pragma once

#include "core/base/hash.h"
#include "core/base/thread_pool.h"
#include "symbolize/unwind/join/history.h"

/* In place of a caller: */
#define NO_CALLER (NO_ID - 1)    /* the frame is the root */
#define MANY_CALLERS (NO_ID - 2) /* witnesses disagree even on the place */

enum group_level {
    LEVEL_PLACE,
    LEVEL_CALL,
    LEVEL_STATE,
};

struct group {
    uint32_t place;  /* its index among the places */
    uint32_t wider;  /* the group that holds it; NO_ID for a place's own */
    uint32_t caller; /* the narrowest group that holds those of all witnesses; NO_ID without any */
    uint32_t hash;   /* which tells it from the others in the wider group */
    uint32_t first_narrower; /* or NO_ID. Most have only one, so the index leaves it out. */
    uint32_t witness_count;
    uint32_t first_witness;
    uint32_t last_witness;
    uint16_t cut_count;       /* of the samples that end here, up to its limit */
    uint8_t level;            /* enum group_level */
    bool has_come_back : 1;   /* after another call was witnessed at its place */
    bool has_many_states : 1; /* among its witnesses */
};

struct place {
    uint64_t stack_address;
    uint32_t location;
    uint32_t group;
    uint32_t call_count; /* of those that were witnessed */
    uint32_t first_span;
    uint32_t last_span;
    uint32_t run;          /* of the latest witnesses, which agree on the calling place */
    uint32_t shortest_run; /* of all before that one */
    bool is_deceptive;     /* one state has had different calling places */
};

enum {
    MAX_SPAN_GAP = 16 /* samples */
};

/* Close witnesses of one call and one calling place, with no other at that place between them. */
struct span {
    uint32_t first_sample;
    uint32_t last_sample;
    uint32_t call;
    uint32_t calling_place; /* as a group */
    uint32_t next;          /* at the same place; or NO_ID */
};

/* Zero is empty. */
struct witnesses {
    VEC(struct group) groups;
    VEC(struct place) places;
    VEC(struct span) spans;
    struct hash_index place_index;
    struct id_map group_index; /* by the wider group and a hash */
};

void witnesses_free(struct witnesses *witnesses);

/* Adds the outermost frame of a cut stack, and returns its state. */
uint32_t witnesses_add_cut(struct witnesses *witnesses, const struct sighting *sighting);

/* Takes in what the history says of the places of those, and of all their callers. */
void witnesses_read(struct witnesses *witnesses, const struct history *history,
                    struct thread_pool *threads);

static inline bool is_group(uint32_t id)
{
    return id < MANY_CALLERS;
}

static inline struct place *place_of(const struct witnesses *witnesses, uint32_t group)
{
    return &witnesses->places.items[witnesses->groups.items[group].place];
}
