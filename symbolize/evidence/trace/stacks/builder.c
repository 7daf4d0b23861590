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
 * Calls and returns are handled in run.c. Programs also leave functions by tail calls, longjmp,
 * exceptions, signals and switches between coroutines, and traces have gaps: detours.c has the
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
 * the frame's "open jump" (open_jumps.h), and is charged with all that the thread runs until the
 * frame's next one. Calls are measured in the same way (open_calls.h), for when folding has spoilt
 * the tree. What leaves a dispatcher, such as Julia's ijl_apply_generic, belongs to the site that
 * called it.
 *
 * Prediction. An indirect branch is cheap if the CPU guesses its target, and a trace does not say
 * whether it did. So each transfer is put to two models. One expects the site's last target again,
 * as old CPUs did. The other (predictor.h) remembers what followed the same history of branches
 * before, as new ones do, and so learns cycles, and targets that follow from a recent condition.
 * Real CPUs mostly lie between the two. The history (history.h) is each thread's own, and takes in
 * a whole path at once, from a footprint that was worked out when the path was made. No count
 * depends on the models, so they are asked beside the builder (forecasts.h).
 */
#include "symbolize/evidence/trace/stacks/builder.h"

#include "core/base/limits.h"
#include "symbolize/evidence/trace/stacks/detours.h"

static int compare_forks(const void *left, const void *right)
{
    return COMPARE(((const struct pending_fork *)right)->child->time,
                   ((const struct pending_fork *)left)->child->time);
}

static void set_counting(struct builder *builder, uint64_t elapsed_ns)
{
    builder->tables.is_counting =
        elapsed_ns >= builder->options.from_ns && elapsed_ns < builder->options.to_ns;
    forecaster_set_counting(&builder->tables.transfers.forecaster, builder->tables.is_counting);
}

void builder_init(struct builder *builder, const struct trace_recording *recording,
                  struct code_graph *graph, struct thread_pool *threads,
                  struct builder_options options)
{
    *builder = (struct builder){
        .options = options,
        .graph = graph,
        .tables = {.counts_transfers = options.counts_transfers,
                   .transfers.forecaster.threads = threads,
                   .sees_births =
                       !trace_recording_is_snapshot(recording) && !recording->is_excerpt},
    };
    set_counting(builder, 0);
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
        call_stack_close(&thread->stack, 0, thread->stack.weight);
    forecaster_finish(&builder->tables.transfers.forecaster);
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
    struct time_to_share planned = {0};
    for (; step < end && step->path->kind < STEP_TIME; step++)
        planned.instructions += step->path->instruction_count;
    if (step < end && step->path->kind == STEP_TIME)
        planned.time_ns = MIN_OF(step[1].value - time, MAX_TOTAL_WEIGHT - builder->planned_time);
    builder->planned_time += planned.time_ns;
    builder->time_to_share = planned;
}

static void pass_time(struct builder *builder, struct call_stack *stack, const union step *mark,
                      const union step *end)
{
    const uint64_t time = mark[1].value;
    builder->first_time = builder->first_time ?: time;
    builder->last_time = MAX_OF(builder->last_time, time);
    set_counting(builder, time - MIN_OF(time, builder->first_time));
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

/* Where a segment ends on a branch, only the next one tells where that went. */
static void resume(struct builder *builder, struct call_stack *stack, const struct code_block *to)
{
    if (!can_follow(stack, to)) {
        call_stack_resume(stack, to);
        return;
    }
    const struct arrival *arrival = code_graph_arrival(builder->graph, stack->last, to);
    const union step branch = {code_graph_partial(builder->graph, arrival, 0)};
    run_take_paths(stack, (struct run_extras){0}, &branch, &branch + 1);
}

static void count_successions(struct builder *builder, const struct call_stack *stack,
                              const union step *step, const union step *end)
{
    const bool is_apart =
        step->path->kind == STEP_RESUME && !can_follow(stack, step->path->arrival->to);
    const struct code_block *from = is_apart ? NULL : stack->last;
    do {
        succession_count(&builder->successions, stack->life->thread, from, step->path);
        from = step->path->last;
    } while (++step < end && step->path->kind < STEP_RESUME);
}

bool builder_take(void *context, const struct stint *stint, const union step *steps, size_t count)
{
    struct builder *builder = context;
    const struct thread_life *life = stint->life;
    struct call_stack *stack = &builder->threads.items[life->thread].stack;
    if (life->birth == BIRTH_FORK && !stack->last)
        complete_forks(builder, &builder->threads.items[life->parent], life->time);
    const struct run_extras extras = {builder->options.weighs_time ? &builder->time_to_share : NULL,
                                      builder->options.keeps_timeline ? &builder->timeline : NULL};
    const union step *const end = steps + count;
    for (const union step *step = steps; step < end;) {
        if (step->path->kind > STEP_RESUME) {
            pass_mark(builder, stack, step, end);
            step += 2;
            continue;
        }
        if (builder->options.counts_successions && builder->tables.is_counting)
            count_successions(builder, stack, step, end);
        if (step->path->kind == STEP_RESUME)
            resume(builder, stack, step->path->arrival->to);
        step = run_take_paths(stack, extras, step, end);
    }
    return true;
}
