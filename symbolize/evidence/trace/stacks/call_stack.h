/*
 * One thread's call stack, as a trace reveals it, and the plain ways of changing that.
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

void parked_stack_free(struct parked_stack *parked);
void call_stack_free(struct call_stack *stack);

/* Gives a forked thread's empty stack its parent's frames. */
void call_stack_inherit(struct call_stack *stack, const struct call_stack *parent);

void call_stack_push_root(struct call_stack *stack, const struct code_function *function,
                          enum context_root root);

/* Forgets all frames, and begins again in the block's function. */
void call_stack_restart(struct call_stack *stack, const struct code_block *to,
                        enum context_root root);

/* Finds the frame's context. */
void call_stack_push(struct call_stack *stack, struct call_frame frame);

/* Another function takes over the top frame, as if it had been called in its place. */
void call_stack_replace_top(struct call_stack *stack, const struct code_function *function);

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

static inline void call_stack_cut_to(struct call_stack *stack, size_t depth)
{
    call_stack_close(stack, depth, stack->weight);
    stack->frames.count = depth;
}

/* The frame that holds the return address for the one with this index. */
static inline size_t physical_frame(const call_frames *frames, size_t index)
{
    while (frames->items[index].is_tail)
        index--;
    return index;
}

static inline size_t call_stack_top_physical(const struct call_stack *stack)
{
    return physical_frame(&stack->frames, stack->frames.count - 1);
}

static inline void call_stack_count_call(struct call_stack *stack)
{
    stack->tables->contexts.contexts.items[vec_last(&stack->frames)->context].calls +=
        stack->tables->is_counting;
}

static inline enum context_root call_stack_root(const struct call_stack *stack)
{
    return stack->tables->contexts.contexts.items[stack->frames.items[0].context].root;
}
