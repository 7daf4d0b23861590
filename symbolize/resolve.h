/* The last step of loading: from stacks of locations to stacks of named frames. */
#pragma once

#include "symbolize/load.h"
#include "symbolize/locations.h"

/*
 * The costs and the timeline of `profile` refer to `raw_stacks`, whose items are locations.
 * Afterwards they refer to the profile's own stacks.
 */
void resolve_stacks(const struct locations *locations, const struct stack_table *raw_stacks,
                    const struct load_options *options, struct profile *profile,
                    struct notices *notices);
