/* Where on its thread's stack a sample saw each of its calls, from which stacks can be joined. */
#pragma once

#include "core/base/vec.h"

/* A call that was under way. */
struct sighting {
    uint64_t stack_address;
    uint32_t location;
    /* Hashes that tell one such call from another. The registers that the caller expects back
       cannot change while the call lasts; the first bytes of its frame seldom do. */
    uint32_t registers;
    uint32_t contents;
};

typedef VEC(struct sighting) sightings;

/* It owns its list. Zero is empty. */
struct sighted_stack {
    sightings frames;     /* innermost first; each has called the one before */
    uint32_t outer_count; /* of the stack's frames beyond these */
    bool is_whole;
    bool is_cut; /* it goes on beyond the end of the dump */
};

static inline void sighted_stack_clear(struct sighted_stack *sighted)
{
    *sighted = (struct sighted_stack){.frames = sighted->frames};
    sighted->frames.count = 0;
}

static inline bool sighting_equal(const struct sighting *a, const struct sighting *b)
{
    return a->stack_address == b->stack_address && a->location == b->location &&
           a->registers == b->registers && a->contents == b->contents;
}
