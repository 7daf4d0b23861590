/* What a thread's stack becomes when Go's scheduler changes the goroutine that it runs. */
#pragma once

#include "symbolize/evidence/trace/stacks/call_stack.h"

void goroutine_leave(struct call_stack *stack, const struct arrival *arrival);
void goroutine_enter(struct call_stack *stack, const struct code_block *to);

/* For a return below the frames that are known of the goroutine. */
void goroutine_return(struct call_stack *stack, const struct code_block *to);
