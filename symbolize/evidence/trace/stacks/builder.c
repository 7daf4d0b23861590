/*
 * How a branch trace becomes a profile
 *
 * Trace hardware writes down only what the code cannot tell: which way each conditional branch
 * went, and where each indirect one led. A decoder walks the program's code with those answers,
 * and so learns every instruction that ran. It learns no stack, and a second of trace is billions
 * of instructions. The builder has to supply the stacks, at the price of a few loads for a dozen
 * instructions. Decoders run in parallel, each on its own segment of the trace, but a stack depends
 * on all that went before. There is therefore one builder, which takes their steps in the order in
 * which they ran, and it sets the speed of a report.
 *
 * Paths. A step is a path (graph.h): an arrival, such as a call, a return or a jump, and the blocks
 * that follow it in the same frame, for up to five conditional branches. Each path is made once and
 * shared, so a step is one pointer. Only the arrival can change the stack. Where a decoder cuts the
 * code into paths is its own affair, and no count may depend on it.
 *
 * Contexts. Each thread has a shadow of its call stack, and each frame of that has a context
 * (contexts.h): a function, as called from one site in another context. Contexts make up a tree,
 * and the builder's whole work is to count how often each path ran in each of them:
 *
 *     arrival       blocks   counted in   stack afterwards
 *     call of f     a b      main         main > f
 *     call of g     c        main > f     main > f > g
 *     return to f   d e      main > f     main > f
 *
 * Such a count is a path_cost. It remembers the context that it enters and the cost that came after
 * it last time, so code that repeats itself needs no search. Names, lines and inlined frames play
 * no part here: collect.c multiplies the counts out into the profile's stacks when all is over.
 *
 * Calls and returns are handled in this file. Programs also leave functions by tail calls, longjmp,
 * exceptions, signals and switches between coroutines, and traces have gaps: call_stack.c has the
 * rules for those. A PLT stub or a retpoline is "linkage". It gets a frame, which its target then
 * takes over, so that the caller seems to have called the target.
 *
 * Folding. A recursive program, such as a parser or a tree walker, can have as many contexts as it
 * makes calls. Once the tree is large, a call whose site and function are already on the stack is
 * marked as a repeat, and what it calls is hung under the nearest caller that is none. The shadow
 * stack keeps every frame, so returns still match; it is only the tree that stops getting deeper.
 *
 * Transfers. For a dispatch report the builder also counts each indirect branch by context, site
 * and target (transfers.h). The cost under a call's target can be read from the tree. A jump within
 * a function, as from one handler of an interpreter to the next, enters no context. It is kept as
 * the frame's "open jump", and is charged with all that the thread runs until the frame's next one.
 * Calls are measured in the same way (open_calls.h), for when folding has spoilt the tree. What
 * leaves a dispatcher, such as Julia's ijl_apply_generic, belongs to the site that called it.
 *
 * Prediction. An indirect branch is cheap if the CPU guesses its target, and a trace does not say
 * whether it did. So each transfer is put to two models. One expects the site's last target again,
 * as old CPUs did. The other (predictor.h) remembers what followed the same history of branches
 * before, as new ones do, and so learns cycles, and targets that follow from a recent condition.
 * Real CPUs mostly lie between the two. The history (history.h) is each thread's own, and takes in
 * a whole path with two shifts, from a footprint that was worked out when the path was made.
 */
#include "symbolize/evidence/trace/stacks/builder.h"

#include "core/base/limits.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

static int compare_forks(const void *left, const void *right)
{
    return COMPARE(((const struct pending_fork *)right)->child->time,
                   ((const struct pending_fork *)left)->child->time);
}

