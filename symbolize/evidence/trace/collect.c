#include "symbolize/evidence/trace/collect.h"

/* Some instructions of a block that have the same frames. */
struct leaf {
    uint32_t chain;
    uint32_t instruction_count;
};

struct context_stacks {
    bool is_built;
    uint32_t callers;  /* the profile's stack up to the call */
    uint32_t timeline; /* one frame for each call, its own included */
};

struct collector {
    const struct builder *builder;
    const struct trace_places *places;
    VEC(struct frame_range) leaves_of_block; /* by the block's id */
    VEC(struct leaf) leaves;
    struct context_stacks *contexts;

    struct profile *profile;
    const struct frame_range *frames_of;
    uint32_t event;
    bool by_line;
    uint32_t *first_of_line;     /* by frame */
    uint32_t *first_of_function; /* by frame */
    struct stack_table chains;   /* of frames, outermost first */
    u32_vec scratch;
};

static const size_t LOOK_AHEAD = 8;

static void collector_free(struct collector *collector)
{
    vec_free(&collector->leaves_of_block);
    vec_free(&collector->leaves);
    free(collector->contexts);
    free(collector->first_of_line);
    free(collector->first_of_function);
    stack_table_free(&collector->chains);
    vec_free(&collector->scratch);
}

/* For each frame, the first that is as inlined as it and has its function, and its line too. */
static uint32_t *find_equal_frames(const struct profile *profile, bool by_line)
{
    uint32_t *first_of = xcalloc(profile->frames.count, sizeof *first_of);
    CLEANUP(id_map_free) struct id_map files = {0};
    CLEANUP(id_map_free) struct id_map known = {0};
    for (uint32_t id = 0; id < profile->frames.count; id++) {
        const struct profile_frame *frame = &profile->frames.items[id];
        uint32_t owner = frame->function << 1 | frame_is_inlined(frame);
        if (by_line) {
            const uint64_t file_key = hash_combine((uintptr_t)frame->file, owner);
            if (id_map_get(&files, file_key) == NO_ID)
                id_map_put(&files, file_key, id);
            owner = id_map_get(&files, file_key);
        }
        const uint64_t key = id_pair(owner, by_line ? frame->line : 0);
        if (id_map_get(&known, key) == NO_ID)
            id_map_put(&known, key, id);
        first_of[id] = id_map_get(&known, key);
    }
    return first_of;
}

/* `innermost` maps the location's last frame, or is NULL to keep that. */
static uint32_t push_location(const struct collector *collector, struct stack_table *table,
                              uint32_t stack, uint32_t location, const uint32_t *innermost)
{
    const struct frame_range range = collector->frames_of[location];
    const uint32_t last = range.first + range.count - 1;
    for (uint32_t frame = range.first; frame < last; frame++)
        stack = stack_table_push(table, stack, collector->first_of_line[frame]);
    return stack_table_push(table, stack, innermost ? innermost[last] : last);
}

static void group_leaves(struct collector *collector)
{
    const struct trace_places *places = collector->places;
    const uint32_t *innermost =
        collector->by_line ? collector->first_of_line : collector->first_of_function;
    vec_reserve(&collector->leaves, places->instructions.count);
    vec_foreach (block, &places->blocks) {
        struct leaf *leaves = collector->leaves.items + collector->leaves.count;
        uint32_t count = 0;
        for (uint32_t i = 0; i < block->count; i++) {
            const uint32_t chain =
                push_location(collector, &collector->chains, EMPTY_STACK,
                              places->instructions.items[block->first + i], innermost);
            uint32_t same = 0;
            while (same < count && leaves[same].chain != chain)
                same++;
            if (same == count)
                leaves[count++] = (struct leaf){chain, 0};
            leaves[same].instruction_count += block->instructions_each;
        }
        vec_push(&collector->leaves_of_block,
                 (struct frame_range){(uint32_t)collector->leaves.count, count});
        collector->leaves.count += count;
    }
}

static uint32_t entry_frame(const struct collector *collector, uint32_t context)
{
    return collector->frames_of[collector->places->contexts[context].entry].first;
}

/*
 * The stack on which a frame of code that ran in this context goes. Such code need not be the
 * context's own: it may be a nameless cold part, or a caller whose repeat was folded away.
 */
static uint32_t stack_under(struct collector *collector, uint32_t context, uint32_t frame)
{
    struct profile *profile = collector->profile;
    const uint32_t entry = entry_frame(collector, context);
    const uint32_t callers = collector->contexts[context].callers;
    if (profile->frames.items[entry].function == profile->frames.items[frame].function)
        return callers;
    return stack_table_push(&profile->stacks, callers, entry);
}

static uint32_t site_stack(struct collector *collector, uint32_t context, uint32_t location)
{
    const uint32_t below = stack_under(collector, context, collector->frames_of[location].first);
    return push_location(collector, &collector->profile->stacks, below, location, NULL);
}

