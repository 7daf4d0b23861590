/*
 * What the registers and the stack hold along one path through code, in terms of what they held
 * where the path began; and the unwind rules that follow from that.
 */
#pragma once

#include "core/base/arena.h"
#include "symbolize/unwind/derive/effects.h"
#include "symbolize/unwind/frame_state.h"

/* The sum of a number and a base: a register's first value, nothing, or one of the tracker's. */
struct term {
    uint32_t base;
    int32_t number;
};

struct stored_term {
    struct term address;
    struct term value;
};

struct path_state {
    struct term registers[CFI_REGISTER_COUNT];
    struct stored_term stored[32]; /* on the stack; a frame's saved registers come first */
    uint8_t stored_count;
};

/* Shared by all paths from one beginning. Start with the architecture. */
struct tracker {
    enum arch arch;
    VEC(struct term) addresses; /* from which each of its bases was loaded, where that is known */
};

void tracker_free(struct tracker *tracker);

/* Forgets all earlier paths. After a call, arm64's link register holds nothing of use. */
void tracker_begin(struct tracker *tracker, bool is_after_call, struct path_state *state);

void tracker_pass(struct tracker *tracker, const struct stack_effect *effect,
                  struct path_state *state);

/*
 * These give NULL if the frame cannot be told; else a row in `arena`. The first is for where the
 * path began, if it now returns. `link` is the register through which arm64 does so. The second is
 * for where the path is now, if it began at the start of the function.
 */
const struct cfi_row *row_by_return(struct tracker *tracker, const struct path_state *state,
                                    uint8_t link, struct arena *arena);
const struct cfi_row *row_since_entry(const struct tracker *tracker, const struct path_state *state,
                                      struct arena *arena);

static inline bool term_equal(struct term a, struct term b)
{
    return a.base == b.base && a.number == b.number;
}
