/*
 * One thread's call stack, as a trace reveals it. The builder pushes and pops plain calls itself;
 * this is for everything else that code does to a stack. tracer-trace(7) gives the rules.
 * A stack owns its frames, and borrows the tables. Start with {.tables = ..., .life = ...}.
 */
#pragma once

#include "symbolize/evidence/trace/recording.h"
#include "symbolize/evidence/trace/stacks/contexts.h"
#include "symbolize/evidence/trace/stacks/goroutines.h"
#include "symbolize/evidence/trace/stacks/open_calls.h"
#include "symbolize/evidence/trace/stacks/open_jumps.h"

/* The stack of a coroutine that is not running. */
struct parked_stack {
    call_frames frames;
    open_calls calls;
};

struct stack_tables {
    struct context_table contexts;
    struct transfer_table transfers;
    struct goroutine_table goroutines;
    bool counts_transfers;
    bool is_counting;         /* within the chosen time */
    bool sees_births;         /* the trace starts where its threads do */
    bool has_dropped_targets; /* of dispatchers, from chains of tail calls */
    uint64_t losses;          /* of trace, so far, on any thread */
    uint64_t
        deep_searches; /* frames looked at far down in stacks, for places that were not there */
    uint64_t copied_frames; /* for forks */
};

struct call_stack {
    struct stack_tables *tables;
    const struct thread_life *life;
    call_frames frames;
    VEC(struct parked_stack) parked;
    open_jumps jumps;
    open_calls calls;
    struct branch_history history;
    uint64_t weight;               /* of all that the thread has run */
    const struct code_block *last; /* that ran */
    uint64_t losses_seen;
    enum callers_known goroutine_callers; /* where its root is shared */
    bool is_stopped;
    bool is_broken;
    bool is_inherited; /* from the parent of a fork, and not yet confirmed */
};

void call_stack_free(struct call_stack *stack);

/* Gives a forked thread's empty stack its parent's frames. */
void call_stack_inherit(struct call_stack *stack, const struct call_stack *parent);

/* Each of these leaves at least one frame. */
void call_stack_return(struct call_stack *stack, const struct code_block *to);
void call_stack_tail_call(struct call_stack *stack, const struct arrival *arrival);
void call_stack_escape(struct call_stack *stack, const struct arrival *arrival);
void call_stack_resume(struct call_stack *stack, const struct code_block *to);

/* Makes room for a frame, and gives up on a stack that has grown beyond all reason. */
void call_stack_reserve(struct call_stack *stack);

/* The transfer from a site in the frame with this index. */
uint32_t call_stack_transfer(struct call_stack *stack, size_t frame, const struct code_block *site,
                             const struct code_block *target, enum transfer_kind kind);

/* Counts an indirect jump of a frame, and charges the previous one. */
void call_stack_jump(struct call_stack *stack, struct open_jump jump);

/* Charges and forgets the open jumps and calls of frames from this index up. */
static ALWAYS_INLINE void call_stack_close(struct call_stack *stack, size_t frame, uint64_t now)
{
    while (stack->jumps.count && vec_last(&stack->jumps)->frame >= frame)
        open_jumps_close(&stack->jumps, &stack->tables->transfers, now);
    while (stack->calls.count && vec_last(&stack->calls)->frame >= frame)
        open_calls_close(&stack->calls, &stack->tables->transfers, now);
}

/* Charges the transfer with what runs until the frame with this index returns. */
static ALWAYS_INLINE void call_stack_open_call(struct call_stack *stack, uint32_t id, size_t frame,
                                               bool is_tail, uint64_t now)
{
    struct transfer_table *table = &stack->tables->transfers;
    const struct transfer *transfer = &table->transfers.items[id];
    if (transfer->enters_dispatcher && transfer->leaves_dispatcher)
        return;
    stack->frames.items[frame].is_measured = true;
    open_calls_add(&stack->calls, table, id, (uint32_t)frame, is_tail, now);
}
