#include "symbolize/evidence/trace/stacks/detours.h"

#include "symbolize/evidence/trace/stacks/far_returns.h"
#include "symbolize/evidence/trace/stacks/goroutine_switches.h"
#include "symbolize/runtimes/go/frames.h"

enum {
    MAX_TAIL_CHAIN = 8,
    MAX_DISPATCHING_CHAIN = 2 * MAX_TAIL_CHAIN,
};

static void open_call(struct call_stack *stack, uint32_t transfer)
{
    call_stack_open_call(stack, transfer, call_stack_top_physical(stack),
                         vec_last(&stack->frames)->is_tail, stack->weight);
}

/* Counts the transfer that has led to the top frame, and charges it with what runs there. */
static void enter_target(struct call_stack *stack, uint32_t transfer)
{
    struct transfer_table *table = &stack->tables->transfers;
    transfer_take(table, &table->transfers.items[transfer], &stack->history,
                  stack->tables->is_counting);
    open_call(stack, transfer);
}

void call_stack_return(struct call_stack *stack, const struct code_block *to)
{
    const size_t physical = call_stack_top_physical(stack);
    struct call_frame *frame = &stack->frames.items[physical];
    if (frame->is_signal && !frame->has_returned && frame->return_place != to->place) {
        frame->has_returned = true;
        call_stack_cut_to(stack, physical + 1);
        call_stack_replace_top(stack, to->function);
    } else if (stack->frames.items->is_shared_root && frame->return_place != to->place) {
        goroutine_return(stack, to);
    } else if (call_stack_return_to(stack, to->place)) {
        return;
    } else if (to->starts_function) {
        call_stack_start_coroutine(stack, to);
    } else if (physical == 0 && call_stack_root(stack) != ROOT_WHOLE) {
        const uint32_t caller = context_add_caller(&stack->tables->contexts, frame->context, to);
        call_stack_cut_to(stack, 0);
        vec_push(&stack->frames, (struct call_frame){.function = to->function, .context = caller});
    } else if (!call_stack_unwind_to(stack, to)) {
        call_stack_park(stack);
        call_stack_push_root(stack, to->function, ROOT_UNKNOWN);
    }
}

static bool chain_goes_round(const struct call_stack *stack, size_t physical,
                             const struct code_function *function)
{
    for (size_t i = physical; i < stack->frames.count; i++)
        if (stack->frames.items[i].function == function)
            return true;
    return stack->frames.count - physical > MAX_TAIL_CHAIN;
}

/* Drops the frame's tail calls, and gives the frame to the function if it can be spared. */
static bool shorten_chain(struct call_stack *stack, size_t physical,
                          const struct code_function *function)
{
    const struct call_frame *frames = stack->frames.items;
    stack->tables->has_dropped_targets |= frames[physical].has_dispatched;
    size_t kept = physical;
    while (kept < stack->frames.count && !frames[kept].function->is_outlined)
        kept++;
    const bool is_replaced = kept == stack->frames.count && physical > 0;
    call_stack_cut_to(stack, (kept == stack->frames.count ? physical : kept) + 1);
    if (is_replaced)
        call_stack_replace_top(stack, function);
    return is_replaced;
}

/*
 * A tail call shows under its caller, until a frame's tail calls prove to be a loop. Even then, one
 * on the way to or through a dispatcher does, as its caller is the site of the dispatch.
 */
static void enter_by_jump(struct call_stack *stack, const struct arrival *arrival)
{
    const struct code_function *function = arrival->to->function;
    const struct code_function *caller = vec_last(&stack->frames)->function;
    const size_t physical = call_stack_top_physical(stack);
    const size_t length = stack->frames.count - physical;
    struct call_frame *frames = stack->frames.items;
    frames[physical].has_dispatched |= caller->is_dispatcher || function->is_dispatcher;
    if (frames[physical].has_dispatched && (function->is_dispatcher || arrival->enters_linkage) &&
        length < MAX_DISPATCHING_CHAIN) {
        if (length > MAX_TAIL_CHAIN && !caller->is_dispatcher &&
            !vec_last(&stack->frames)->is_linkage)
            shorten_chain(stack, physical, caller);
    } else {
        frames[physical].is_trampoline |= chain_goes_round(stack, physical, function);
        if (frames[physical].is_trampoline && shorten_chain(stack, physical, function))
            return;
    }
    call_stack_push(stack, (struct call_frame){.return_place = frames[physical].return_place,
                                               .site = arrival->from,
                                               .function = function,
                                               .is_tail = true});
}

