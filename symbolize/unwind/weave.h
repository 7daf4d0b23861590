/* Weaves the script frames that a recording has for a sample into its native stack. */
#pragma once

#include "symbolize/unwind/weaving.h"

bool sample_has_scripts(const struct unwind_request *request);

/* Storage that one sample after another may use. Zero is empty. */
struct loom {
    u32_vec hosts;
    u32_vec woven;
};

void loom_free(struct loom *loom);

/* `states` and `is_whole` are as in struct weaving. Returns whether the stack is whole now. */
bool weave_scripts(const struct unwind_request *request, struct loom *loom, frame_states *states,
                   bool is_whole, u32_vec *stack);

/* Whether these frames can be woven through frozen locations, which is out of the samples' order.
 */
bool can_weave_early(const struct unwind_request *request, const struct script_stack *scripts,
                     const u32_vec *stack);

/* What the weaving of one stack adds to the evidence of its language. Zero adds nothing. */
struct weave_tally {
    bool has_frames;
    uint8_t language; /* enum script_language */
    uint8_t method;   /* enum script_method */
    uint8_t outcome;  /* enum script_outcome */
};

/* weave_scripts() for a sample that has only `scripts`. It leaves the tally to its caller. */
bool weave_early(const struct unwind_request *request, struct loom *loom, frame_states *states,
                 bool is_whole, u32_vec *stack, struct script_stack *scripts,
                 struct weave_tally *tally);

void weave_tally_add(struct script_table *table, struct weave_tally tally);
