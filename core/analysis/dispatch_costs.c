#include "core/analysis/dispatch_costs.h"

#include "core/base/text.h"

enum {
    MAX_LOOKUP_DEPTH = 3,
    STACKS_IN_PIECE = 1 << 14,
};

/* One dispatch on a stack. Cost goes to the innermost one of each site, so recursion counts once.
 */
struct occurrence {
    uint32_t outer; /* or NO_ID */
    uint32_t site;
    uint32_t target; /* NO_ID for the dispatcher's own cost */
    uint32_t origin; /* the stack that ends with the site */
};

/* What a stack with a route is charged to. Either may be NO_ID. */
struct payer {
    uint32_t site;
    uint32_t target;
};

/* What is known of one stack, for its callees. */
struct stack_state {
    uint32_t innermost;   /* occurrence, or NO_ID */
    uint32_t helped_site; /* whose dispatcher called it, or NO_ID */
    /* The innermost site with a dispatcher, outside the runtime's own work; or NO_ID. */
    uint32_t blamed_site;
    uint8_t helper_depth; /* up to one past MAX_LOOKUP_DEPTH; only with a helped site */
    bool has_arrived; /* at the blamed site's target, after which it has nothing more to compile */
};

struct charger {
    struct dispatch_tally *tally;
    struct stack_weights weights;
    uint64_t *entry_weights; /* by stack: in its first instructions; or NULL */
    struct payer *payers;    /* by route, if all sites are known beforehand; else NULL */
    VEC(struct occurrence) occurrences;
};

struct stack_weights stack_weights_of(const struct profile *profile, uint32_t event,
                                      const struct dispatch_places *pauses)
{
    const size_t count = profile->stacks.nodes.count;
    uint64_t *self = profile_self_weights(profile, event);
    for (uint32_t stack = 1; pauses && stack < count; stack++) {
        const enum work_kind work = dispatch_work_of(pauses, stack);
        self[stack] = work == WORK_GC || work == WORK_COMPILE ? 0 : self[stack];
    }
    uint64_t *total = xcopy(self, count * sizeof *self);
    for (size_t stack = count; stack-- > 1;)
        total[profile->stacks.nodes.items[stack].caller] += total[stack];
    return (struct stack_weights){self, total};
}

void stack_weights_free(struct stack_weights *weights)
{
    free(weights->self);
    free(weights->total);
}

static uint64_t cost_on_route(const struct charger *charger, uint32_t stack)
{
    return route_of_stack(&charger->tally->routes, stack)->kind == ROUTE_ONWARD
               ? charger->weights.self[stack]
               : charger->weights.total[stack];
}

static struct payer find_payer(const struct dispatch_tally *tally, uint32_t stack)
{
    const struct route route = *route_of_stack(&tally->routes, stack);
    const struct site_sighting sighting = tally_sight_site(tally, route, false);
    const uint32_t site = tally_find_site(tally, &sighting);
    if (site == NO_ID || route.kind != ROUTE_TARGET)
        return (struct payer){site, NO_ID};
    const struct dispatch_target target =
        tally_function_target(tally, tally_outermost_frame(tally, stack));
    return (struct payer){site, tally_find_target(tally, site, &target)};
}

static void find_payers(void *context, size_t first, size_t end)
{
    const struct charger *charger = context;
    const uint32_t *routes = charger->tally->routes.of_stack;
    for (uint32_t stack = (uint32_t)first; stack < end; stack++)
        if (routes[stack] && cost_on_route(charger, stack))
            charger->payers[routes[stack]] = find_payer(charger->tally, stack);
}

static struct payer add_payer(struct dispatch_tally *tally, uint32_t stack, uint64_t cost)
{
    const struct route route = *route_of_stack(&tally->routes, stack);
    const struct site_sighting sighting = tally_sight_site(tally, route, false);
    const uint32_t site = tally_add_site(tally, route, false, &sighting, cost);
    if (route.kind != ROUTE_TARGET)
        return (struct payer){site, NO_ID};
    const struct dispatch_target target =
        tally_function_target(tally, tally_outermost_frame(tally, stack));
    return (struct payer){
        site, tally_add_target(tally, &tally->report->sites.items[site].targets, site, &target)};
}

static uint64_t *cost_of(const struct dispatch_tally *tally, const struct occurrence *occurrence)
{
    struct dispatch_site *site = &tally->report->sites.items[occurrence->site];
    return occurrence->target == NO_ID ? &site->overhead
                                       : &site->targets.items[occurrence->target].cost;
}

