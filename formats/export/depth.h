/*
 * Formats that repeat each stack would grow with the square of a recursion's depth, and viewers
 * recurse on frames. So a stack that is too deep keeps only its outer frames and its leaf.
 */
#pragma once

#include "formats/export/export.h"

#define DEEPER_FRAMES_NAME "[deeper frames]"

enum {
    MAX_EXPORTED_DEPTH = 2000
};

/* Derives `capped` from the request's profile, and gives notice if that cuts any of its event. */
void profile_derive_capped(struct profile *capped, const struct export_request *request);
