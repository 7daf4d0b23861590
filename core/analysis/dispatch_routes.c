#include "core/analysis/dispatch_routes.h"

#include "core/analysis/matching.h"
#include "core/base/text.h"

enum {
    FUNCTIONS_IN_PIECE = 1 << 10,
    FRAMES_IN_PIECE = 1 << 14,
};

/* The routes while their functions and frames are filled in. */
struct survey {
    struct dispatch_routes *routes;
    const struct function_roles *roles;
    struct id_map folded; /* names of dispatchers; a direct branch knows only one of a function's */
};

static bool is_indirect(const struct routed_frame *frame)
{
    return frame->site == SITE_CALL || frame->site == SITE_JUMP;
}

static bool is_known_dispatcher(const struct profile *profile, const char *name)
{
    return profile->is_known_dispatcher && profile->is_known_dispatcher(name);
}

/* A dispatcher that never branches indirectly, such as a chain of ifs, has its callees as targets.
 */
static bool leaves_directly(const struct dispatch_routes *routes, const struct route *within)
{
    return id_map_get(&routes->indirect, (uintptr_t)within->through) == NO_ID &&
           !is_known_dispatcher(routes->profile, within->through);
}

struct route dispatch_route(const struct dispatch_routes *routes, uint32_t site, uint32_t function)
{
    if (site == EMPTY_STACK)
        return (struct route){.kind = ROUTE_NONE};
    const struct routed_frame *frame = routed_frame_of(routes, site);
    const struct routed_function *callee = &routes->functions[function];
    const struct route *within = route_of_stack(routes, site);
    const bool is_within = within->kind == ROUTE_ONWARD;
    struct route route = is_within ? *within : (struct route){.origin = site};
    if (callee->is_dispatcher) {
        route.kind = ROUTE_ONWARD;
        route.through = route.through ?: routes->profile->functions.items[function].name;
        return route;
    }
    const char *called = frame->calls_dispatcher ? routes->dispatcher_called[frame - routes->frames]
                         : frame->calls_unknown_from_language && callee->has_language
                             ? callee->role.nameless_dispatcher
                             : NULL;
    /* The callee is not the one that was called, so the dispatcher has left by a jump. */
    route.through = route.through ?: called;
    const bool is_branch = frame->site >= SITE_DIRECT_CALL;
    const bool dispatches =
        called || (is_within && within->through ? (is_indirect(frame) && !frame->is_linkage) ||
                                                      (is_branch && leaves_directly(routes, within))
                                                : is_indirect(frame));
    if (dispatches)
        route.kind = callee->is_stub ? ROUTE_ONWARD : ROUTE_TARGET;
    else
        route.kind = is_within ? ROUTE_OVERHEAD : ROUTE_NONE;
    return route;
}

static struct route route_inlined(const struct dispatch_routes *routes, uint32_t caller,
                                  uint32_t function)
{
    struct route route = *route_of_stack(routes, caller);
    if (route.kind == ROUTE_ONWARD) {
        route.kind = routes->functions[function].has_own_sites ? ROUTE_OVERHEAD : ROUTE_ONWARD;
        return route;
    }
    if (routes->functions[function].is_dispatcher && caller != EMPTY_STACK)
        return (struct route){routes->profile->functions.items[function].name, caller, ROUTE_ONWARD,
                              true};
    return (struct route){.kind = ROUTE_NONE};
}

/* True of most stacks, and quick to see. */
static bool has_no_route(const struct dispatch_routes *routes, struct stack_node node)
{
    const struct routed_frame *frame = &routes->frames[node.item];
    if (node.caller == EMPTY_STACK)
        return true;
    if (frame->is_in_dispatcher || route_of_stack(routes, node.caller)->kind == ROUTE_ONWARD)
        return false;
    const struct routed_frame *site = routed_frame_of(routes, node.caller);
    return frame->is_inlined ||
           !(is_indirect(site) || site->calls_dispatcher || site->calls_unknown_from_language);
}

