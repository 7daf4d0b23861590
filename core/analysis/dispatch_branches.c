#include "core/analysis/dispatch_branches.h"

#include "core/base/text.h"

#include <inttypes.h>

enum {
    BRANCHES_IN_PIECE = 1 << 11
};

/* What can be found out about a branch without the others. */
struct routed_branch {
    struct route route; /* ROUTE_NONE if it is of no account */
    struct site_sighting sighting;
    uint32_t target_frame; /* unless it stays in its frame */
};

struct counter {
    struct dispatch_tally *tally;
    struct routed_branch *routed; /* by branch */
    struct id_map name_by_frame;  /* of handlers without labels, into the next */
    string_vec names;
    struct id_map types_index;
    struct id_map interpreter_index;
    struct id_map pair_index;
};

/* A trace's branches are its own event's. Those of samples and probes serve any other. */
static bool is_of_evidence(const struct dispatch_tally *tally, const struct profile_branch *branch)
{
    const struct profile_trace *trace = &tally->profile->trace;
    return (tally->report->evidence == EVIDENCE_TRACE) ==
           (trace->kind && branch->event == trace->event);
}

static struct routed_branch route_branch(const struct dispatch_tally *tally,
                                         const struct profile_branch *branch)
{
    struct routed_branch routed = {.route = {.kind = ROUTE_TARGET, .origin = branch->site}};
    if (!branch->stays_in_frame) {
        routed.target_frame = tally_outermost_frame(tally, branch->target);
        routed.route = dispatch_route(&tally->routes, branch->site,
                                      tally->routes.frames[routed.target_frame].function);
        /* A probe does not follow shared code on its way. */
        if (tally->report->evidence == EVIDENCE_PROBES &&
            tally_function_target(tally, routed.target_frame).stands_for)
            routed.route.kind = ROUTE_TARGET;
    }
    if (routed.route.kind == ROUTE_TARGET ||
        (routed.route.kind == ROUTE_OVERHEAD && tally->has_measured_costs))
        routed.sighting = tally_sight_site(tally, routed.route, branch->stays_in_frame);
    else
        routed.route.kind = ROUTE_NONE;
    return routed;
}

static void route_branches(void *context, size_t first, size_t end)
{
    const struct counter *counter = context;
    const struct profile_branch *branches = counter->tally->profile->branches.items;
    for (size_t id = first; id < end; id++)
        if (is_of_evidence(counter->tally, &branches[id]))
            counter->routed[id] = route_branch(counter->tally, &branches[id]);
}

static const char *name_by_place(struct counter *counter, uint32_t id)
{
    const uint32_t known = id_map_get(&counter->name_by_frame, id);
    if (known < counter->names.count)
        return counter->names.items[known];
    const struct profile *profile = counter->tally->profile;
    const struct profile_frame *frame = &profile->frames.items[id];
    struct string_pool *pool = &counter->tally->report->names;
    id_map_put(&counter->name_by_frame, id, (uint32_t)counter->names.count);
    vec_push(&counter->names,
             frame->file
                 ? string_pool_printf(pool, "%s:%u", path_base_name(frame->file), frame->line)
                 : string_pool_printf(pool, "%s+0x%" PRIx64,
                                      profile_function_of(profile, id)->module,
                                      frame->link_address));
    return *vec_last(&counter->names);
}

/* A handler may start with inlined code, so its line is the one in the function of the jump. */
static struct dispatch_target handler_target(struct counter *counter, uint32_t site, uint32_t stack)
{
    const struct dispatch_tally *tally = counter->tally;
    const char *label = tally_frame(tally, stack)->label;
    while (frame_is_inlined(tally_frame(tally, stack)) &&
           tally_frame(tally, stack)->function != tally_frame(tally, site)->function)
        stack = tally_node(tally, stack)->caller;
    const uint32_t frame = tally_node(tally, stack)->item;
    return (struct dispatch_target){.name = label ?: name_by_place(counter, frame), .frame = frame};
}

static const char *target_name(struct counter *counter, const struct profile_branch *branch,
                               uint32_t stack)
{
    const struct dispatch_tally *tally = counter->tally;
    return branch->stays_in_frame
               ? handler_target(counter, branch->site, stack).name
               : profile_function_of(tally->profile, tally_outermost_frame(tally, stack))->name;
}

static void add_to_target(struct dispatch_target *target, const struct profile_branch *branch)
{
    target->weight += branch->count;
    target->cost += branch->weight + branch->target_cost;
    target->mispredicted += branch->mispredicted;
    target->history_misses += branch->history_misses;
}

static void add_argument_types(struct counter *counter, struct dispatch_target *target,
                               uint64_t owner, const struct profile_branch *branch)
{
    const char *types =
        labels_get(&counter->tally->profile->labels, branch->labels, ARGUMENT_TYPES_LABEL);
    if (!types)
        return;
    const uint64_t key = hash_combine(owner, (uintptr_t)types);
    if (id_map_get(&counter->types_index, key) >= target->argument_types.count) {
        id_map_put(&counter->types_index, key, (uint32_t)target->argument_types.count);
        vec_push(&target->argument_types,
                 (struct argument_types){
                     .types = text_equal(types, UNKNOWN_ARGUMENT_TYPES) ? NULL : types});
    }
    target->argument_types.items[id_map_get(&counter->types_index, key)].weight += branch->count;
}

static uint32_t find_interpreter(struct counter *counter, const struct profile_branch *branch)
{
    const struct dispatch_tally *tally = counter->tally;
    const uint32_t function =
        branch->stays_in_frame
            ? tally->routes.frames[tally_outermost_frame(tally, branch->site)].function
            : NO_ID;
    uint32_t id = id_map_get(&counter->interpreter_index, function);
    if (id == NO_ID) {
        id = (uint32_t)tally->report->interpreters.count;
        id_map_put(&counter->interpreter_index, function, id);
        vec_push(&tally->report->interpreters,
                 (struct interpreter){.function = function, .is_internal = true});
    }
    return id;
}

