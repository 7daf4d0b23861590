/* Unwinding a copy of the stack, frame by frame. */
#pragma once

#include "symbolize/unwind/unwinder.h"

/* Pushes the user's frames, from the sampled registers on. Returns whether it reached a root. */
bool walk_dump(struct unwinder *unwinder);
