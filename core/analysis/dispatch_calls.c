#include "core/analysis/dispatch_calls.h"

#include "core/analysis/work.h"

/* Sets of frames. Each has one more than the frame that it was joined to, or zero without targets.
 */
struct numbering {
    const struct profile *profile;
    uint32_t *links;
    struct id_map frame_by_line_and_target;
};

static uint32_t root_of(uint32_t *links, uint32_t frame)
{
    while (links[frame] - 1 != frame) {
        links[frame] = links[links[frame] - 1];
        frame = links[frame] - 1;
    }
    return frame;
}

static void note_target(struct numbering *numbering, struct route route, uint32_t target)
{
    const struct profile *profile = numbering->profile;
    if (route.kind != ROUTE_TARGET || !route.through)
        return;
    const uint32_t id = profile->stacks.nodes.items[route.origin].item;
    const struct profile_frame *frame = &profile->frames.items[id];
    if (frame->column || !profile_function_of(profile, id)->language)
        return;
    uint32_t *links = numbering->links;
    links[id] = links[id] ?: id + 1;
    const uint64_t key = hash_combine(id_pair(frame->function, frame->line), target);
    const uint32_t other = id_map_get(&numbering->frame_by_line_and_target, key);
    if (other == NO_ID)
        id_map_put(&numbering->frame_by_line_and_target, key, id);
    else
        links[root_of(links, id)] = root_of(links, other) + 1;
}

static uint32_t function_of(const struct dispatch_routes *routes, uint32_t stack)
{
    return routed_frame_of(routes, routed_outermost(routes, stack))->function;
}

/* Samples may miss all the targets of one copy. It goes with its line's call, if there is just one.
 */
static void number_the_rest(const struct profile *profile, uint32_t *numbers)
{
    CLEANUP(id_map_free) struct id_map number_by_line = {0};
    for (uint32_t id = 0; id < profile->frames.count; id++) {
        const struct profile_frame *frame = &profile->frames.items[id];
        if (!numbers[id])
            continue;
        const uint64_t key = id_pair(frame->function, frame->line);
        const uint32_t known = id_map_get(&number_by_line, key);
        id_map_put(&number_by_line, key, known == NO_ID || known == numbers[id] ? numbers[id] : 0);
    }
    for (uint32_t id = 0; number_by_line.count && id < profile->frames.count; id++) {
        const struct profile_frame *frame = &profile->frames.items[id];
        const uint32_t known = id_map_get(&number_by_line, id_pair(frame->function, frame->line));
        if (!numbers[id] && known != NO_ID)
            numbers[id] = known;
    }
}

uint32_t *dispatch_calls_number(const struct dispatch_routes *routes)
{
    const struct profile *profile = routes->profile;
    struct numbering numbering = {.profile = profile,
                                  .links = xcalloc(profile->frames.count, sizeof(uint32_t))};
    if (!profile_has_language(profile))
        return numbering.links;
    vec_foreach (branch, &profile->branches) {
        const uint32_t target = function_of(routes, branch->target);
        if (!branch->stays_in_frame)
            note_target(&numbering, dispatch_route(routes, branch->site, target), target);
    }
    /* A sample may take one of the dispatcher's helpers for a target, and all calls share those. */
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const struct route *route = route_of_stack(routes, stack);
        if (route->kind == ROUTE_TARGET && route->through &&
            routes->functions[function_of(routes, stack)].has_language)
            note_target(&numbering, *route, function_of(routes, stack));
    }
    for (uint32_t frame = 0; frame < profile->frames.count; frame++)
        if (numbering.links[frame])
            numbering.links[frame] = root_of(numbering.links, frame) + 1;
    number_the_rest(profile, numbering.links);
    id_map_free(&numbering.frame_by_line_and_target);
    return numbering.links;
}