void builder_init(struct builder *builder, const struct trace_recording *recording,
                  struct code_graph *graph, struct builder_options options)
{
    *builder = (struct builder){
        .options = options,
        .graph = graph,
        .tables = {.counts_transfers = options.counts_transfers,
                   .is_counting = options.from_ns == 0,
                   .sees_births =
                       !trace_recording_is_snapshot(recording) && !recording->is_excerpt},
    };
    context_table_init(&builder->tables.contexts);
    vec_resize(&builder->threads, recording->machine->threads.count);
    vec_foreach (lives, &recording->lives) {
        vec_foreach (life, lives) {
            builder->threads.items[life->thread].stack =
                (struct call_stack){.tables = &builder->tables, .life = life};
            if (life->birth == BIRTH_FORK)
                vec_push(&builder->threads.items[life->parent].forks, (struct pending_fork){life});
        }
    }
    vec_foreach (thread, &builder->threads)
        vec_sort(&thread->forks, compare_forks);
}

void builder_free(struct builder *builder)
{
    vec_foreach (thread, &builder->threads) {
        call_stack_free(&thread->stack);
        vec_free(&thread->forks);
    }
    vec_free(&builder->threads);
    goroutine_table_free(&builder->tables.goroutines);
    context_table_free(&builder->tables.contexts);
    transfer_table_free(&builder->tables.transfers);
    timeline_free(&builder->timeline);
    succession_table_free(&builder->successions);
}

void builder_finish(struct builder *builder)
{
    vec_foreach (thread, &builder->threads)
        call_stack_close(&thread->stack, 0);
}

/* The parent is still in its system call when it, or its child, first runs after a fork. */
static void complete_forks(struct builder *builder, struct traced_thread *parent, uint64_t time)
{
    for (; parent->forks.count && vec_last(&parent->forks)->child->time <= time;
         parent->forks.count--) {
        struct call_stack *child =
            &builder->threads.items[vec_last(&parent->forks)->child->thread].stack;
        if (child->frames.count == 0)
            call_stack_inherit(child, &parent->stack);
    }
}

static void plan_time(struct builder *builder, uint64_t time, const union step *step,
                      const union step *end)
{
    builder->unspent_time = builder->unweighed_instructions = 0;
    for (; step < end && step->path->kind < STEP_TIME; step++)
        builder->unweighed_instructions += step->path->instruction_count;
    if (step < end && step->path->kind == STEP_TIME)
        builder->unspent_time =
            MIN_OF(step[1].value - time, MAX_TOTAL_WEIGHT - builder->planned_time);
    builder->planned_time += builder->unspent_time;
}

static uint64_t take_time(struct builder *builder, uint64_t instructions)
{
    if (instructions == 0 || builder->unspent_time == 0)
        return 0;
    const uint64_t share = (uint64_t)((unsigned __int128)builder->unspent_time * instructions /
                                      builder->unweighed_instructions);
    builder->unspent_time -= share;
    builder->unweighed_instructions -= instructions;
    return share;
}

static void pass_time(struct builder *builder, struct call_stack *stack, const union step *mark,
                      const union step *end)
{
    const uint64_t time = mark[1].value;
    builder->first_time = builder->first_time ?: time;
    builder->last_time = MAX_OF(builder->last_time, time);
    const uint64_t elapsed = time - MIN_OF(time, builder->first_time);
    builder->tables.is_counting =
        elapsed >= builder->options.from_ns && elapsed < builder->options.to_ns;
    complete_forks(builder, &builder->threads.items[stack->life->thread], time);
    if (builder->options.weighs_time)
        plan_time(builder, time, mark + 2, end);
}

static void pass_mark(struct builder *builder, struct call_stack *stack, const union step *mark,
                      const union step *end)
{
    if (mark->path->kind == STEP_TIME)
        pass_time(builder, stack, mark, end);
    stack->is_stopped |= mark->path->kind == STEP_STOP || mark->path->kind == STEP_GAP;
    if (mark->path->kind != STEP_GAP)
        return;
    builder->gaps[mark[1].value]++;
    /* Missing code hides no more than a filter does. Lost trace may have been any thread's. */
    if (mark[1].value != GAP_MISSING_CODE) {
        stack->is_broken = true;
        builder->tables.losses += builder->options.loses_across_threads;
    }
}

