#include "symbolize/evidence/trace/collect.h"

#include "symbolize/evidence/trace/leaves.h"

struct context_stacks {
    bool is_built;
    uint32_t callers;  /* the profile's stack up to the call */
    uint32_t timeline; /* one frame for each call, its own included */
    uint32_t entry;    /* its function's first frame */
};

/* A chain of the leaves, within the context whose costs are being added. */
struct chain_state {
    uint32_t context_number; /* one more than the context to which `stack` belongs */
    uint32_t stack;
};

struct collector {
    const struct builder *builder;
    const struct trace_places *places;
    struct leaves leaves;
    struct context_stacks *contexts;
    struct chain_state *chains;

    struct profile *profile;
    const struct frame_range *frames_of;
    uint32_t *function_of; /* by frame; it stays in the cache, which the frames do not */
    uint32_t event;
    u32_vec scratch;
};

static void collector_free(struct collector *collector)
{
    leaves_free(&collector->leaves);
    free(collector->contexts);
    free(collector->chains);
    free(collector->function_of);
    vec_free(&collector->scratch);
}

static uint32_t push_location(struct collector *collector, uint32_t stack, uint32_t location)
{
    struct stack_table *stacks = &collector->profile->stacks;
    const struct frame_range frames = collector->frames_of[location];
    return stack_table_push(stacks, leaves_push_callers(&collector->leaves, stacks, stack, frames),
                            frames.first + frames.count - 1);
}

/*
 * The stack on which a frame of code that ran in this context goes. Such code need not be the
 * context's own: it may be a nameless cold part, or a caller whose repeat was folded away.
 */
static uint32_t stack_under(struct collector *collector, uint32_t context, uint32_t frame)
{
    const struct context_stacks *stacks = &collector->contexts[context];
    if (collector->function_of[stacks->entry] == collector->function_of[frame])
        return stacks->callers;
    return stack_table_push(&collector->profile->stacks, stacks->callers, stacks->entry);
}

static uint32_t site_stack(struct collector *collector, uint32_t context, uint32_t location)
{
    const uint32_t below = stack_under(collector, context, collector->frames_of[location].first);
    return push_location(collector, below, location);
}

static void build_context(struct collector *collector, uint32_t id)
{
    struct profile *profile = collector->profile;
    const struct context *context = &collector->builder->tables.contexts.contexts.items[id];
    struct context_stacks *stacks = &collector->contexts[id];
    stacks->entry = collector->frames_of[collector->places->contexts[id].entry].first;
    uint32_t outer_calls;
    if (context->caller != NO_ID) {
        stacks->callers =
            site_stack(collector, context->caller, collector->places->contexts[id].site);
        outer_calls = collector->contexts[context->caller].timeline;
    } else {
        const uint32_t marker = context->root == ROOT_UNKNOWN ? TRUNCATED_LOCATION : GAP_LOCATION;
        stacks->callers = outer_calls = context->root == ROOT_WHOLE
                                            ? EMPTY_STACK
                                            : stack_table_push(&profile->stacks, EMPTY_STACK,
                                                               collector->frames_of[marker].first);
    }
    if (profile->keeps_timeline)
        stacks->timeline = stack_table_push(&profile->stacks, outer_calls, stacks->entry);
    stacks->is_built = true;
}

static void build_contexts(struct collector *collector)
{
    const struct context_table *table = &collector->builder->tables.contexts;
    u32_vec *unbuilt = &collector->scratch;
    for (uint32_t id = 0; id < table->contexts.count; id++) {
        for (uint32_t at = id; at != NO_ID && !collector->contexts[at].is_built;
             at = table->contexts.items[at].caller)
            vec_push(unbuilt, at);
        while (unbuilt->count)
            build_context(collector, unbuilt->items[--unbuilt->count]);
    }
}

static uint32_t chain_stack(struct collector *collector, uint32_t context, uint32_t chain)
{
    const struct stack_node *nodes = collector->leaves.chains.nodes.items;
    struct chain_state *states = collector->chains;
    u32_vec *missing = &collector->scratch;
    for (; chain != EMPTY_STACK && states[chain].context_number != context + 1;
         chain = nodes[chain].caller)
        vec_push(missing, chain);
    uint32_t stack = chain == EMPTY_STACK
                         ? stack_under(collector, context, nodes[*vec_last(missing)].item)
                         : states[chain].stack;
    while (missing->count) {
        chain = missing->items[--missing->count];
        stack = stack_table_push(&collector->profile->stacks, stack, nodes[chain].item);
        states[chain].stack = stack;
        states[chain].context_number = context + 1;
    }
    return stack;
}

