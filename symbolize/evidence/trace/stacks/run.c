#include "symbolize/evidence/trace/stacks/run.h"

#include "symbolize/evidence/trace/stacks/detours.h"

/* These are constants in the loop's copies for the usual reports, which lose the tests for them. */
struct run_mode {
    bool counts_transfers;
    bool is_counting;
    struct run_extras extras;
};

/* What nearly every step changes. It lives in registers, and goes back for all that is rare. */
struct run {
    struct run_mode mode;
    struct call_stack *stack;
    struct stack_tables *tables;
    struct path_cost *cost; /* the last */
    struct call_frame *top;
    const struct call_frame *last_room;
    struct branch_history history;
    uint64_t weight;
};

static ALWAYS_INLINE size_t top_index(const struct run *run)
{
    return (size_t)(run->top - run->stack->frames.items);
}

static ALWAYS_INLINE void take_frames(struct run *run)
{
    const call_frames *frames = &run->stack->frames;
    run->top = vec_last(frames);
    run->last_room = frames->items + frames->capacity - 1;
}

static ALWAYS_INLINE void put_back(const struct run *run)
{
    run->stack->frames.count = top_index(run) + 1;
    run->stack->history = run->history;
    run->stack->weight = run->weight;
}

/* Makes the path's cost in the top frame the last. */
static ALWAYS_INLINE void find_cost(struct run *run, const struct code_path *path)
{
    struct path_cost *expected = run->tables->contexts.costs.items + run->cost->next;
    if (RARELY(expected->path != path || expected->context != run->top->context))
        expected = path_cost_find(&run->tables->contexts, run->cost, run->top->context, path);
    run->cost = expected;
}

/* Counts the transfer into the top frame, from its site in the frame below. */
static ALWAYS_INLINE void count_entry(struct run *run, const struct code_block *target,
                                      bool is_indirect)
{
    struct transfer_table *table = &run->tables->transfers;
    const struct call_frame *frame = run->top;
    uint32_t *known = &run->tables->contexts.contexts.items[frame->context].transfer;
    if (RARELY(!*known || table->transfers.items[*known - 1].target != target))
        *known = 1 + call_stack_transfer(run->stack, top_index(run) - 1, frame->site, target,
                                         is_indirect ? TRANSFER_INDIRECT : TRANSFER_DIRECT);
    const uint32_t id = *known - 1;
    transfer_take(table, &table->transfers.items[id], &run->history, run->mode.is_counting);
    while (frame->is_tail)
        frame--;
    call_stack_open_call(run->stack, id, (size_t)(frame - run->stack->frames.items),
                         run->top->is_tail, run->weight);
}

static ALWAYS_INLINE void take_call(struct run *run, const struct code_path *path)
{
    const struct arrival *arrival = path->arrival;
    if (RARELY(run->top == run->last_room)) {
        put_back(run);
        run->stack->last = arrival->from;
        call_stack_reserve(run->stack);
        take_frames(run);
    }
    find_cost(run, path);
    if (RARELY(run->cost->outcome == NO_ID))
        run->cost->outcome = context_enter(&run->tables->contexts, run->top->context, arrival->from,
                                           SITE_BRANCHES, arrival->function);
    run->top->sites_used |= arrival->site_bit;
    *++run->top = (struct call_frame){.return_place = arrival->return_place,
                                      .site = arrival->from,
                                      .function = arrival->function,
                                      .context = run->cost->outcome,
                                      .is_linkage = arrival->enters_linkage};
    if (run->mode.counts_transfers && arrival->may_dispatch)
        count_entry(run, arrival->to, arrival->is_indirect);
}

/* The function takes the stub's place in its frame. */
static ALWAYS_INLINE void leave_stub(struct run *run, const struct code_path *path)
{
    const struct arrival *arrival = path->arrival;
    struct call_frame *top = run->top;
    find_cost(run, path);
    if (RARELY(run->cost->outcome == NO_ID))
        run->cost->outcome = context_enter(&run->tables->contexts, top[-1].context, top->site,
                                           SITE_BRANCHES, arrival->function);
    top->function = arrival->function;
    top->context = run->cost->outcome;
    top->is_linkage = false;
    if (run->mode.counts_transfers)
        count_entry(run, arrival->to, top->site->role >= FLOW_INDIRECT_JUMP);
}

static ALWAYS_INLINE void take_return(struct run *run, const struct code_path *path)
{
    if (run->top->is_tail || run->top->is_measured) {
        while (run->top->is_tail)
            run->top--;
        if (run->mode.counts_transfers)
            call_stack_close(run->stack, top_index(run), run->weight);
    }
    run->top--;
    find_cost(run, path);
}