/* Whether the block could have run straight after the stack's last, with nothing between them. */
static bool can_follow(const struct call_stack *stack, const struct code_block *to)
{
    const struct code_block *last = stack->last;
    if (!last || stack->is_stopped || last->flow == FLOW_NEXT || last->flow == FLOW_FAR)
        return false;
    return last->flow > FLOW_CALL || to->place == last->place + (uint64_t)last->distance ||
           (last->flow == FLOW_CONDITIONAL && to->place == code_block_end_place(last));
}

static uint32_t enter_call(struct call_stack *stack, const struct arrival *arrival)
{
    return context_enter(&stack->tables->contexts, vec_last(&stack->frames)->context, arrival->from,
                         SITE_BRANCHES, arrival->to->function);
}

/* Counts the transfer into the top frame, from its site in the frame below. */
ALWAYS_INLINE void count_entry(struct call_stack *stack, const struct code_block *target,
                               enum transfer_kind kind)
{
    struct stack_tables *tables = stack->tables;
    const struct call_frame *top = vec_last(&stack->frames);
    uint32_t *known = &tables->contexts.contexts.items[top->context].transfer;
    if (!*known || tables->transfers.transfers.items[*known - 1].target != target)
        *known = 1 + call_stack_transfer(stack, stack->frames.count - 2, top->site, target, kind);
    struct transfer *transfer = &tables->transfers.transfers.items[*known - 1];
    if (top->is_tail || transfer->enters_dispatcher || transfer->leaves_dispatcher) {
        call_stack_enter_target(stack, *known - 1);
        return;
    }
    /* The same for a plain call, which is far the commonest. */
    transfer_take_plain(&tables->transfers, transfer, &stack->history, tables->is_counting);
    open_calls_add(&stack->calls, &tables->transfers, *known - 1, (uint32_t)stack->frames.count - 1,
                   false, stack->weight);
}

ALWAYS_INLINE void push_call(struct call_frame *caller, const struct arrival *arrival,
                             uint32_t context)
{
    caller->sites_used |= site_bit(arrival->return_place);
    caller[1] = (struct call_frame){.return_place = arrival->return_place,
                                    .site = arrival->from,
                                    .function = arrival->function,
                                    .context = context,
                                    .is_linkage = arrival->enters_linkage};
}

ALWAYS_INLINE struct path_cost *take_call(struct call_stack *stack, const struct code_path *path,
                                          bool counts_transfers)
{
    const struct arrival *arrival = path->arrival;
    if (__builtin_expect(stack->frames.count == stack->frames.capacity, 0)) {
        stack->last = arrival->from;
        call_stack_reserve(stack);
    }
    struct call_frame *caller = vec_last(&stack->frames);
    struct path_cost *cost = path_cost_of(&stack->tables->contexts, caller->context, path);
    if (__builtin_expect(cost->outcome == NO_ID, 0))
        cost->outcome = enter_call(stack, arrival);
    push_call(caller, arrival, cost->outcome);
    stack->frames.count++;
    if (counts_transfers && arrival->may_dispatch)
        count_entry(stack, arrival->to, arrival->is_indirect ? TRANSFER_INDIRECT : TRANSFER_DIRECT);
    return cost;
}

/* The function takes the stub's place in its frame. */
ALWAYS_INLINE struct path_cost *leave_stub(struct call_stack *stack, const struct code_path *path,
                                           bool counts_transfers)
{
    struct context_table *contexts = &stack->tables->contexts;
    const struct arrival *arrival = path->arrival;
    struct call_frame *top = vec_last(&stack->frames);
    struct path_cost *cost = path_cost_of(contexts, top->context, path);
    if (__builtin_expect(cost->outcome == NO_ID, 0))
        cost->outcome =
            context_enter(contexts, top[-1].context, top->site, SITE_BRANCHES, arrival->function);
    top->function = arrival->function;
    top->context = cost->outcome;
    top->is_linkage = false;
    if (counts_transfers)
        count_entry(stack, arrival->to,
                    top->site->role >= FLOW_INDIRECT_JUMP ? TRANSFER_INDIRECT : TRANSFER_DIRECT);
    return cost;
}

