#include "symbolize/evidence/trace/stacks/call_stack.h"

enum {
    MAX_DEPTH = 1 << 22,
    /* This is for a whole trace, and keeps deep stacks from costing their square. */
    MAX_COPIED_FRAMES = 1 << 24,
};

void parked_stack_free(struct parked_stack *parked)
{
    vec_free(&parked->frames);
    vec_free(&parked->calls);
}

void call_stack_free(struct call_stack *stack)
{
    vec_foreach (parked, &stack->parked)
        parked_stack_free(parked);
    vec_free(&stack->parked);
    vec_free(&stack->frames);
    vec_free(&stack->jumps);
    vec_free(&stack->calls);
}

void call_stack_jump(struct call_stack *stack, struct open_jump jump)
{
    struct transfer_table *table = &stack->tables->transfers;
    struct transfer *transfer = &table->transfers.items[jump.transfer];
    open_jumps *jumps = &stack->jumps;
    /* A tail call ends the jumps within the functions that it leaves. */
    while (!jump.family && jumps->count && vec_last(jumps)->frame >= jump.frame &&
           vec_last(jumps)->family)
        open_jumps_close(jumps, table, stack->weight);
    if (jumps->count && vec_last(jumps)->frame == jump.frame &&
        vec_last(jumps)->family == jump.family) {
        if (stack->tables->is_counting)
            transfer_count_pair(table, vec_last(jumps)->target, transfer);
        open_jumps_close(jumps, table, stack->weight);
    }
    transfer_take(table, transfer, &stack->history, stack->tables->is_counting);
    stack->frames.items[jump.frame].is_measured = true;
    open_jumps_add(jumps, table, jump, stack->weight);
}

uint32_t call_stack_transfer(struct call_stack *stack, size_t frame, const struct code_block *site,
                             const struct code_block *target, enum transfer_kind kind)
{
    struct transfer_table *table = &stack->tables->transfers;
    const struct call_frame *frames = stack->frames.items;
    const uint32_t id = transfer_find(table, frames[frame].context, site, target);
    struct transfer *transfer = &table->transfers.items[id];
    if (transfer->origin != NO_ID)
        return id;
    const bool leaves = kind != TRANSFER_IN_FRAME;
    transfer->kind = (uint8_t)(leaves && site->calls_linkage ? TRANSFER_DIRECT : kind);
    transfer->enters_dispatcher = leaves && target->function->is_dispatcher;
    /* A way out of a dispatcher belongs to the site that called it. */
    for (; leaves && frame > 0 && frames[frame].function->is_dispatcher; frame--) {
        site = frames[frame].site;
        transfer->leaves_dispatcher = true;
    }
    transfer_set_origin(table, transfer, stack->life->thread, site);
    return id;
}

void call_stack_push_root(struct call_stack *stack, const struct code_function *function,
                          enum context_root root)
{
    const uint32_t context =
        context_add_root(&stack->tables->contexts, stack->life->thread, function, root);
    vec_push(&stack->frames, (struct call_frame){.function = function, .context = context});
}

void call_stack_restart(struct call_stack *stack, const struct code_block *to,
                        enum context_root root)
{
    call_stack_cut_to(stack, 0);
    call_stack_push_root(stack, to->function, root);
}

void call_stack_push(struct call_stack *stack, struct call_frame frame)
{
    const bool was_interrupted =
        frame.is_signal && frame.site->role != FLOW_CALL && frame.site->role != FLOW_INDIRECT_CALL;
    frame.context =
        context_enter(&stack->tables->contexts, vec_last(&stack->frames)->context, frame.site,
                      was_interrupted ? SITE_IS_INTERRUPTED : SITE_BRANCHES, frame.function);
    vec_push(&stack->frames, frame);
}

void call_stack_replace_top(struct call_stack *stack, const struct code_function *function)
{
    struct call_frame frame = *vec_last(&stack->frames);
    stack->frames.count--;
    frame.function = function;
    frame.sites_used = 0;
    call_stack_push(stack, frame);
}

void call_stack_reserve(struct call_stack *stack)
{
    if (stack->frames.count >= MAX_DEPTH)
        call_stack_restart(stack, stack->last, ROOT_UNKNOWN);
    vec_reserve(&stack->frames, stack->frames.count + 1);
}

void call_stack_inherit(struct call_stack *stack, const struct call_stack *parent)
{
    stack->tables->copied_frames += parent->frames.count;
    if (parent->frames.count == 0 || parent->is_broken ||
        stack->tables->copied_frames > MAX_COPIED_FRAMES)
        return;
    const struct call_frame *root = parent->frames.items;
    call_stack_push_root(stack, root->function,
                         stack->tables->contexts.contexts.items[root->context].root);
    for (size_t i = 1; i < parent->frames.count; i++)
        call_stack_push(stack, parent->frames.items[i]);
    stack->last = parent->last;
    stack->losses_seen = parent->losses_seen;
    stack->is_stopped = stack->is_inherited = true;
}