static void charge(const struct charger *charger, const struct occurrence *occurrence,
                   uint64_t cost, bool is_within_dispatcher)
{
    const struct dispatch_tally *tally = charger->tally;
    struct dispatch_site *sites = tally->report->sites.items;
    const struct occurrence *all = charger->occurrences.items;
    if (!tally->has_measured_costs || is_within_dispatcher)
        *cost_of(tally, occurrence) += cost;
    sites[occurrence->site].own_cost += cost;
    if (occurrence->outer != NO_ID)
        sites[all[occurrence->outer].site].own_cost -= cost;
    for (uint32_t outer = occurrence->outer; outer != NO_ID; outer = all[outer].outer) {
        if (all[outer].site != occurrence->site)
            continue;
        if (!tally->has_measured_costs)
            *cost_of(tally, &all[outer]) -= cost;
        else if (tally_frame(tally, all[outer].origin)->file_offset !=
                 tally_frame(tally, occurrence->origin)->file_offset)
            sites[occurrence->site].cost_is_approximate = true;
        return;
    }
}

/* `helped_site` has the stack in its dispatcher, or near that. */
static void add_work(const struct dispatch_tally *tally, uint32_t stack, uint64_t self,
                     uint32_t helped_site, struct stack_state *state)
{
    struct dispatch_site *sites = tally->report->sites.items;
    const enum work_kind work = dispatch_work_of(&tally->places, stack);
    const uint32_t blamed = state->blamed_site;
    state->has_arrived |= work == WORK_PROGRAM;
    if (blamed != NO_ID && work == WORK_COMPILE && !state->has_arrived)
        sites[blamed].compile += self;
    else if (blamed != NO_ID && work == WORK_GC)
        sites[blamed].gc += self;
    const bool is_apart = (work == WORK_COMPILE || work == WORK_GC) && helped_site == blamed;
    if (helped_site != NO_ID && !is_apart)
        sites[helped_site].lookup += self;
}

static struct stack_state add_direct_call(const struct charger *charger, uint32_t stack,
                                          struct stack_state state)
{
    const struct dispatch_tally *tally = charger->tally;
    if (state.helped_site != NO_ID) {
        if (state.helper_depth <= MAX_LOOKUP_DEPTH &&
            !routed_frame_of(&tally->routes, stack)->is_inlined)
            state.helper_depth++;
        if (state.helper_depth > MAX_LOOKUP_DEPTH &&
            dispatch_work_of(&tally->places, stack) != WORK_DISPATCH)
            state.helped_site = NO_ID;
    }
    add_work(tally, stack, charger->weights.self[stack], state.helped_site, &state);
    return state;
}

static struct stack_state add_dispatch(struct charger *charger, uint32_t stack,
                                       struct stack_state state)
{
    struct dispatch_tally *tally = charger->tally;
    const struct route route = *route_of_stack(&tally->routes, stack);
    const uint64_t cost = cost_on_route(charger, stack);
    const struct payer payer = cost == 0         ? (struct payer){NO_ID, NO_ID}
                               : charger->payers ? charger->payers[tally->routes.of_stack[stack]]
                                                 : add_payer(tally, stack, cost);
    state.helped_site = NO_ID;
    if (payer.site != NO_ID && route.through &&
        !work_is_internal(dispatch_work_of(&tally->places, route.origin))) {
        state.blamed_site = payer.site;
        state.has_arrived = false;
    }
    add_work(tally, stack, charger->weights.self[stack],
             route.kind == ROUTE_TARGET ? NO_ID : payer.site, &state);
    if (payer.site == NO_ID || (route.kind == ROUTE_TARGET && payer.target == NO_ID))
        return state;
    if (route.kind == ROUTE_TARGET) {
        struct dispatch_target *target =
            &tally->report->sites.items[payer.site].targets.items[payer.target];
        target->frame = MIN_OF(target->frame, tally_outermost_frame(tally, stack));
        target->entry_cost += charger->entry_weights ? charger->entry_weights[stack] : 0;
    }
    const struct occurrence occurrence = {state.innermost, payer.site, payer.target, route.origin};
    charge(charger, &occurrence, cost, route.kind == ROUTE_ONWARD);
    if (route.kind == ROUTE_ONWARD)
        return state;
    vec_push(&charger->occurrences, occurrence);
    state.innermost = (uint32_t)charger->occurrences.count - 1;
    state.helped_site = route.kind == ROUTE_OVERHEAD ? payer.site : NO_ID;
    state.helper_depth = 1;
    return state;
}

