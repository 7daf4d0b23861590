#include "core/analysis/dispatch_tally.h"

void dispatch_tally_free(struct dispatch_tally *tally)
{
    dispatch_routes_free(&tally->routes);
    dispatch_places_free(&tally->places);
    free(tally->is_thread_start);
    free(tally->call_numbers);
    id_map_free(&tally->linkers);
    id_map_free(&tally->site_index);
    id_map_free(&tally->target_index);
    id_map_free(&tally->through_index);
    vec_free(&tally->through_weights);
}

void dispatch_tally_note_linkers(struct dispatch_tally *tally)
{
    for (size_t id = 0; id < tally->profile->functions.count; id++)
        if (tally->routes.functions[id].is_dispatcher)
            id_map_put(&tally->linkers, (uintptr_t)tally->profile->functions.items[id].name,
                       tally->routes.functions[id].role.links);
}

static bool only_links(const struct dispatch_tally *tally, const char *dispatcher)
{
    const uint32_t known = id_map_get(&tally->linkers, (uintptr_t)dispatcher);
    if (known != NO_ID)
        return known;
    return tally->profile->dispatch_role_of &&
           tally->profile->dispatch_role_of(dispatcher, NULL).links;
}

/* Equal for the copies of one call in the source. */
static uint64_t place_key(const struct dispatch_tally *tally, const struct profile_frame *frame,
                          bool has_line)
{
    const bool is_by_line = has_line && frame->line && !tally->options.keeps_instructions_apart;
    return hash_combine(hash_combine(frame->function, (uintptr_t)frame->file),
                        is_by_line ? id_pair(frame->line, frame->column) : frame->file_offset);
}

struct site_sighting tally_sight_site(const struct dispatch_tally *tally, struct route route,
                                      bool stays_in_frame)
{
    const struct profile_frame *frame = tally_frame(tally, route.origin);
    const struct routed_function *function = &tally->routes.functions[frame->function];
    /* The frame that an inlined dispatcher was called from has another instruction's kind. */
    const bool is_jump = !route.origin_is_inlined_call &&
                         (frame->site == SITE_JUMP || frame->site == SITE_DIRECT_JUMP);
    /* Only a trace is sure to show each dispatcher on the way. */
    const bool is_traced = tally->report->evidence == EVIDENCE_TRACE;
    const bool is_linkage = route.through
                                ? is_traced && only_links(tally, route.through)
                                : frame->is_linkage || tally->is_thread_start[route.origin] ||
                                      function->binds_lazily || function->role.links;
    /* Calls of fixed addresses have nothing to do with each other, or with their line's dispatch.
     */
    const bool is_constant =
        !route.through &&
        (frame->is_constant || (!stays_in_frame && function->role.needs_dispatcher));
    /* The library's own direct calls and switches are no concern of a language's user. */
    const bool stays = tally->options.keeps_instructions_apart ||
                       (tally->places.work && (is_constant || is_linkage || stays_in_frame));
    const struct dispatch_place place = stays ? (struct dispatch_place){.stack = route.origin}
                                              : dispatch_place_of(&tally->places, route.origin);
    const struct profile_frame *outer =
        &tally->profile->frames.items[tally_outermost_frame(tally, place.stack)];
    const bool is_internal =
        tally->options.frames != FRAMES_NATIVE && dispatch_is_internal(&tally->places, place.stack);
    /* One copy of a call may be a tail call, but without columns the two may well be different. */
    const bool kind = frame->column ? stays_in_frame : is_jump;
    const uint64_t words[] = {
        place_key(tally, frame, !is_constant),
        place.inside ? place_key(tally, tally_frame(tally, place.stack), true) : 0,
        id_pair(is_internal, kind),
        id_pair(is_linkage, tally->call_numbers[tally_node(tally, route.origin)->item])};
    return (struct site_sighting){.key = hash_bytes(words, sizeof words),
                                  .inside = place.inside,
                                  .frame = tally_node(tally, place.stack)->item,
                                  .outer_function = outer->function,
                                  .outer_line = outer->line,
                                  .is_jump = is_jump,
                                  .is_linkage = is_linkage,
                                  .is_constant = is_constant,
                                  .is_internal = is_internal};
}

