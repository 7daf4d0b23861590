#include "symbolize/evidence/trace/stacks/far_returns.h"

enum {
    MAX_PARKED = 4096,
    MAX_COPIED_DEPTH = 1024,
    /* Coroutines that switch through the same functions look alike until those have returned. */
    MAX_SHARED_FRAMES = 6,
    /* This is for a whole trace, and keeps deep stacks from costing their square. */
    MAX_DEEP_SEARCHES = 1 << 26,
    SHALLOW_REACH = 256,
};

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

void call_stack_park(struct call_stack *stack)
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
        call_stack_park(stack);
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

bool call_stack_return_to(struct call_stack *stack, uint64_t place)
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
        call_stack_cut_to(stack, depth);
    return depth > 0;
}

/* In a recursion, longjmp means the innermost frame that has been at that place, as setjmp has. */
bool call_stack_unwind_to(struct call_stack *stack, const struct code_block *to)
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
        call_stack_cut_to(stack, chosen);
    return chosen > 0;
}

void call_stack_start_coroutine(struct call_stack *stack, const struct code_block *to)
{
    call_stack_park(stack);
    call_stack_push_root(stack, to->function, ROOT_WHOLE);
    call_stack_count_call(stack);
}