ALWAYS_INLINE void take_return(struct call_stack *stack, const struct code_path *path,
                               bool counts_transfers)
{
    const struct call_frame *top = vec_last(&stack->frames);
    if (__builtin_expect(top->return_place != path->place, 0)) {
        call_stack_return(stack, path->arrival->to);
        return;
    }
    while (top->is_tail)
        top--;
    stack->frames.count = (size_t)(top - stack->frames.items);
    if (!counts_transfers)
        return;
    while (stack->calls.count && vec_last(&stack->calls)->frame >= stack->frames.count)
        open_calls_close(&stack->calls, &stack->tables->transfers, stack->weight);
    if (stack->jumps.count && vec_last(&stack->jumps)->frame >= stack->frames.count)
        call_stack_close(stack, stack->frames.count);
}

/* As call_stack_jump(), for the next round of an interpreter's loop, which is far the commonest. */
ALWAYS_INLINE void take_next_round(struct transfer_table *transfers, struct open_jump *open,
                                   const struct path_cost *cost,
                                   const struct branch_history *history, uint64_t weight)
{
    struct transfer *transfer = &transfers->transfers.items[cost->outcome];
    transfers->transfers.items[open->transfer].weight += weight - open->since;
    transfer_count_pair(transfers, open->target, cost->outcome);
    open->transfer = cost->outcome;
    open->since = weight;
    open->target = transfer->target;
    transfer_take_plain(transfers, transfer, history, true);
}

ALWAYS_INLINE void count_jump(struct call_stack *stack, struct path_cost *cost)
{
    struct transfer_table *transfers = &stack->tables->transfers;
    const struct arrival *arrival = cost->path->arrival;
    const size_t frame = stack->frames.count - 1;
    if (__builtin_expect(cost->outcome == NO_ID, 0))
        cost->outcome =
            call_stack_transfer(stack, frame, arrival->from, arrival->to, TRANSFER_IN_FRAME);
    struct open_jump *open = stack->jumps.count ? vec_last(&stack->jumps) : NULL;
    if (!open || open->frame != frame || !open->family || !stack->tables->is_counting) {
        call_stack_jump(stack, (struct open_jump){.frame = frame,
                                                  .family = arrival->function->family,
                                                  .transfer = cost->outcome,
                                                  .is_charged = true,
                                                  .target = arrival->to});
        return;
    }
    take_next_round(transfers, open, cost, &stack->history, stack->weight);
}

static void take_resumption(struct builder *builder, struct call_stack *stack,
                            const struct code_block *to);

/* Brings the stack to where the path runs, and returns the path's cost there. */
ALWAYS_INLINE struct path_cost *arrive(struct builder *builder, struct call_stack *stack,
                                       const struct code_path *path, bool counts_transfers)
{
    if (path->kind == STEP_CALL)
        return take_call(stack, path, counts_transfers);
    if (path->kind == STEP_RETURN) {
        take_return(stack, path, counts_transfers);
    } else if (path->kind > STEP_JUMP) {
        if (path->kind == STEP_FROM_STUB && vec_last(&stack->frames)->is_linkage)
            return leave_stub(stack, path, counts_transfers);
        if (path->kind == STEP_RESUME)
            take_resumption(builder, stack, path->arrival->to);
        else
            (path->kind == STEP_ESCAPE ? call_stack_escape : call_stack_tail_call)(stack,
                                                                                   path->arrival);
    }
    struct path_cost *cost =
        path_cost_of(&builder->tables.contexts, vec_last(&stack->frames)->context, path);
    if (counts_transfers && path->kind == STEP_JUMP)
        count_jump(stack, cost);
    return cost;
}