static void build_context(struct collector *collector, uint32_t id)
{
    struct profile *profile = collector->profile;
    const struct context *context = &collector->builder->tables.contexts.contexts.items[id];
    struct context_stacks *stacks = &collector->contexts[id];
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
        stacks->timeline =
            stack_table_push(&profile->stacks, outer_calls, entry_frame(collector, id));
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

/* The costs in the order of their contexts: `starts` gives where each context's begin. */
static const struct path_cost **sort_costs(const struct context_table *table, uint32_t *starts)
{
    vec_foreach (cost, &table->costs)
        if (cost->count)
            starts[path_cost_context(cost)]++;
    for (size_t id = 1; id <= table->contexts.count; id++)
        starts[id] += starts[id - 1];
    const struct path_cost **sorted = xcalloc(table->costs.count, sizeof *sorted);
    vec_foreach (cost, &table->costs)
        if (cost->count)
            sorted[--starts[path_cost_context(cost)]] = cost;
    return sorted;
}

struct chain_sums {
    uint64_t *weights; /* by chain */
    u32_vec used;
};

/* A path's weight is shared out by instructions, without losing a remainder. */
static void sum_path(struct collector *collector, const struct path_cost *cost,
                     struct chain_sums *sums)
{
    const struct code_path *path = cost->path;
    const struct context_table *table = &collector->builder->tables.contexts;
    if (path->instruction_count == 0)
        return;
    uint64_t each = cost->count;
    uint64_t remainder = 0;
    if (collector->builder->options.weighs_time) {
        const size_t id = (size_t)(cost - table->costs.items);
        if (id >= table->times.count || table->times.items[id] == 0)
            return;
        each = table->times.items[id] / path->instruction_count;
        remainder = table->times.items[id] % path->instruction_count;
    }
    for (size_t i = 0; i < path->block_count; i++) {
        const struct frame_range range = collector->leaves_of_block.items[path->blocks[i]->id];
        for (const struct leaf *leaf = collector->leaves.items + range.first;
             leaf < collector->leaves.items + range.first + range.count; leaf++) {
            const uint64_t extra = MIN_OF(remainder, leaf->instruction_count);
            const uint64_t weight = each * leaf->instruction_count + extra;
            remainder -= extra;
            if (weight && sums->weights[leaf->chain] == 0)
                vec_push(&sums->used, leaf->chain);
            sums->weights[leaf->chain] += weight;
        }
    }
}

/* Equal costs are rare here, and every reader sums them, so they are not looked for. */
static void add_context_costs(struct collector *collector, uint32_t id, uint64_t calls,
                              struct chain_sums *sums)
{
    struct profile *profile = collector->profile;
    const struct context *context = &collector->builder->tables.contexts.contexts.items[id];
    struct profile_cost cost = {.thread = context->thread, .event = collector->event};
    vec_foreach (chain, &sums->used) {
        stack_table_items(&collector->chains, *chain, &collector->scratch);
        cost.stack = stack_under(collector, id, collector->scratch.items[0]);
        vec_foreach (frame, &collector->scratch)
            cost.stack = stack_table_push(&profile->stacks, cost.stack, *frame);
        cost.weight = sums->weights[*chain];
        sums->weights[*chain] = 0;
        vec_push(&profile->costs, cost);
    }
    sums->used.count = 0;
    cost.weight = 0;
    cost.calls = calls + context->calls;
    if (cost.calls == 0)
        return;
    const uint32_t *equal =
        collector->by_line ? collector->first_of_line : collector->first_of_function;
    cost.stack = stack_table_push(&profile->stacks, collector->contexts[id].callers,
                                  equal[entry_frame(collector, id)]);
    vec_push(&profile->costs, cost);
}

static void add_path_costs(struct collector *collector)
{
    const struct context_table *table = &collector->builder->tables.contexts;
    struct profile_trace *trace = &collector->profile->trace;
    AUTO_FREE uint32_t *starts = xcalloc(table->contexts.count + 1, sizeof *starts);
    AUTO_FREE const struct path_cost **sorted = sort_costs(table, starts);
    /* A guess that spares most of the copying: room that stays unused is never touched. */
    vec_reserve(&collector->profile->costs, 2 * table->costs.count);
    vec_reserve(&collector->profile->stacks.nodes, 3 * table->costs.count);
    vec_reserve(&collector->profile->stacks.links, 3 * table->costs.count);
    struct chain_sums sums = {.weights = xcalloc(collector->chains.nodes.count, sizeof(uint64_t))};
    for (uint32_t id = 0; id < table->contexts.count; id++) {
        uint64_t calls = 0;
        for (uint32_t i = starts[id]; i < starts[id + 1]; i++) {
            const struct path_cost *cost = sorted[i];
            if (i + 2 * LOOK_AHEAD < starts[table->contexts.count]) {
                __builtin_prefetch(sorted[i + 2 * LOOK_AHEAD]);
                __builtin_prefetch(sorted[i + LOOK_AHEAD]->path);
            }
            calls += path_cost_enters(cost) ? cost->count : 0;
            trace->instructions += cost->count * cost->path->instruction_count;
            sum_path(collector, cost, &sums);
        }
        add_context_costs(collector, id, calls, &sums);
    }
    free(sums.weights);
    vec_free(&sums.used);
}

static uint32_t target_stack(struct collector *collector, uint32_t location)
{
    return push_location(collector, &collector->profile->stacks, EMPTY_STACK, location, NULL);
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
    CLEANUP(collector_free)
    struct collector collector = {
        .builder = places->builder,
        .places = places,
        .contexts =
            xcalloc(places->builder->tables.contexts.contexts.count, sizeof *collector.contexts),
        .profile = profile,
        .frames_of = draft->frames_of,
        .event = profile->trace.event,
        .by_line = draft->query->details & DETAIL_LINES,
        .first_of_line = find_equal_frames(profile, true),
        .first_of_function = find_equal_frames(profile, false),
    };
    stack_table_init(&collector.chains);
    for (uint32_t frame = 0; is_kept_apart && frame < profile->frames.count; frame++)
        if (is_kept_apart[frame])
            collector.first_of_line[frame] = collector.first_of_function[frame] = frame;
    group_leaves(&collector);
    build_contexts(&collector);
    add_path_costs(&collector);
    if (draft->query->details & DETAIL_SITES)
        add_branches(&collector);
    if (profile->keeps_timeline)
        add_timeline(&collector);
}
