/*
 * All that code does to a stack besides plain calls and their returns; tracer-trace(7) gives the
 * rules. Each of these leaves at least one frame.
 */
#pragma once

#include "symbolize/evidence/trace/stacks/call_stack.h"

/* For a return to another place than the top frame's caller. */
void call_stack_return(struct call_stack *stack, const struct code_block *to);
void call_stack_tail_call(struct call_stack *stack, const struct arrival *arrival);
void call_stack_escape(struct call_stack *stack, const struct arrival *arrival);
void call_stack_resume(struct call_stack *stack, const struct code_block *to);