/* Equal costs are rare here, and every reader sums them, so they are not looked for. */
static void add_context_costs(struct collector *collector, uint32_t id)
{
    const struct leaves *leaves = &collector->leaves;
    struct profile *profile = collector->profile;
    struct profile_cost cost = {.thread =
                                    collector->builder->tables.contexts.contexts.items[id].thread,
                                .event = collector->event};
    for (uint32_t i = leaves->context_starts.items[id]; i < leaves->context_starts.items[id + 1];
         i++) {
        cost.stack = chain_stack(collector, id, leaves->costs.items[i].chain);
        cost.weight = leaves->costs.items[i].weight;
        vec_push(&profile->costs, cost);
    }
    cost.weight = 0;
    cost.calls = collector->places->tallies->contexts[id].calls;
    if (cost.calls == 0)
        return;
    const struct context_stacks *stacks = &collector->contexts[id];
    cost.stack = stack_table_push(&profile->stacks, stacks->callers,
                                  collector->leaves.first_of_innermost[stacks->entry]);
    vec_push(&profile->costs, cost);
}

static uint32_t target_stack(struct collector *collector, uint32_t location)
{
    return push_location(collector, EMPTY_STACK, location);
}

static struct profile_branch branch_of(struct collector *collector, size_t id)
{
    const struct stack_tables *tables = &collector->builder->tables;
    const struct transfer *transfer = &tables->transfers.transfers.items[id];
    const struct transfer_places places = collector->places->transfers[id];
    const uint32_t site = site_stack(collector, transfer->context, places.site);
    return (struct profile_branch){
        .site = site,
        .target = target_stack(collector, places.target),
        .thread = tables->contexts.contexts.items[transfer->context].thread,
        .event = collector->event,
        .stays_in_frame = transfer->kind == TRANSFER_IN_FRAME,
    };
}

static void add_branches(struct collector *collector)
{
    const struct stack_tables *tables = &collector->builder->tables;
    const struct transfer_table *table = &tables->transfers;
    const bool measures_targets =
        tables->contexts.has_folded || tables->contexts.has_guessed || tables->has_dropped_targets;
    collector->profile->trace.measures_targets = measures_targets;
    for (size_t id = 0; id < table->transfers.count; id++) {
        struct profile_branch branch = branch_of(collector, id);
        const struct transfer *transfer = &table->transfers.items[id];
        branch.count = transfer->count;
        if (transfer->verdict) {
            branch.changes = transfer->verdict->changes;
            branch.history_misses = transfer->verdict->history_misses;
        }
        branch.weight = transfer->weight;
        if (measures_targets) {
            branch.target_cost = transfer->target_cost;
            branch.is_recursive = transfer->is_recursive;
            branch.is_cut_short = transfer->is_cut_short;
        }
        /* A direct call of a dispatcher is followed only for the sake of the way out. */
        if (branch.count && !(transfer->enters_dispatcher && transfer->kind == TRANSFER_DIRECT))
            vec_push(&collector->profile->branches, branch);
    }
    for (size_t id = 0; id < table->pairs.count; id++) {
        struct profile_branch branch = branch_of(collector, table->pairs.items[id].second);
        branch.previous_target = target_stack(collector, collector->places->pair_firsts.items[id]);
        branch.count = table->pairs.items[id].count;
        vec_push(&collector->profile->branch_pairs, branch);
    }
}

static void add_timeline(struct collector *collector)
{
    const struct timeline *timeline = &collector->builder->timeline;
    collector->profile->trace.merged_below = timeline->window;
    for (uint32_t thread = 0; thread < timeline->threads.count; thread++)
        vec_foreach (slice, &timeline->threads.items[thread].slices)
            vec_push(&collector->profile->timeline,
                     (struct profile_slice){.stack = collector->contexts[slice->context].timeline,
                                            .thread = thread,
                                            .event = collector->event,
                                            .weight = slice->weight});
}

void trace_collect(const struct trace_places *places, const bool *is_kept_apart,
                   struct draft *draft)
{
    struct profile *profile = draft->profile;
    const size_t context_count = places->builder->tables.contexts.contexts.count;
    CLEANUP(collector_free)
    struct collector collector = {
        .builder = places->builder,
        .places = places,
        .contexts = xcalloc(context_count, sizeof *collector.contexts),
        .profile = profile,
        .frames_of = draft->frames_of,
        .function_of = xcalloc(profile->frames.count, sizeof *collector.function_of),
        .event = profile->trace.event,
    };
    leaves_init(&collector.leaves, places, draft, is_kept_apart);
    struct pool_task weighing;
    task_start(draft->evidence->threads, &weighing, leaves_weigh, &collector.leaves);
    for (size_t frame = 0; frame < profile->frames.count; frame++)
        collector.function_of[frame] = profile->frames.items[frame].function;
    /* A guess that spares most of the copying: room that stays unused is never touched. */
    vec_reserve(&profile->costs, 2 * (size_t)places->tallies->count);
    vec_reserve(&profile->stacks.nodes, 3 * (size_t)places->tallies->count);
    vec_reserve(&profile->stacks.links, 3 * (size_t)places->tallies->count);
    build_contexts(&collector);
    if (draft->query->details & DETAIL_SITES)
        add_branches(&collector);
    task_finish(&weighing);
    collector.chains = xcalloc(collector.leaves.chains.nodes.count, sizeof *collector.chains);
    for (uint32_t id = 0; id < context_count; id++)
        add_context_costs(&collector, id);
    profile->trace.instructions += places->tallies->instructions;
    if (profile->keeps_timeline)
        add_timeline(&collector);
}