static ALWAYS_INLINE void take_jump(struct run *run, const struct code_path *path)
{
    find_cost(run, path);
    if (!run->mode.counts_transfers)
        return;
    struct call_stack *stack = run->stack;
    struct transfer_table *table = &run->tables->transfers;
    if (RARELY(run->cost->outcome == NO_ID))
        run->cost->outcome = call_stack_transfer(stack, top_index(run), path->arrival->from,
                                                 path->arrival->to, TRANSFER_IN_FRAME);
    const uint32_t id = run->cost->outcome;
    struct transfer *transfer = &table->transfers.items[id];
    transfer_take_plain(table, transfer, &run->history, run->mode.is_counting);
    struct open_jump *open = stack->jumps.count ? vec_last(&stack->jumps) : NULL;
    if (open && stack->frames.items + open->frame == run->top && open->family) {
        open_jump_charge(open, table, run->weight);
        if (run->mode.is_counting)
            transfer_count_pair(table, open->target, transfer);
        open->transfer = id;
        open->target = transfer->target;
        return;
    }
    run->top->is_measured = true;
    open_jumps_add(&stack->jumps, table,
                   (struct open_jump){.frame = (uint32_t)top_index(run),
                                      .family = path->arrival->function->family,
                                      .transfer = id,
                                      .is_charged = true,
                                      .target = transfer->target},
                   run->weight);
}

static ALWAYS_INLINE void take_unusual(struct run *run, const struct code_path *path)
{
    put_back(run);
    if (path->kind == STEP_RETURN)
        call_stack_return(run->stack, path->arrival->to);
    else if (path->kind == STEP_ESCAPE)
        call_stack_escape(run->stack, path->arrival);
    else if (path->kind != STEP_RESUME)
        call_stack_tail_call(run->stack, path->arrival);
    take_frames(run);
    find_cost(run, path);
}

static uint64_t take_time(struct time_to_share *left, uint64_t instructions)
{
    if (instructions == 0 || left->time_ns == 0)
        return 0;
    const uint64_t share =
        (uint64_t)((unsigned __int128)left->time_ns * instructions / left->instructions);
    left->time_ns -= share;
    left->instructions -= instructions;
    return share;
}

static void add_time(struct context_table *table, const struct path_cost *cost, uint64_t time)
{
    if (table->times.count < table->costs.count)
        vec_resize(&table->times, table->costs.count);
    table->times.items[cost - table->costs.items] += time;
}

static ALWAYS_INLINE void count_path(struct run *run, const struct code_path *path)
{
    const struct run_mode mode = run->mode;
    const uint64_t weight = mode.extras.time ? take_time(mode.extras.time, path->instruction_count)
                                             : path->instruction_count;
    if (mode.counts_transfers)
        history_add(&run->history, &path->footprint);
    if (!mode.is_counting)
        return;
    run->cost->count++;
    if (mode.extras.time)
        add_time(&run->tables->contexts, run->cost, weight);
    if (mode.counts_transfers)
        run->weight += weight;
    if (mode.extras.timeline)
        timeline_add(mode.extras.timeline, &run->tables->contexts, path_cost_context(run->cost),
                     weight);
}

static ALWAYS_INLINE const union step *take_paths(struct call_stack *stack, const union step *step,
                                                  const union step *end, struct run_mode mode)
{
    struct context_table *contexts = &stack->tables->contexts;
    struct run run = {.mode = mode,
                      .stack = stack,
                      .tables = stack->tables,
                      .cost = contexts->costs.items + contexts->last_cost,
                      .history = stack->history,
                      .weight = stack->weight};
    take_frames(&run);
    for (const union step *const first = step; step < end; step++) {
        const struct code_path *path = step->path;
        if (path->kind == STEP_CALL)
            take_call(&run, path);
        else if (path->kind == STEP_RETURN && run.top->return_place == path->place)
            take_return(&run, path);
        else if (path->kind == STEP_PLAIN)
            find_cost(&run, path);
        else if (path->kind == STEP_JUMP)
            take_jump(&run, path);
        else if (path->kind == STEP_FROM_STUB && run.top->is_linkage)
            leave_stub(&run, path);
        else if (RARELY(path->kind < STEP_RESUME || step == first))
            take_unusual(&run, path);
        else
            break;
        count_path(&run, path);
    }
    put_back(&run);
    contexts->last_cost = (uint32_t)(run.cost - contexts->costs.items);
    stack->last = step[-1].path->last;
    return step;
}

const union step *run_take_paths(struct call_stack *stack, struct run_extras extras,
                                 const union step *step, const union step *end)
{
    const struct run_mode mode = {stack->tables->counts_transfers, stack->tables->is_counting,
                                  extras};
    if (!mode.is_counting || extras.time || extras.timeline)
        return take_paths(stack, step, end, mode);
    if (mode.counts_transfers)
        return take_paths(stack, step, end,
                          (struct run_mode){.counts_transfers = true, .is_counting = true});
    return take_paths(stack, step, end, (struct run_mode){.is_counting = true});
}
