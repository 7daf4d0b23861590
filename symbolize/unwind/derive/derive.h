/*
 * Unwind rules for code that has none, worked out from its instructions.
 *
 * The best witness is the way out. Whatever a function has done to the stack, it undoes before it
 * returns, so following the code from an address to a return shows where the return address and
 * the saved registers are. That needs no symbol. Where no return can be reached, the way in from
 * the function's start shows the same. Neither is proof, as a call may never come back and a jump
 * table is not read: whoever uses such a row must check that it leads to a call.
 */
#pragma once

#include "symbolize/machine/module.h"
#include "symbolize/unwind/derive/tracker.h"

/* For one module, which must have an image. Start with the module and the tracker's architecture.
 */
struct deriver {
    struct module *module;
    struct tracker tracker;
    struct arena rows;
    VEC(struct stack_effect) effects;
    struct id_map effect_by_address;
    u32_vec last_search; /* by effect: the last that has passed it */
    uint32_t search_count;
    uint64_t step_count;
};

struct frame_place {
    uint64_t link_address; /* of an instruction; or of the last byte of a call */
    bool is_in_call;
};

struct derived_frame {
    const struct cfi_row *row; /* the deriver's; or NULL */
    bool has_way_out;
    bool never_returns;
};

void deriver_free(struct deriver *deriver);

struct derived_frame derive_frame(struct deriver *deriver, struct frame_place place);

/* For a guess at where the function starts. NULL if no way leads from there to the place. */
const struct cfi_row *derive_frame_from(struct deriver *deriver, uint64_t entry_link_address,
                                        struct frame_place place);

/* Whether a trap soon follows the call, as in the stubs that start threads and fibers. */
bool call_ends_in_trap(struct deriver *deriver, struct frame_place place);