static void route_stacks(struct dispatch_routes *routes)
{
    const struct profile *profile = routes->profile;
    routes->all.count = 1;
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        routes->of_stack[stack] = 0;
        if (has_no_route(routes, node))
            continue;
        const struct routed_frame *frame = &routes->frames[node.item];
        const struct route route = frame->is_inlined
                                       ? route_inlined(routes, node.caller, frame->function)
                                       : dispatch_route(routes, node.caller, frame->function);
        if (route.kind == ROUTE_NONE)
            continue;
        routes->of_stack[stack] = (uint32_t)routes->all.count;
        vec_push(&routes->all, route);
    }
}

/*
 * A function that dispatches elsewhere too, as one that frees an object may, is only a helper where
 * a dispatcher has it inlined. Returns whether a dispatcher has any.
 */
static bool find_own_sites(struct dispatch_routes *routes)
{
    const struct profile *profile = routes->profile;
    AUTO_FREE bool *is_in_dispatcher = xcalloc(profile->functions.count, sizeof *is_in_dispatcher);
    bool is_found = false;
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const struct routed_frame *frame = routed_frame_of(routes, stack);
        if (!is_indirect(frame) || frame->is_linkage || frame->is_in_dispatcher)
            continue;
        bool *has_own_sites = &routes->functions[frame->function].has_own_sites;
        *(route_of_stack(routes, stack)->kind == ROUTE_ONWARD ? &is_in_dispatcher[frame->function]
                                                              : has_own_sites) = true;
        is_found |= is_in_dispatcher[frame->function] && *has_own_sites;
    }
    return is_found;
}

static void note_indirect_exit(struct dispatch_routes *routes, uint32_t site)
{
    const struct routed_frame *frame = routed_frame_of(routes, site);
    const struct route *route = route_of_stack(routes, site);
    if (route->kind == ROUTE_ONWARD && is_indirect(frame) && !frame->is_linkage)
        id_map_put(&routes->indirect, (uintptr_t)route->through, 0);
}

static void find_indirect_exits(struct dispatch_routes *routes)
{
    const struct profile *profile = routes->profile;
    vec_foreach (branch, &profile->branches)
        if (!branch->stays_in_frame)
            note_indirect_exit(routes, branch->site);
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const uint32_t caller = profile->stacks.nodes.items[stack].caller;
        if (caller == EMPTY_STACK || routed_frame_of(routes, stack)->is_inlined)
            continue;
        note_indirect_exit(routes, caller);
        const char *called = routes->dispatcher_called[profile->stacks.nodes.items[caller].item];
        if (route_of_stack(routes, stack)->kind == ROUTE_TARGET && called)
            id_map_put(&routes->indirect, (uintptr_t)called, 0);
    }
}

static bool has_one_callee(const struct dispatch_routes *routes, const struct profile_frame *frame)
{
    return frame->is_constant || frame->is_linkage ||
           routes->functions[frame->function].role.needs_dispatcher;
}

/* Where the code does not tell what a register holds, a sample in the dispatcher may. */
static void learn_dispatchers_called(struct dispatch_routes *routes)
{
    const struct profile *profile = routes->profile;
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const struct routed_frame *frame = routed_frame_of(routes, stack);
        const uint32_t caller = profile->stacks.nodes.items[stack].caller;
        if (!frame->is_in_dispatcher || frame->is_inlined || caller == EMPTY_STACK)
            continue;
        const uint32_t id = profile->stacks.nodes.items[caller].item;
        struct routed_frame *site = &routes->frames[id];
        if (site->calls_dispatcher || !is_indirect(site) || profile->frames.items[id].callee ||
            !has_one_callee(routes, &profile->frames.items[id]))
            continue;
        site->calls_dispatcher = true;
        routes->dispatcher_called[id] = profile->functions.items[frame->function].name;
    }
}

