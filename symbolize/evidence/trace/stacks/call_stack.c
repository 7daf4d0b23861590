#include "symbolize/evidence/trace/stacks/call_stack.h"

#include "symbolize/runtimes/go/frames.h"

enum {
    MAX_DEPTH = 1 << 22,
    MAX_TAIL_CHAIN = 8,
    MAX_DISPATCHING_CHAIN = 2 * MAX_TAIL_CHAIN,
    MAX_PARKED = 4096,
    MAX_COPIED_DEPTH = 1024,
    /* Coroutines that switch through the same functions look alike until those have returned. */
    MAX_SHARED_FRAMES = 6,
    /* Each of these two is for a whole trace, and keeps deep stacks from costing their square. */
    MAX_DEEP_SEARCHES = 1 << 26,
    MAX_COPIED_FRAMES = 1 << 24,
    SHALLOW_REACH = 256,
};

static void parked_stack_free(struct parked_stack *parked)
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

static void cut_to(struct call_stack *stack, size_t depth)
{
    call_stack_close(stack, depth, stack->weight);
    stack->frames.count = depth;
}

/* The frame that holds the return address for the one with this index. */
static size_t physical_frame(const call_frames *frames, size_t index)
{
    while (frames->items[index].is_tail)
        index--;
    return index;
}

static size_t top_physical_frame(const struct call_stack *stack)
{
    return physical_frame(&stack->frames, stack->frames.count - 1);
}

