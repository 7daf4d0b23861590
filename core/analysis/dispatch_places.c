#include "core/analysis/dispatch_places.h"

#include "core/analysis/ownership.h"

enum {
    MAX_DEPTH = 64,
    MAX_BUILTIN_DEPTH = 2, /* calls from the language to the dispatcher, as for a splat */
};

static const struct profile_frame *frame_of(const struct profile *profile, uint32_t stack)
{
    return &profile->frames.items[profile->stacks.nodes.items[stack].item];
}

static const struct profile_function *function_of(const struct profile *profile, uint32_t stack)
{
    return profile_function_of(profile, profile->stacks.nodes.items[stack].item);
}

void dispatch_places_init(struct dispatch_places *places, const struct profile *profile)
{
    *places = (struct dispatch_places){
        .profile = profile,
        .is_template = xcalloc(profile->functions.count, sizeof(bool)),
        .is_under_user = xcalloc(profile->stacks.nodes.count, sizeof(bool)),
        .work = profile_has_language(profile) ? profile_stack_work(profile) : NULL};
    for (size_t id = 0; id < profile->functions.count; id++)
        places->is_template[id] = function_is_library_template(&profile->functions.items[id]);
    if (!places->work)
        return;
    AUTO_FREE bool *is_users = xcalloc(profile->frames.count, sizeof *is_users);
    for (uint32_t frame = 0; frame < profile->frames.count; frame++)
        is_users[frame] = frame_is_users_script(profile, frame);
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        places->is_under_user[stack] = places->is_under_user[node.caller] || is_users[node.item];
        places->has_user_code |= places->is_under_user[stack];
    }
}

void dispatch_places_take_routes(struct dispatch_places *places,
                                 const struct dispatch_routes *routes)
{
    for (size_t id = 1; places->work && !places->is_compiled && id < routes->all.count; id++) {
        const struct route *route = &routes->all.items[id];
        places->is_compiled =
            route->through && function_of(places->profile, route->origin)->language;
    }
}

void dispatch_places_free(struct dispatch_places *places)
{
    free(places->is_template);
    free(places->is_under_user);
    free(places->work);
}

static struct dispatch_place leave_templates(const struct dispatch_places *places, uint32_t stack)
{
    const struct profile *profile = places->profile;
    struct dispatch_place place = {.stack = stack};
    for (size_t depth = 0; places->is_template[frame_of(profile, place.stack)->function]; depth++) {
        place = (struct dispatch_place){profile->stacks.nodes.items[place.stack].caller,
                                        function_of(profile, place.stack)->name};
        if (place.stack == EMPTY_STACK || depth == MAX_DEPTH ||
            frame_of(profile, place.stack)->binary != frame_of(profile, stack)->binary)
            return (struct dispatch_place){.stack = stack};
    }
    return place;
}

static struct dispatch_place leave_library(const struct dispatch_places *places, uint32_t stack)
{
    const struct profile *profile = places->profile;
    struct dispatch_place place = {.stack = stack};
    size_t builtin_depth = 0;
    for (size_t depth = 0; place.stack != EMPTY_STACK && depth < MAX_DEPTH; depth++) {
        const struct profile_function *function = function_of(profile, place.stack);
        const enum work_kind work = dispatch_work_of(places, place.stack);
        if (work == WORK_PROGRAM &&
            frame_is_users_script(profile, profile->stacks.nodes.items[place.stack].item))
            return place;
        if (work != WORK_PROGRAM) {
            builtin_depth += !frame_is_inlined(frame_of(profile, place.stack));
            if (!places->is_compiled || builtin_depth > MAX_BUILTIN_DEPTH ||
                (work != WORK_RUNTIME && work != WORK_DISPATCH))
                break;
        }
        place = (struct dispatch_place){profile->stacks.nodes.items[place.stack].caller,
                                        work == WORK_DISPATCH ? place.inside : function->name};
    }
    return (struct dispatch_place){.stack = stack};
}

struct dispatch_place dispatch_place_of(const struct dispatch_places *places, uint32_t stack)
{
    const struct dispatch_place place = leave_templates(places, stack);
    return place.inside || !places->work ? place : leave_library(places, stack);
}

bool dispatch_is_internal(const struct dispatch_places *places, uint32_t stack)
{
    const enum work_kind work = dispatch_work_of(places, stack);
    const struct profile_function *function = function_of(places->profile, stack);
    if (work == WORK_LIBRARY)
        return places->is_compiled && function->runtime;
    if (work == WORK_PROGRAM && places->has_user_code && function->language && function->runtime)
        return !places->is_under_user[stack] && !places->work[stack].is_cut;
    return work == WORK_RUNTIME ? places->is_compiled : work != WORK_PROGRAM;
}
