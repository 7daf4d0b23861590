/* The last step of loading: from locations to named frames, and from their stacks to the profile's.
 */
#pragma once

#include "symbolize/elf/source.h"
#include "symbolize/load.h"
#include "symbolize/locations.h"

/*
 * Adds the frames of the locations that are marked in `is_wanted` to the profile, outermost first.
 * Returns which are whose, in a list by location that the caller frees.
 */
struct frame_range *resolve_locations(const struct locations *locations, const bool *is_wanted,
                                      const struct load_options *options, struct profile *profile,
                                      struct notices *notices);

/*
 * The profile's costs, timeline and branches refer to `raw_stacks`, whose items are locations.
 * Afterwards they refer to its own stacks.
 */
void resolve_stacks(const struct stack_table *raw_stacks, const struct frame_range *frames_of,
                    struct profile *profile);
