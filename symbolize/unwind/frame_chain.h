/* The return addresses that the kernel has found by following frame pointers. */
#pragma once

#include "symbolize/unwind/unwinder.h"

static inline size_t frame_chain_length(const struct unwinder *unwinder)
{
    return unwinder->frame_chain.size / sizeof(uint64_t);
}

/* For a sample without a dump. Returns whether the stack can be taken as whole. */
bool frame_chain_follow(struct unwinder *unwinder, bool hit_length_limit);

/*
 * Goes on from the last frame, whose registers these are, as the chain is not limited to the dump.
 * That is sound if it passes through this frame's record, and for as long as frames have records.
 * Returns whether it reached the thread's root.
 */
bool frame_chain_finish(struct unwinder *unwinder, const struct frame_state *state);
