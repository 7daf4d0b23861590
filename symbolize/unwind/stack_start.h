/*
 * Tells the start of a fiber's or a coroutine's stack from an unwinder that has lost its way.
 * Nothing has called such a stack's first function. Where its return address would be, the library
 * has planted one that follows no call, or zero, or the stack simply ends.
 */
#pragma once

#include "symbolize/unwind/unwinder.h"

/* Whether the outermost frame is the first, given that it returns to this address, in no code. */
bool starts_without_caller(const struct unwinder *unwinder, uint64_t return_address);

/* The same, where its return address would lie just before `cfa`, beyond the dump. */
bool starts_at_end_of_memory(const struct unwinder *unwinder, uint64_t cfa);

/* The same, where it has no rules that work: it is a stub that calls, and then only traps. */
bool is_starting_stub(const struct unwinder *unwinder, const struct location *location);

/*
 * If one of the last frames has a planted return address, this makes it the outermost and returns
 * true. It is for a walk that has failed, so that most stacks need no look at their code.
 */
bool cut_at_planted_frame(struct unwinder *unwinder);