/* Where a segment ends on a branch, only the next one tells where that went. */
static void take_resumption(struct builder *builder, struct call_stack *stack,
                            const struct code_block *to)
{
    if (!can_follow(stack, to)) {
        call_stack_resume(stack, to);
        return;
    }
    const struct arrival *arrival = code_graph_arrival(builder->graph, stack->last, to);
    const struct code_path *path = code_graph_partial(builder->graph, arrival, 0);
    arrive(builder, stack, path, builder->tables.counts_transfers)->count +=
        builder->tables.is_counting;
    history_add(&stack->history, &path->footprint);
}

static void add_time(struct context_table *table, const struct path_cost *cost, uint64_t time)
{
    if (table->times.count < table->costs.count)
        vec_resize(&table->times, table->costs.count);
    table->times.items[cost - table->costs.items] += time;
}

static void count_succession(struct builder *builder, const struct call_stack *stack,
                             const struct code_path *previous, const struct code_path *path)
{
    const struct code_block *from = previous ? previous->last : stack->last;
    if (path->kind == STEP_RESUME && !can_follow(stack, path->arrival->to))
        from = NULL;
    succession_count(&builder->successions, stack->life->thread, from, path);
}

/* What nearly every step changes. It lives in registers, and goes back for all that is rare. */
struct run {
    struct path_cost *costs;
    struct path_cost *cost; /* the last */
    struct call_frame *top;
    struct branch_history history;
    uint64_t weight;
};

ALWAYS_INLINE struct run run_of(const struct call_stack *stack)
{
    const struct context_table *table = &stack->tables->contexts;
    return (struct run){table->costs.items, table->costs.items + table->last_cost,
                        vec_last(&stack->frames), stack->history, stack->weight};
}

ALWAYS_INLINE void run_put_back(const struct run *run, struct call_stack *stack)
{
    stack->tables->contexts.last_cost = (uint32_t)(run->cost - run->costs);
    stack->frames.count = (size_t)(run->top - stack->frames.items) + 1;
    stack->history = run->history;
    stack->weight = run->weight;
}

ALWAYS_INLINE struct path_cost *run_cost(struct run *run, struct context_table *table,
                                         const struct code_path *path, uint32_t context)
{
    struct path_cost *cost = run->costs + run->cost->next;
    if (__builtin_expect(cost->path != path || cost->context != context, 0)) {
        table->last_cost = (uint32_t)(run->cost - run->costs);
        const uint32_t id = path_cost_find(table, context, path);
        run->costs = table->costs.items;
        run->cost = run->costs + table->last_cost;
        cost = run->costs + id;
    }
    return cost;
}

/* The lowest frame whose return closes an open call or jump. */
ALWAYS_INLINE const struct call_frame *guarded_frame(const struct call_stack *stack)
{
    const size_t call = stack->calls.count ? vec_last(&stack->calls)->frame : 0;
    const size_t jump = stack->jumps.count ? vec_last(&stack->jumps)->frame : 0;
    return stack->frames.items + MAX_OF(call, jump);
}

/*
 * Counts steps as take_steps() would, for as long as they are plain, direct calls or their returns,
 * or the next round of an interpreter's loop. Returns the first that is not.
 */