static void survey_functions(void *context, size_t first, size_t end)
{
    const struct survey *survey = context;
    const struct profile *profile = survey->routes->profile;
    for (size_t id = first; id < end; id++) {
        const struct profile_function *function = &profile->functions.items[id];
        const char *name = function->name;
        const bool is_known = is_known_dispatcher(profile, name);
        survey->routes->functions[id] = (struct routed_function){
            .role = profile->dispatch_role_of ? profile->dispatch_role_of(name, function->language)
                                              : (struct dispatch_role){0},
            .is_known_dispatcher = is_known,
            .is_dispatcher = is_known || function_matches_any(function, &survey->roles->through),
            .is_stub = text_ends_with(name, "@plt") ||
                       text_starts_with(name, "__x86_indirect_thunk") ||
                       text_starts_with(name, "__llvm_retpoline"),
            .binds_lazily = text_starts_with(name, "_dl_runtime_resolve"),
            .has_language = function->language,
        };
    }
}

/* `answers` has those for the names that were asked about before. */
static bool names_dispatcher(const struct survey *survey, const char *name, struct id_map *answers)
{
    if (id_map_get(answers, (uintptr_t)name) == NO_ID)
        id_map_put(answers, (uintptr_t)name,
                   function_is_gone_through(survey->roles, name) ||
                       is_known_dispatcher(survey->routes->profile, name) ||
                       id_map_get(&survey->folded, (uintptr_t)name) != NO_ID);
    return id_map_get(answers, (uintptr_t)name);
}

static void survey_frames(void *context, size_t first, size_t end)
{
    const struct survey *survey = context;
    struct dispatch_routes *routes = survey->routes;
    CLEANUP(id_map_free) struct id_map answers = {0};
    for (size_t id = first; id < end; id++) {
        const struct profile_frame *frame = &routes->profile->frames.items[id];
        const struct routed_function *function = &routes->functions[frame->function];
        routes->frames[id] = (struct routed_frame){
            .function = frame->function,
            .site = frame->site,
            .is_inlined = frame_is_inlined(frame),
            .is_linkage = frame->is_linkage,
            .is_at_entry = frame->is_at_entry,
            .is_in_dispatcher = function->is_dispatcher,
            .calls_dispatcher = frame->callee && names_dispatcher(survey, frame->callee, &answers),
            .calls_unknown_from_language =
                frame->site == SITE_DIRECT_CALL && !frame->callee && function->has_language,
        };
        if (routes->frames[id].calls_dispatcher)
            routes->dispatcher_called[id] = frame->callee;
    }
}

void dispatch_routes_init(struct dispatch_routes *routes, const struct profile *profile,
                          const struct function_roles *roles)
{
    *routes = (struct dispatch_routes){
        .profile = profile,
        .functions = xcalloc(profile->functions.count, sizeof *routes->functions),
        .frames = xcalloc(profile->frames.count, sizeof *routes->frames),
        .dispatcher_called = xcalloc(profile->frames.count, sizeof(const char *)),
        .of_stack = xcalloc(profile->stacks.nodes.count, sizeof *routes->of_stack),
    };
    vec_push(&routes->all, (struct route){.kind = ROUTE_NONE});
    struct survey survey = {.routes = routes, .roles = roles};
    thread_pool_for_ranges(profile->workers, profile->functions.count, FUNCTIONS_IN_PIECE,
                           survey_functions, &survey);
    bool has_dispatchers = false;
    for (size_t id = 0; id < profile->functions.count; id++) {
        const struct profile_function *function = &profile->functions.items[id];
        has_dispatchers |= routes->functions[id].is_dispatcher;
        if (routes->functions[id].is_known_dispatcher)
            id_map_put(&routes->indirect, (uintptr_t)function->name, 0);
        if (routes->functions[id].is_dispatcher && function->aliases)
            id_map_put(&survey.folded, (uintptr_t)function->name, 0);
    }
    thread_pool_for_ranges(profile->workers, profile->frames.count, FRAMES_IN_PIECE, survey_frames,
                           &survey);
    id_map_free(&survey.folded);
    if (has_dispatchers)
        learn_dispatchers_called(routes);
    route_stacks(routes);
    if (find_own_sites(routes))
        route_stacks(routes);
    if (roles->through.count) {
        find_indirect_exits(routes);
        route_stacks(routes);
    }
}

void dispatch_routes_free(struct dispatch_routes *routes)
{
    free(routes->functions);
    free(routes->frames);
    free(routes->dispatcher_called);
    vec_free(&routes->all);
    free(routes->of_stack);
    id_map_free(&routes->indirect);
}