static void leave_linkage(struct call_stack *stack, const struct arrival *arrival)
{
    /* The PLT's header leads to the dynamic linker's resolver, which also ends in a jump. */
    const struct code_function *from = arrival->from->function;
    const bool stays_linkage =
        code_block_is_linkage(arrival->to) || (from->is_stub && from->is_fragment);
    const struct call_frame *top = vec_last(&stack->frames);
    const bool is_direct = (top->site->role == FLOW_CALL || top->site->role == FLOW_JUMP) &&
                           arrival->from->flow != FLOW_RETURN;
    if (stack->tables->counts_transfers && !stays_linkage)
        enter_target(stack,
                     call_stack_transfer(stack, stack->frames.count - 2, top->site, arrival->to,
                                         is_direct ? TRANSFER_DIRECT : TRANSFER_INDIRECT));
    call_stack_replace_top(stack, arrival->to->function);
    vec_last(&stack->frames)->is_linkage = stays_linkage;
}

/* Functions that jump to each other in a loop, and not through a dispatcher, are handlers. */
static void count_tail_call(struct call_stack *stack, uint32_t id)
{
    struct transfer_table *table = &stack->tables->transfers;
    const struct transfer *transfer = &table->transfers.items[id];
    if (transfer->enters_dispatcher || transfer->leaves_dispatcher) {
        enter_target(stack, id);
        return;
    }
    const size_t physical = call_stack_top_physical(stack);
    const bool is_handler = stack->frames.items[physical].is_trampoline;
    call_stack_jump(stack, (struct open_jump){.frame = (uint32_t)physical,
                                              .transfer = id,
                                              .is_charged = is_handler,
                                              .target = transfer->target});
    if (!is_handler) {
        open_call(stack, id);
        return;
    }
    while (stack->calls.count && vec_last(&stack->calls)->frame == physical &&
           vec_last(&stack->calls)->is_tail)
        open_calls_close(&stack->calls, table, stack->weight);
}

void call_stack_tail_call(struct call_stack *stack, const struct arrival *arrival)
{
    const struct code_block *to = arrival->to;
    const struct call_frame *top = vec_last(&stack->frames);
    const bool is_indirect = arrival->from->role == FLOW_INDIRECT_JUMP;
    if (is_indirect && top->function->switches_stacks) {
        call_stack_start_coroutine(stack, to);
        return;
    }
    if (is_indirect && to->function->is_entry_point && !top->is_linkage) {
        call_stack_restart(stack, to, ROOT_WHOLE);
    } else if (top->is_linkage) {
        leave_linkage(stack, arrival);
    } else {
        const bool is_transfer =
            stack->tables->counts_transfers && !arrival->enters_linkage &&
            (is_indirect || top->function->is_dispatcher || to->function->is_dispatcher);
        const uint32_t transfer =
            is_transfer ? call_stack_transfer(stack, stack->frames.count - 1, arrival->from, to,
                                              is_indirect ? TRANSFER_INDIRECT : TRANSFER_DIRECT)
                        : NO_ID;
        enter_by_jump(stack, arrival);
        vec_last(&stack->frames)->is_linkage = arrival->enters_linkage;
        if (is_transfer)
            count_tail_call(stack, transfer);
    }
    call_stack_count_call(stack);
}

/* A computed goto that went through a retpoline. */
static bool jump_through_thunk(struct call_stack *stack, const struct code_block *to)
{
    const struct call_frame thunk = *vec_last(&stack->frames);
    if (!thunk.is_linkage || !thunk.is_tail || thunk.site->function->family != to->function->family)
        return false;
    const size_t frame = stack->frames.count - 2;
    call_stack_cut_to(stack, frame + 1);
    if (stack->tables->counts_transfers) {
        const uint32_t transfer =
            call_stack_transfer(stack, frame, thunk.site, to, TRANSFER_IN_FRAME);
        call_stack_jump(stack, (struct open_jump){.frame = (uint32_t)frame,
                                                  .family = to->function->family,
                                                  .transfer = transfer,
                                                  .is_charged = true,
                                                  .target = to});
    }
    return true;
}