static bool states_are_equal(struct stack_state a, struct stack_state b)
{
    return a.innermost == b.innermost && a.helped_site == b.helped_site &&
           a.blamed_site == b.blamed_site && a.helper_depth == b.helper_depth &&
           a.has_arrived == b.has_arrived;
}

/* Most stacks have their caller's state, and share it. */
static void charge_stacks(struct charger *charger)
{
    const struct dispatch_tally *tally = charger->tally;
    const size_t count = tally->profile->stacks.nodes.count;
    AUTO_FREE uint32_t *state_of = xcalloc(count, sizeof *state_of);
    VEC(struct stack_state) states = {0};
    vec_push(&states, (struct stack_state){NO_ID, NO_ID, NO_ID, 0, false});
    for (uint32_t stack = 1; stack < count; stack++) {
        state_of[stack] = state_of[tally_node(tally, stack)->caller];
        const struct stack_state outer = states.items[state_of[stack]];
        const bool has_route = tally->routes.of_stack[stack];
        if (!has_route && outer.helped_site == NO_ID && outer.blamed_site == NO_ID)
            continue;
        const struct stack_state state = has_route ? add_dispatch(charger, stack, outer)
                                                   : add_direct_call(charger, stack, outer);
        if (states_are_equal(state, outer))
            continue;
        state_of[stack] = (uint32_t)states.count;
        vec_push(&states, state);
    }
    vec_free(&states);
}

/* A runtime's own stubs have no calls of interest. */
static bool is_called_from_unread_code(const struct dispatch_tally *tally, uint32_t stack)
{
    const uint32_t caller = tally_node(tally, routed_outermost(&tally->routes, stack))->caller;
    if (caller == EMPTY_STACK || tally_frame(tally, caller)->site != SITE_UNKNOWN)
        return false;
    const struct profile_function *function =
        &tally->profile->functions.items[tally_frame(tally, caller)->function];
    return function->role.part != PART_RUNTIME &&
           (text_equal(function->module, "[jit]") || text_equal(function->module, "[anonymous]"));
}

static double unread_share(const struct dispatch_tally *tally, struct stack_weights weights)
{
    uint64_t unread = 0;
    for (uint32_t stack = 1; stack < tally->profile->stacks.nodes.count; stack++)
        if (weights.self[stack] && is_called_from_unread_code(tally, stack))
            unread += weights.self[stack];
    return unread ? (double)unread / (double)weights.total[EMPTY_STACK] : 0;
}

/* NULL if nothing was sampled there. */
static uint64_t *weigh_entries(const struct dispatch_tally *tally, const uint64_t *self)
{
    bool has_any = false;
    for (size_t frame = 0; frame < tally->profile->frames.count; frame++)
        has_any |= tally->routes.frames[frame].is_at_entry;
    if (!has_any)
        return NULL;
    const size_t count = tally->profile->stacks.nodes.count;
    uint64_t *weights = xcalloc(count, sizeof *weights);
    for (uint32_t stack = 1; stack < count; stack++)
        if (self[stack] && routed_frame_of(&tally->routes, stack)->is_at_entry)
            weights[routed_outermost(&tally->routes, stack)] += self[stack];
    return weights;
}

void tally_add_costs(struct dispatch_tally *tally, struct stack_weights weights)
{
    const struct profile *profile = tally->profile;
    struct charger charger = {
        .tally = tally, .weights = weights, .entry_weights = weigh_entries(tally, weights.self)};
    if (tally->report->evidence == EVIDENCE_CALL_STACKS) {
        tally->report->unread_share = unread_share(tally, weights);
    } else {
        charger.payers = xcalloc(tally->routes.all.count, sizeof *charger.payers);
        thread_pool_for_ranges(profile->workers, profile->stacks.nodes.count, STACKS_IN_PIECE,
                               find_payers, &charger);
    }
    charge_stacks(&charger);
    vec_foreach (site, &tally->report->sites)
        if (tally->has_measured_costs)
            site->lookup = MIN_OF(site->lookup, site->overhead);
    free(charger.entry_weights);
    free(charger.payers);
    vec_free(&charger.occurrences);
}
