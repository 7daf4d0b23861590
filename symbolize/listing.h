/* Disassembles the functions that a user asks about, while their binaries are still open. */
#pragma once

#include "symbolize/resolve.h"

/* By frame: whether its instruction is in a function that matches. The caller frees the list. */
bool *mark_listed_frames(const struct profile *profile, const char *pattern);

/* Fills the profile's listing with the code around each named location of `options->listed`. */
void list_functions(struct locations *locations, const struct frame_range *frames_of,
                    size_t location_count, const struct load_options *options,
                    struct profile *profile);
