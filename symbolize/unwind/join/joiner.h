/*
 * Completes the stacks that a dump has cut short, from other samples of the same thread. It sees
 * the whole recording before it joins any, so that no query changes the result. verdict.c tells
 * what it takes as proof.
 */
#pragma once

#include "core/base/stack_table.h"
#include "symbolize/machine/locations.h"
#include "symbolize/unwind/join/history.h"

struct joiner;

enum stack_fate {
    STACK_AS_UNWOUND,
    STACK_JOINED, /* and is whole now */
    STACK_STAYS_CUT,
};

struct joined_stack {
    uint32_t stack;
    enum stack_fate fate;
};

/* Stands for a stack that may yet be joined. Zero is the empty stack. */
struct stack_ticket {
    uint64_t number;
};

/* It borrows both. The stacks are of locations. */
struct joiner *joiner_create(struct locations *locations, struct stack_table *stacks);
void joiner_destroy(struct joiner *joiner);

/* For each sample, in the order of time. */
struct stack_ticket joiner_add(struct joiner *joiner, uint32_t thread, uint32_t stack,
                               const struct sighted_stack *sighted);

/* The same, as in history_append_drafted(). */
struct stack_ticket joiner_add_drafted(struct joiner *joiner, uint32_t thread, uint32_t stack,
                                       struct sighted_stack *sighted,
                                       const struct history_draft *draft);

/* After the last sample. It leaves the table with no more than `frame_limit` nodes. */
void joiner_finish(struct joiner *joiner, uint64_t frame_limit);

struct joined_stack joiner_redeem(const struct joiner *joiner, struct stack_ticket ticket);
