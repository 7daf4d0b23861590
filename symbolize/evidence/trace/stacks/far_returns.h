/* Going back to a frame that is not the caller's: one further down, or another coroutine's. */
#pragma once

#include "symbolize/evidence/trace/stacks/call_stack.h"

/* Sets all frames aside, for when the thread comes back to them. */
void call_stack_park(struct call_stack *stack);

void call_stack_start_coroutine(struct call_stack *stack, const struct code_block *to);

/* Goes to a return address: the top frame's, a waiting coroutine's, or one further down. */
bool call_stack_return_to(struct call_stack *stack, uint64_t place);

/* Goes to the middle of a function on the stack, as longjmp and exceptions do. */
bool call_stack_unwind_to(struct call_stack *stack, const struct code_block *to);