static void open_call(struct call_stack *stack, uint32_t transfer)
{
    call_stack_open_call(stack, transfer, top_physical_frame(stack),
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

static void count_call(struct call_stack *stack)
{
    stack->tables->contexts.contexts.items[vec_last(&stack->frames)->context].calls +=
        stack->tables->is_counting;
}

static void push_root(struct call_stack *stack, const struct code_function *function,
                      enum context_root root)
{
    const uint32_t context =
        context_add_root(&stack->tables->contexts, stack->life->thread, function, root);
    vec_push(&stack->frames, (struct call_frame){.function = function, .context = context});
}

static void restart(struct call_stack *stack, const struct code_block *to, enum context_root root)
{
    cut_to(stack, 0);
    push_root(stack, to->function, root);
}

static void push_frame(struct call_stack *stack, struct call_frame frame)
{
    const bool was_interrupted =
        frame.is_signal && frame.site->role != FLOW_CALL && frame.site->role != FLOW_INDIRECT_CALL;
    frame.context =
        context_enter(&stack->tables->contexts, vec_last(&stack->frames)->context, frame.site,
                      was_interrupted ? SITE_IS_INTERRUPTED : SITE_BRANCHES, frame.function);
    vec_push(&stack->frames, frame);
}

/* Another function takes over the top frame, as if it had been called in its place. */
static void replace_top(struct call_stack *stack, const struct code_function *function)
{
    struct call_frame frame = *vec_last(&stack->frames);
    stack->frames.count--;
    frame.function = function;
    frame.sites_used = 0;
    push_frame(stack, frame);
}

void call_stack_reserve(struct call_stack *stack)
{
    if (stack->frames.count >= MAX_DEPTH)
        restart(stack, stack->last, ROOT_UNKNOWN);
    vec_reserve(&stack->frames, stack->frames.count + 1);
}

void call_stack_inherit(struct call_stack *stack, const struct call_stack *parent)
{
    stack->tables->copied_frames += parent->frames.count;
    if (parent->frames.count == 0 || parent->is_broken ||
        stack->tables->copied_frames > MAX_COPIED_FRAMES)
        return;
    const struct call_frame *root = parent->frames.items;
    push_root(stack, root->function, stack->tables->contexts.contexts.items[root->context].root);
    for (size_t i = 1; i < parent->frames.count; i++)
        push_frame(stack, parent->frames.items[i]);
    stack->last = parent->last;
    stack->losses_seen = parent->losses_seen;
    stack->is_stopped = stack->is_inherited = true;
}

static void remove_parked(struct call_stack *stack, size_t index)
{
    memmove(stack->parked.items + index, stack->parked.items + index + 1,
            (--stack->parked.count - index) * sizeof *stack->parked.items);
}

/* Keeps a copy of the open calls with them, unless that would make each switch slow. */
static void park_frames(struct call_stack *stack, call_frames frames)
{
    struct parked_stack parked = {.frames = frames};
    vec_foreach (call, &stack->calls) {
        if (stack->calls.count <= MAX_COPIED_DEPTH)
            vec_push(&parked.calls, *call);
        else
            stack->tables->transfers.transfers.items[call->transfer].is_cut_short = true;
    }
    if (stack->parked.count == MAX_PARKED) {
        parked_stack_free(&stack->parked.items[0]);
        remove_parked(stack, 0);
    }
    vec_push(&stack->parked, parked);
}

static void park(struct call_stack *stack)
{
    park_frames(stack, stack->frames);
    call_stack_close(stack, 0, stack->weight);
    stack->frames = (call_frames){0};
}

/* How many of the top frames a search may look at. */
static size_t search_reach(const struct call_stack *stack)
{
    return stack->tables->deep_searches < MAX_DEEP_SEARCHES
               ? stack->frames.count
               : MIN_OF(stack->frames.count, SHALLOW_REACH);
}

static void note_vain_search(struct call_stack *stack)
{
    const size_t reach = search_reach(stack);
    stack->tables->deep_searches += reach - MIN_OF(reach, SHALLOW_REACH);
}

/* The depth that is left when one of the top `reach` frames returns there; or zero. */
static size_t depth_after_return(const call_frames *frames, uint64_t place, size_t reach)
{
    for (size_t back = 1; back <= MIN_OF(frames->count, reach); back++)
        if (frames->items[frames->count - back].return_place == place)
            return physical_frame(frames, frames->count - back);
    return 0;
}

static bool resume_parked(struct call_stack *stack, uint64_t place)
{
    for (size_t i = 0; i < stack->parked.count; i++) {
        struct parked_stack parked = stack->parked.items[i];
        parked.frames.count = depth_after_return(&parked.frames, place, MAX_SHARED_FRAMES);
        if (parked.frames.count == 0)
            continue;
        remove_parked(stack, i);
        park(stack);
        stack->frames = parked.frames;
        vec_foreach (call, &parked.calls)
            if (call->frame < stack->frames.count)
                open_calls_add(&stack->calls, &stack->tables->transfers, call->transfer,
                               call->frame, call->is_tail, stack->weight);
        vec_free(&parked.calls);
        return true;
    }
    return false;
}

/* Goes to a return address: the top frame's, a waiting coroutine's, or one further down. */
static bool return_to(struct call_stack *stack, uint64_t place)
{
    call_frames *frames = &stack->frames;
    size_t depth = depth_after_return(frames, place, 1);
    if (!depth && resume_parked(stack, place))
        return true;
    if (!depth) {
        depth = depth_after_return(frames, place, search_reach(stack));
        if (!depth)
            note_vain_search(stack);
        /* What is above may be a coroutine that was started by a jump, and will go on. */
        if (depth && frames->count <= MAX_COPIED_DEPTH)
            park_frames(stack,
                        (call_frames){xcopy(frames->items, frames->count * sizeof *frames->items),
                                      frames->count, frames->count});
    }
    if (depth)
        cut_to(stack, depth);
    return depth > 0;
}

/*
 * Goes to the middle of a function on the stack, as longjmp and exceptions do. In a recursion,
 * longjmp means the innermost frame that has been at that place: the one that called setjmp.
 */
static bool unwind_to(struct call_stack *stack, const struct code_block *to)
{
    size_t chosen = 0;
    const size_t floor = stack->frames.count - search_reach(stack);
    for (size_t depth = stack->frames.count; depth > floor; depth--) {
        const struct call_frame *frame = &stack->frames.items[depth - 1];
        if (frame->function->family != to->function->family)
            continue;
        if (frame->sites_used & site_bit(to->place)) {
            chosen = depth;
            break;
        }
        chosen = chosen ?: depth;
    }
    if (chosen)
        cut_to(stack, chosen);
    return chosen > 0;
}

static enum context_root root_of(const struct call_stack *stack)
{
    return stack->tables->contexts.contexts.items[stack->frames.items[0].context].root;
}

static void start_coroutine(struct call_stack *stack, const struct code_block *to)
{
    park(stack);
    push_root(stack, to->function, ROOT_WHOLE);
    count_call(stack);
}

/* Goroutines switch so often that a root for each time would outgrow everything. */
static void restart_at_shared_root(struct call_stack *stack, const struct code_function *function,
                                   enum context_root root)
{
    struct id_map *roots = &stack->tables->goroutines.roots;
    const uint64_t key = id_pair(stack->life->thread, function->id << 1 | (root == ROOT_WHOLE));
    if (id_map_get(roots, key) == NO_ID)
        id_map_put(roots, key,
                   context_add_root(&stack->tables->contexts, stack->life->thread, function, root));
    vec_foreach (call, &stack->calls)
        stack->tables->transfers.transfers.items[call->transfer].is_cut_short = true;
    cut_to(stack, 0);
    vec_push(&stack->frames, (struct call_frame){.function = function,
                                                 .context = id_map_get(roots, key),
                                                 .is_shared_root = true});
}

static void return_in_goroutine(struct call_stack *stack, const struct code_block *to)
{
    struct goroutine_table *table = &stack->tables->goroutines;
    stack->goroutine_callers = goroutine_find(table, stack->life->process, to->place);
    if (stack->goroutine_callers != CALLERS_KNOWN) {
        restart_at_shared_root(stack, to->function,
                               to->function->go_role == GO_STARTS_STACK ? ROOT_WHOLE
                                                                        : ROOT_UNKNOWN);
        return;
    }
    restart_at_shared_root(stack, table->found.items[0].function, ROOT_WHOLE);
    for (size_t i = 1; i < table->found.count; i++)
        push_frame(stack, table->found.items[i]);
}

static void leave_goroutine(struct call_stack *stack, const struct arrival *arrival)
{
    goroutine_park(&stack->tables->goroutines, stack->life->process, &stack->frames,
                   root_of(stack) == ROOT_WHOLE          ? CALLERS_KNOWN
                   : stack->frames.items->is_shared_root ? stack->goroutine_callers
                                                         : CALLERS_DIFFER);
    restart_at_shared_root(stack, arrival->from->function, ROOT_WHOLE);
    push_frame(stack, (struct call_frame){.return_place = arrival->return_place,
                                          .site = arrival->from,
                                          .function = arrival->function});
    count_call(stack);
}

static void enter_goroutine(struct call_stack *stack, const struct code_block *to)
{
    if (to->starts_function) {
        restart_at_shared_root(stack, to->function, ROOT_WHOLE);
        count_call(stack);
        return;
    }
    return_in_goroutine(stack, to);
}

void call_stack_return(struct call_stack *stack, const struct code_block *to)
{
    const size_t physical = top_physical_frame(stack);
    struct call_frame *frame = &stack->frames.items[physical];
    if (frame->is_signal && !frame->has_returned && frame->return_place != to->place) {
        frame->has_returned = true;
        cut_to(stack, physical + 1);
        replace_top(stack, to->function);
    } else if (stack->frames.items->is_shared_root && frame->return_place != to->place) {
        return_in_goroutine(stack, to);
    } else if (return_to(stack, to->place)) {
        return;
    } else if (to->starts_function) {
        start_coroutine(stack, to);
    } else if (physical == 0 && root_of(stack) != ROOT_WHOLE) {
        const uint32_t caller = context_add_caller(&stack->tables->contexts, frame->context, to);
        cut_to(stack, 0);
        vec_push(&stack->frames, (struct call_frame){.function = to->function, .context = caller});
    } else if (!unwind_to(stack, to)) {
        park(stack);
        push_root(stack, to->function, ROOT_UNKNOWN);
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
    cut_to(stack, (kept == stack->frames.count ? physical : kept) + 1);
    if (is_replaced)
        replace_top(stack, function);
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
    const size_t physical = top_physical_frame(stack);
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
    push_frame(stack, (struct call_frame){.return_place = frames[physical].return_place,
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
    replace_top(stack, arrival->to->function);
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
    const size_t physical = top_physical_frame(stack);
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
        start_coroutine(stack, to);
        return;
    }
    if (is_indirect && to->function->is_entry_point && !top->is_linkage) {
        restart(stack, to, ROOT_WHOLE);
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
    count_call(stack);
}

/* A computed goto that went through a retpoline. */
static bool jump_through_thunk(struct call_stack *stack, const struct code_block *to)
{
    const struct call_frame thunk = *vec_last(&stack->frames);
    if (!thunk.is_linkage || !thunk.is_tail || thunk.site->function->family != to->function->family)
        return false;
    const size_t frame = stack->frames.count - 2;
    cut_to(stack, frame + 1);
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
        leave_goroutine(stack, arrival);
    else if (arrival->from->function->go_role == GO_RESUMES_STACK)
        enter_goroutine(stack, to);
    else if (vec_last(&stack->frames)->is_linkage)
        leave_linkage(stack, arrival);
    else if (return_to(stack, to->place) || unwind_to(stack, to))
        return;
    else if (root_of(stack) == ROOT_WHOLE)
        enter_by_jump(stack, arrival);
    else
        restart(stack, to, root_of(stack));
}

static void start(struct call_stack *stack, const struct code_block *to)
{
    const bool is_new_thread = stack->life->birth == BIRTH_THREAD && stack->tables->sees_births &&
                               !to->starts_function && !stack->last;
    const bool is_program_start = to->starts_function && to->function->is_entry_point;
    restart(stack, to, is_new_thread || is_program_start ? ROOT_WHOLE : ROOT_UNKNOWN);
    /* A snapshot may begin at a function's start, but it did not see the call. */
    if (to->starts_function && (stack->last || is_program_start || stack->tables->sees_births))
        count_call(stack);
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
    const size_t physical = top_physical_frame(stack);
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
            cut_to(stack, physical);
        }
    }
    if (to->place == paused.return_place)
        return;
    if (is_suspect) {
        restart(stack, to, ROOT_AFTER_GAP);
    } else if (to->starts_function) {
        push_frame(stack, (struct call_frame){.return_place = paused.return_place,
                                              .site = paused.site,
                                              .function = to->function,
                                              .is_signal = true});
        count_call(stack);
    } else if (to->function->family != paused.site->function->family &&
               !return_to(stack, to->place) && !unwind_to(stack, to)) {
        restart(stack, to, ROOT_UNKNOWN);
    }
}

void call_stack_resume(struct call_stack *stack, const struct code_block *to)
{
    const bool is_suspect = stack->losses_seen != stack->tables->losses;
    if (stack->is_broken)
        restart(stack, to, ROOT_AFTER_GAP);
    else if (stack->frames.count == 0)
        start(stack, to);
    else if (stack->is_inherited && to->place != code_block_end_place(stack->last))
        restart(stack, to, ROOT_UNKNOWN);
    else
        resume_after_stop(stack, to, is_suspect);
    stack->losses_seen = stack->tables->losses;
    stack->is_stopped = stack->is_broken = stack->is_inherited = false;
}
