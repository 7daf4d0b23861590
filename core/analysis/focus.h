/* Narrowing a derived profile to the stacks of some functions, and taking others out of them. */
#pragma once

#include "core/profile/profile.h"

#define HIDDEN_NAME "[hidden]"

/* Keeps the stacks that pass through a matching function, or are under a heading such as [GC]. */
void profile_focus(struct profile *profile, const string_vec *patterns);

/* Charges matching functions and modules to their callers, or to HIDDEN_NAME if none is left. */
void profile_hide(struct profile *profile, const string_vec *patterns);
