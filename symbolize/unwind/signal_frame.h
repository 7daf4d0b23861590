/* What the kernel puts on the stack for a signal, where the trampoline has no unwind rules. */
#pragma once

#include "symbolize/unwind/frame_state.h"

/* Whether `code` starts with the system call that ends a handler. */
bool is_signal_return(enum arch arch, struct bytes code);

/* From the trampoline, which a handler would return to, to what the signal has interrupted. */
bool step_over_signal(struct frame_state *state, enum arch arch, const struct stack_dump *dump);
