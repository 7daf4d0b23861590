/* Shortening a derived profile's stacks, so that every view and export shows less of them. */
#pragma once

#include "core/analysis/roles.h"
#include "core/profile/profile.h"

/*
 * The outermost call of each outlined function becomes a leaf with all the cost beneath it.
 * Calls and branches within it are dropped. The C library's frames that start a thread are matched
 * only by their exact names, as everything else runs beneath them.
 */
void profile_outline(struct profile *profile, const struct function_roles *roles);

/* A call of a function that is already on the stack goes back to that frame. */
void profile_collapse_recursion(struct profile *profile);