static void add_handler(struct counter *counter, const struct profile_branch *branch,
                        const struct dispatch_target *target, struct dispatch_site *site)
{
    const uint32_t id = find_interpreter(counter, branch);
    struct interpreter *interpreter = &counter->tally->report->interpreters.items[id];
    const uint32_t handler =
        tally_add_target(counter->tally, &interpreter->handlers, id_pair(1, id), target);
    add_to_target(&interpreter->handlers.items[handler], branch);
    interpreter->site_count += !site->is_of_interpreter || interpreter->site_count == 0;
    site->is_of_interpreter = true;
    interpreter->is_internal &= site->is_internal;
    site->interpreter = interpreter->function;
    interpreter->weight += branch->count;
    interpreter->history_misses += branch->history_misses;
    interpreter->changes += branch->changes;
    interpreter->mispredicted += branch->mispredicted;
}

static void add_branch(struct counter *counter, const struct profile_branch *branch,
                       const struct routed_branch *routed)
{
    struct dispatch_tally *tally = counter->tally;
    const struct dispatch_target target =
        branch->stays_in_frame ? handler_target(counter, branch->site, branch->target)
                               : tally_function_target(tally, routed->target_frame);
    const uint32_t id = tally_add_site(tally, routed->route, branch->stays_in_frame,
                                       &routed->sighting, branch->count);
    struct dispatch_site *site = &tally->report->sites.items[id];
    const uint32_t index = tally_add_target(tally, &site->targets, id, &target);
    add_to_target(&site->targets.items[index], branch);
    add_argument_types(counter, &site->targets.items[index], id_pair(id, index), branch);
    site->is_linkage |=
        tally->routes.functions[tally->routes.frames[target.frame].function].role.links;
    site->history_misses += branch->history_misses;
    site->changes += branch->changes;
    /* Only a tail call that is part of a loop of them has a weight of its own. */
    if (!site->is_linkage && (branch->stays_in_frame || branch->weight))
        add_handler(counter, branch, &target, site);
}

static void add_pair(struct counter *counter, const struct profile_branch *branch)
{
    const uint32_t id = find_interpreter(counter, branch);
    struct interpreter *interpreter = &counter->tally->report->interpreters.items[id];
    const struct handler_pair pair = {target_name(counter, branch, branch->previous_target),
                                      target_name(counter, branch, branch->target), 0};
    const uint64_t key =
        hash_combine(hash_combine(id, (uintptr_t)pair.first), (uintptr_t)pair.second);
    if (id_map_get(&counter->pair_index, key) == NO_ID) {
        id_map_put(&counter->pair_index, key, (uint32_t)interpreter->pairs.count);
        vec_push(&interpreter->pairs, pair);
    }
    interpreter->pairs.items[id_map_get(&counter->pair_index, key)].count += branch->count;
}

/*
 * Adds what dispatchers spent in their helpers. A trace measures by instruction, so a recursion is
 * counted rightly only where a site is one instruction, and that instruction no other site.
 */
static void add_measured_costs(const struct counter *counter)
{
    const struct dispatch_tally *tally = counter->tally;
    struct seen_site {
        const struct profile_frame *instruction;
        bool has_copies;
        bool is_recursive;
    };
    AUTO_FREE struct seen_site *all_seen = xcalloc(tally->report->sites.count, sizeof *all_seen);
    vec_foreach (branch, &tally->profile->branches) {
        const struct routed_branch *routed =
            &counter->routed[branch - tally->profile->branches.items];
        const struct route route = routed->route;
        const uint32_t id = route.kind == ROUTE_NONE || branch->stays_in_frame
                                ? NO_ID
                                : tally_find_site(tally, &routed->sighting);
        if (id == NO_ID)
            continue;
        struct dispatch_site *site = &tally->report->sites.items[id];
        struct seen_site *seen = &all_seen[id];
        const struct profile_frame *instruction = tally_frame(tally, route.origin);
        seen->instruction = seen->instruction ?: instruction;
        seen->has_copies |=
            site->inside || seen->instruction->file_offset != instruction->file_offset;
        seen->is_recursive |= branch->is_recursive;
        site->cost_is_approximate |=
            branch->is_cut_short || (seen->has_copies && seen->is_recursive);
        site->overhead += route.kind == ROUTE_OVERHEAD ? branch->target_cost : 0;
    }
}

void tally_add_branches(struct dispatch_tally *tally)
{
    const struct profile *profile = tally->profile;
    AUTO_FREE struct routed_branch *routed = xcalloc(profile->branches.count, sizeof *routed);
    struct counter counter = {.tally = tally, .routed = routed};
    thread_pool_for_ranges(profile->workers, profile->branches.count, BRANCHES_IN_PIECE,
                           route_branches, &counter);
    for (size_t id = 0; id < profile->branches.count; id++)
        if (routed[id].route.kind == ROUTE_TARGET)
            add_branch(&counter, &profile->branches.items[id], &routed[id]);
    vec_foreach (pair, &profile->branch_pairs)
        if (is_of_evidence(tally, pair))
            add_pair(&counter, pair);
    if (tally->has_measured_costs)
        add_measured_costs(&counter);
    id_map_free(&counter.name_by_frame);
    vec_free(&counter.names);
    id_map_free(&counter.types_index);
    id_map_free(&counter.interpreter_index);
    id_map_free(&counter.pair_index);
}
