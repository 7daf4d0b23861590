/* Ties a profile's frames to the binaries that they came from. */
#pragma once

#include "symbolize/resolve.h"

/* For the frames that resolve_locations() has just added. */
void binaries_describe(const struct locations *locations, const struct frame_range *frames_of,
                       const struct load_options *options, struct profile *profile);