uint32_t tally_find_site(const struct dispatch_tally *tally, const struct site_sighting *sighting)
{
    return id_map_get(&tally->site_index, sighting->key);
}

static void add_to_copy(struct dispatch_site *site, struct site_copy added)
{
    vec_foreach (copy, &site->copies) {
        if (copy->outer_function == added.outer_function) {
            copy->frame = MIN_OF(copy->frame, added.frame);
            copy->outer_line = copy->outer_line == added.outer_line ? added.outer_line : 0;
            copy->weight += added.weight;
            return;
        }
    }
    vec_push(&site->copies, added);
}

static uint64_t *weight_through(struct dispatch_tally *tally, uint32_t site, const char *through)
{
    const uint64_t key = hash_combine(site, (uintptr_t)through);
    if (id_map_get(&tally->through_index, key) == NO_ID) {
        id_map_put(&tally->through_index, key, (uint32_t)tally->through_weights.count);
        vec_push(&tally->through_weights, 0);
    }
    return &tally->through_weights.items[id_map_get(&tally->through_index, key)];
}

/* A site that goes through several dispatchers is known by the heaviest. */
static void add_to_dispatcher(struct dispatch_tally *tally, uint32_t id, const char *through,
                              uint64_t added_weight)
{
    struct dispatch_site *site = &tally->report->sites.items[id];
    const uint64_t weight = *weight_through(tally, id, through) += added_weight;
    if (!site->through || (COMPARE(weight, *weight_through(tally, id, site->through))
                               ?: strcmp(site->through, through)) > 0)
        site->through = through;
}

uint32_t tally_add_site(struct dispatch_tally *tally, struct route route, bool stays_in_frame,
                        const struct site_sighting *sighting, uint64_t weight)
{
    uint32_t id = tally_find_site(tally, sighting);
    if (id == NO_ID) {
        id = (uint32_t)tally->report->sites.count;
        id_map_put(&tally->site_index, sighting->key, id);
        vec_push(&tally->report->sites,
                 (struct dispatch_site){.is_jump = sighting->is_jump,
                                        .is_linkage = sighting->is_linkage,
                                        .is_constant = true,
                                        .is_internal = sighting->is_internal,
                                        .inside = sighting->inside,
                                        .branch_frame = tally_node(tally, route.origin)->item});
    }
    struct dispatch_site *site = &tally->report->sites.items[id];
    add_to_copy(site, (struct site_copy){sighting->outer_function, sighting->frame,
                                         sighting->outer_line, weight});
    site->is_constant &= sighting->is_constant;
    site->is_jump &= sighting->is_jump;
    site->stays_in_frame |= stays_in_frame;
    if (route.through)
        add_to_dispatcher(tally, id, route.through, weight);
    return id;
}

struct dispatch_target tally_function_target(const struct dispatch_tally *tally, uint32_t frame)
{
    const uint32_t function = tally->routes.frames[frame].function;
    const char *name = tally->profile->functions.items[function].name;
    const bool is_unread =
        tally->report->evidence == EVIDENCE_PROBES && strcmp(name, UNKNOWN_NAME) == 0;
    return (struct dispatch_target){
        .name = name,
        .frame = frame,
        .stands_for = is_unread ? "any that could not be read"
                                : tally->routes.functions[function].role.stands_for};
}

static uint64_t target_key(const struct dispatch_tally *tally, uint64_t owner,
                           const struct dispatch_target *target)
{
    return hash_combine(hash_combine(owner, tally->routes.frames[target->frame].function),
                        (uintptr_t)target->name);
}

uint32_t tally_find_target(const struct dispatch_tally *tally, uint64_t owner,
                           const struct dispatch_target *target)
{
    return id_map_get(&tally->target_index, target_key(tally, owner, target));
}

uint32_t tally_add_target(struct dispatch_tally *tally, dispatch_targets *targets, uint64_t owner,
                          const struct dispatch_target *target)
{
    uint32_t id = tally_find_target(tally, owner, target);
    if (id == NO_ID) {
        id = (uint32_t)targets->count;
        id_map_put(&tally->target_index, target_key(tally, owner, target), id);
        vec_push(targets, *target);
    }
    targets->items[id].frame = MIN_OF(targets->items[id].frame, target->frame);
    return id;
}