ALWAYS_INLINE const union step *take_usual_steps(struct call_stack *stack, const union step *step,
                                                 const union step *end, bool counts_transfers)
{
    struct context_table *table = &stack->tables->contexts;
    struct transfer_table *transfers = &stack->tables->transfers;
    const struct call_frame *const last_frame = stack->frames.items + stack->frames.capacity - 1;
    const struct call_frame *const guarded = guarded_frame(stack);
    struct open_jump *const jump =
        stack->jumps.count && vec_last(&stack->jumps)->family ? vec_last(&stack->jumps) : NULL;
    const struct call_frame *const jumping = jump ? stack->frames.items + jump->frame : NULL;
    struct run run = run_of(stack);
    for (; step < end; step++) {
        const struct code_path *path = step->path;
        struct path_cost *cost;
        if (path->kind == STEP_PLAIN || (path->kind == STEP_JUMP && !counts_transfers)) {
            cost = run_cost(&run, table, path, run.top->context);
        } else if (path->kind == STEP_CALL) {
            if (run.top == last_frame || (counts_transfers && path->arrival->may_dispatch))
                break;
            cost = run_cost(&run, table, path, run.top->context);
            if (cost->outcome == NO_ID)
                break;
            push_call(run.top++, path->arrival, cost->outcome);
        } else if (path->kind == STEP_RETURN) {
            if (run.top->return_place != path->place || run.top->is_tail || run.top <= guarded)
                break;
            cost = run_cost(&run, table, path, (--run.top)->context);
        } else if (path->kind == STEP_JUMP && jump && run.top == jumping) {
            cost = run_cost(&run, table, path, run.top->context);
            if (cost->outcome == NO_ID)
                break;
            const struct branch_history history = run.history;
            take_next_round(transfers, jump, cost, &history, run.weight);
        } else {
            break;
        }
        run.cost = cost;
        cost->count++;
        if (counts_transfers) {
            history_add(&run.history, &path->footprint);
            run.weight += path->instruction_count;
        }
    }
    run_put_back(&run, stack);
    return step;
}

/* The flags are constants in each copy of this loop. */
ALWAYS_INLINE void take_steps(struct builder *builder, struct call_stack *stack,
                              const union step *step, const union step *end, bool counts_transfers,
                              bool is_plain)
{
    const struct code_path *previous = NULL;
    for (; step < end; step++) {
        if (is_plain && stack->frames.count) {
            const union step *const first = step;
            step = take_usual_steps(stack, step, end, counts_transfers);
            previous = step == first ? previous : step[-1].path;
            if (step == end)
                break;
        }
        const struct code_path *path = step->path;
        if (__builtin_expect(path->kind >= STEP_RESUME, 0)) {
            stack->last = previous ? previous->last : stack->last;
            if (path->kind > STEP_RESUME) {
                pass_mark(builder, stack, step++, end);
                continue;
            }
        }
        if (!is_plain && builder->options.counts_successions && builder->tables.is_counting)
            count_succession(builder, stack, previous, path);
        struct path_cost *cost = arrive(builder, stack, path, counts_transfers);
        previous = path;
        if (counts_transfers)
            history_add(&stack->history, &path->footprint);
        uint64_t weight = path->instruction_count;
        if (!is_plain && builder->options.weighs_time)
            weight = take_time(builder, weight);
        if (!is_plain && !builder->tables.is_counting)
            continue;
        cost->count++;
        if (!is_plain && builder->options.weighs_time)
            add_time(&builder->tables.contexts, cost, weight);
        if (counts_transfers)
            stack->weight += weight;
        if (!is_plain && builder->options.keeps_timeline)
            timeline_add(&builder->timeline, &builder->tables.contexts, path_cost_context(cost),
                         weight);
    }
    stack->last = previous ? previous->last : stack->last;
}

bool builder_take(void *context, const struct stint *stint, const union step *steps, size_t count)
{
    struct builder *builder = context;
    const struct builder_options *options = &builder->options;
    const struct thread_life *life = stint->life;
    struct call_stack *stack = &builder->threads.items[life->thread].stack;
    if (life->birth == BIRTH_FORK && !stack->last)
        complete_forks(builder, &builder->threads.items[life->parent], life->time);
    if (options->weighs_time || options->keeps_timeline || options->counts_successions ||
        options->from_ns || options->to_ns != UINT64_MAX)
        take_steps(builder, stack, steps, steps + count, options->counts_transfers, false);
    else if (options->counts_transfers)
        take_steps(builder, stack, steps, steps + count, true, true);
    else
        take_steps(builder, stack, steps, steps + count, false, true);
    return true;
}
