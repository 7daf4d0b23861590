/* Where threads start, for a stack whose unwind rules do not say. */
#pragma once

#include "symbolize/machine/locations.h"

/*
 * Whether a frame-pointer chain that ends with these frames has reached the start of its thread.
 * It seldom gets further than the C library, which keeps no frame pointers. `inner` may be NULL.
 */
bool chain_ends_at_thread_start(const struct location *outermost, const struct location *inner);