void call_stack_escape(struct call_stack *stack, const struct arrival *arrival)
{
    const struct code_block *to = arrival->to;
    if (jump_through_thunk(stack, to))
        return;
    if (arrival->from->function->go_role == GO_LEAVES_STACK)
        goroutine_leave(stack, arrival);
    else if (arrival->from->function->go_role == GO_RESUMES_STACK)
        goroutine_enter(stack, to);
    else if (vec_last(&stack->frames)->is_linkage)
        leave_linkage(stack, arrival);
    else if (call_stack_return_to(stack, to->place) || call_stack_unwind_to(stack, to))
        return;
    else if (call_stack_root(stack) == ROOT_WHOLE)
        enter_by_jump(stack, arrival);
    else
        call_stack_restart(stack, to, call_stack_root(stack));
}

static void start(struct call_stack *stack, const struct code_block *to)
{
    const bool is_new_thread = stack->life->birth == BIRTH_THREAD && stack->tables->sees_births &&
                               !to->starts_function && !stack->last;
    const bool is_program_start = to->starts_function && to->function->is_entry_point;
    call_stack_restart(stack, to, is_new_thread || is_program_start ? ROOT_WHOLE : ROOT_UNKNOWN);
    /* A snapshot may begin at a function's start, but it did not see the call. */
    if (to->starts_function && (stack->last || is_program_start || stack->tables->sees_births))
        call_stack_count_call(stack);
}

static bool leaves_frame(const struct code_block *last, const struct code_block *to)
{
    return last->role == FLOW_RETURN ||
           ((last->role == FLOW_JUMP || last->role == FLOW_INDIRECT_JUMP) &&
            (to->starts_function || to->function->family != last->function->family));
}

/* Tracing was off since the last block: for the kernel, for a filter, or for missing code. */
static void resume_after_stop(struct call_stack *stack, const struct code_block *to,
                              bool is_suspect)
{
    struct call_frame paused = {.return_place = code_block_end_place(stack->last),
                                .site = stack->last};
    const size_t physical = call_stack_top_physical(stack);
    if (stack->frames.items[physical].has_returned || leaves_frame(stack->last, to)) {
        if (physical == 0 && to->starts_function && !is_suspect) {
            start(stack, to);
            return;
        }
        if (physical == 0 && stack->last->role == FLOW_RETURN && !is_suspect) {
            call_stack_return(stack, to);
            return;
        }
        if (physical > 0) {
            paused = stack->frames.items[physical];
            call_stack_cut_to(stack, physical);
        }
    }
    if (to->place == paused.return_place)
        return;
    if (is_suspect) {
        call_stack_restart(stack, to, ROOT_AFTER_GAP);
    } else if (to->starts_function) {
        call_stack_push(stack, (struct call_frame){.return_place = paused.return_place,
                                                   .site = paused.site,
                                                   .function = to->function,
                                                   .is_signal = true});
        call_stack_count_call(stack);
    } else if (to->function->family != paused.site->function->family &&
               !call_stack_return_to(stack, to->place) && !call_stack_unwind_to(stack, to)) {
        call_stack_restart(stack, to, ROOT_UNKNOWN);
    }
}

void call_stack_resume(struct call_stack *stack, const struct code_block *to)
{
    const bool is_suspect = stack->losses_seen != stack->tables->losses;
    if (stack->is_broken)
        call_stack_restart(stack, to, ROOT_AFTER_GAP);
    else if (stack->frames.count == 0)
        start(stack, to);
    else if (stack->is_inherited && to->place != code_block_end_place(stack->last))
        call_stack_restart(stack, to, ROOT_UNKNOWN);
    else
        resume_after_stop(stack, to, is_suspect);
    stack->losses_seen = stack->tables->losses;
    stack->is_stopped = stack->is_broken = stack->is_inherited = false;
}
