/*
 * The entries and exits of functions. The kernel's return probes replace the return address, which
 * breaks exceptions and coroutines, so each return gets a plain probe instead, on it or just
 * before. A tail call is followed into its callee, whose returns then end the caller's call too.
 */
#include "core/base/text.h"
#include "sampler/plan/planner.h"
#include "sampler/plan/returns.h"
#include "symbolize/elf/plt.h"

enum {
    MAX_FOLLOWED = 32
};

struct part {
    struct body body;
    bool is_own; /* as opposed to a callee's */
};

struct walk {
    struct planner *planner;
    uint32_t probe;
    VEC(struct part *) parts;
    size_t followed;
    bool has_unread_code; /* which may jump back to anywhere */
};

static const struct part *add_part(struct walk *walk, struct function_place place, bool is_own)
{
    struct part *part = xmalloc(sizeof *part);
    *part = (struct part){body_read(place), is_own};
    vec_push(&walk->parts, part);
    return part;
}

static const struct part *find_part(const struct walk *walk, const struct module *module,
                                    uint64_t link_address)
{
    vec_foreach (part, &walk->parts)
        if ((*part)->body.place.module == module && body_holds(&(*part)->body, link_address))
            return *part;
    return NULL;
}

/* The function that a jump leads into, also through the PLT. Its module is NULL if unknown. */
static struct function_place place_of_target(struct walk *walk, struct module *module,
                                             uint64_t link_address)
{
    if (plt_contains(module->image, link_address)) {
        const struct elf_symbol *stub = module_plt_stub(module, link_address);
        CLEANUP(function_places_free) function_places places = {0};
        if (stub)
            probe_binaries_find_all(walk->planner->binaries, stub->name, &places);
        return places.count ? places.items[0] : (struct function_place){0};
    }
    const struct elf_symbol *symbol = module_symbol(module, link_address);
    if (symbol && symbol->is_sized)
        return (struct function_place){module, symbol->link_address, symbol->link_end,
                                       strstr(symbol->name, ".cold") != NULL};
    const struct cfi_function *rules = module_cfi(module, link_address);
    return rules ? (struct function_place){module, rules->link_address, rules->link_end, false}
                 : (struct function_place){0};
}

static enum site_exit classify_jump(struct walk *walk, const struct part *from,
                                    const struct step *step)
{
    struct module *module = from->body.place.module;
    const uint64_t target = step->target_link_address;
    if (body_holds(&from->body, target))
        return target == from->body.place.link_address && from->is_own && !from->body.place.is_cold
                   ? SITE_LOOPS
                   : SITE_STAYS;
    struct function_place place = place_of_target(walk, module, target);
    /* Only x86 has a probe tell whether a conditional jump is taken. */
    place.is_cold |= has_frame_at(module, step->link_address) ||
                     (step->flow == FLOW_CONDITIONAL && step->condition == CONDITION_ALWAYS);
    const struct part *to = place.module ? find_part(walk, place.module, place.link_address) : NULL;
    if (!to && place.module && walk->followed++ < MAX_FOLLOWED)
        to = add_part(walk, place, from->is_own && place.is_cold);
    walk->has_unread_code |= (!to || !to->body.is_sound) && !plt_contains(module->image, target);
    const bool enters_midway = to && place.module == module && body_holds(&to->body, target) &&
                               target != place.link_address;
    if (place.is_cold || (enters_midway && to->is_own))
        return SITE_STAYS;
    if (!to || !to->body.is_sound)
        return SITE_LEAVES;
    /* A compiler may split a function, and have its first part jump to the rest. */
    return from->is_own && to->is_own ? SITE_LOOPS : SITE_HANDS_OVER;
}

static bool jumps_through_own_table(const struct body *body, const struct step *step)
{
    const struct operand *target = &step->target;
    if (target->kind != OPERAND_MEMORY)
        return step != body->steps.items && step[-1].is_addition;
    const struct bytes table =
        elf_image_bytes_at(body->place.module->image, (uint64_t)target->displacement);
    return target->base == NO_REGISTER && target->index != NO_REGISTER &&
           body_holds(body, bytes_u64_at(table, 0));
}

/* Of any step but a return. */
static enum site_exit classify(struct walk *walk, const struct part *part, const struct step *step)
{
    switch (step->flow) {
    case FLOW_JUMP:
    case FLOW_CONDITIONAL:
        return classify_jump(walk, part, step);
    case FLOW_INDIRECT_JUMP:
        return has_frame_at(part->body.place.module, step->link_address) ||
                       jumps_through_own_table(&part->body, step)
                   ? SITE_STAYS
                   : SITE_LEAVES;
    default:
        return SITE_STAYS;
    }
}

static uint32_t add_exit(struct walk *walk, const struct part *part, const struct step *step,
                         enum site_exit exit, uint8_t condition)
{
    struct planner *planner = walk->planner;
    const uint32_t id = planner_site(planner, PROBE_FUNCTION, &part->body, step);
    struct probe_site *site = planner_site_at(planner, id);
    const bool is_new = site->exit == SITE_STAYS;
    planner->plan->places.items[id].timed_probes |= timed_probe_bit(walk->probe);
    if (is_new || part->is_own)
        site->exit = (uint8_t)exit;
    if (part->is_own && site->probe == NO_ID)
        site->probe = walk->probe;
    if (!is_new)
        return id;
    site->condition = condition;
    if (condition != CONDITION_ALWAYS)
        probe_plan_add_value(planner->plan, id,
                             (struct value_place){.operand = operand_register(X86_FLAGS_REGISTER)},
                             ARGUMENT_UNSIGNED);
    else if (step->flow == FLOW_INDIRECT_JUMP && step->target.kind == OPERAND_REGISTER)
        probe_plan_add_value(planner->plan, id, (struct value_place){.operand = step->target},
                             ARGUMENT_UNSIGNED);
    return id;
}

/* False if they are not all known. A part that was split off may also be entered by exceptions. */
static bool find_side_entries(const struct walk *walk, const struct body *body, u64_vec *entries)
{
    vec_foreach (part, &walk->parts) {
        const struct body *other = &(*part)->body;
        if (other == body || other->place.module != body->place.module)
            continue;
        const size_t before = entries->count;
        bool jumps_indirectly = false;
        vec_foreach (step, &other->steps) {
            jumps_indirectly |= step->flow == FLOW_INDIRECT_JUMP;
            if (body_holds(body, step->target_link_address) &&
                step->target_link_address != body->place.link_address)
                vec_push(entries, step->target_link_address);
        }
        if (jumps_indirectly && (other->place.is_cold || entries->count > before))
            return false;
    }
    return !walk->has_unread_code && !body->place.is_cold;
}

/* A breakpoint costs the same anywhere. */
static bool add_return_points(struct walk *walk, const struct part *part)
{
    struct probe_plan *plan = walk->planner->plan;
    u64_vec side_entries = {0};
    return_points points = {0};
    const bool found = !plan->breakpoint_slots &&
                       find_side_entries(walk, &part->body, &side_entries) &&
                       body_return_points(&part->body, &side_entries, &points);
    for (size_t i = 0; found && i < points.count; i++) {
        const struct return_point *point = &points.items[i];
        const uint32_t id = add_exit(walk, part, point->step, SITE_RETURNS, point->condition);
        plan->definitions.sites.items[id].frame_size = point->frame_size;
        plan->places.items[id].fetches_frame_pointer = point->frame_base == X86_FRAME_POINTER;
    }
    vec_free(&side_entries);
    vec_free(&points);
    return found;
}

static void add_returns(struct walk *walk, const struct part *part)
{
    if (!part->body.is_sound || add_return_points(walk, part))
        return;
    vec_foreach (step, &part->body.steps)
        if (step->flow == FLOW_RETURN && planner_can_probe(walk->planner, step))
            add_exit(walk, part, step, SITE_RETURNS, CONDITION_ALWAYS);
}

/* The jumps come first, since they find the parts. */
static void add_exits(struct walk *walk)
{
    for (size_t i = 0; i < walk->parts.count; i++) {
        const struct part *part = walk->parts.items[i];
        for (size_t at = 0; part->body.is_sound && at < part->body.steps.count; at++) {
            const struct step *step = &part->body.steps.items[at];
            const enum site_exit exit = classify(walk, part, step);
            if (exit != SITE_STAYS && planner_can_probe(walk->planner, step))
                add_exit(walk, part, step, exit, step->condition);
        }
    }
    vec_foreach (part, &walk->parts)
        add_returns(walk, *part);
}

static bool add_entry(struct walk *walk, const struct body *body, const char *request,
                      struct error *error)
{
    struct probe_definitions *definitions = &walk->planner->plan->definitions;
    const struct entry_point entry = body_entry_point(body, 0);
    if (!entry.step)
        return planner_refuse_entry(request, error);
    const uint32_t id = planner_site(walk->planner, PROBE_FUNCTION, body, entry.step);
    struct probe_site *site = planner_site_at(walk->planner, id);
    if ((site->flags & SITE_COUNTS) && site->probe != walk->probe)
        return error_set(error, ERROR_USAGE, "'%s' is the same code as '%s'; drop one of them",
                         request, definitions->probes.items[site->probe].name);
    site->probe = walk->probe;
    site->flags |= SITE_COUNTS;
    site->frame_size = entry.frame_size;
    if (!body->is_sound) {
        definitions->probes.items[walk->probe].is_timed = false;
        notices_add(walk->planner->notices,
                    "'%s' is counted but not timed: it has no size, or has data among its code",
                    request);
    }
    return true;
}

bool plan_function(struct planner *planner, const char *request, struct error *error)
{
    CLEANUP(function_places_free) function_places places = {0};
    if (!probe_binaries_find(planner->binaries, request, &places, error))
        return false;
    struct walk walk = {
        .planner = planner,
        .probe = probe_plan_name(planner->plan, PROBE_FUNCTION, placement_function_of(request))};
    size_t entries = 0;
    bool succeeded = true;
    vec_foreach (place, &places) {
        const struct part *part = add_part(&walk, *place, true);
        entries += !place->is_cold;
        succeeded = succeeded && (place->is_cold || add_entry(&walk, &part->body, request, error));
    }
    if (succeeded && planner->plan->definitions.probes.items[walk.probe].is_timed)
        add_exits(&walk);
    vec_foreach (part, &walk.parts) {
        body_free(&(*part)->body);
        free(*part);
    }
    vec_free(&walk.parts);
    return succeeded && (entries || error_set(error, ERROR_USAGE,
                                              "'%s' is never called; name its function", request));
}

void plan_unwinding(struct planner *planner)
{
    static const struct {
        const char *symbol;
        enum site_exit exit;
    } known[] = {
        {"__cxa_begin_catch", SITE_CATCHES}, {"longjmp", SITE_SWITCHES},
        {"siglongjmp", SITE_SWITCHES},       {"_longjmp", SITE_SWITCHES},
        {"__longjmp_chk", SITE_SWITCHES},    {"swapcontext", SITE_SWITCHES},
        {"setcontext", SITE_SWITCHES},
    };
    for (size_t i = 0; i < ARRAY_COUNT(known); i++) {
        CLEANUP(function_places_free) function_places places = {0};
        probe_binaries_find_all(planner->binaries, known[i].symbol, &places);
        vec_foreach (place, &places) {
            CLEANUP(body_free) struct body body = body_read(*place);
            const struct entry_point entry = body_entry_point(&body, 0);
            if (!entry.step)
                continue;
            const uint32_t id = planner_site(planner, PROBE_FUNCTION, &body, entry.step);
            struct probe_site *site = planner_site_at(planner, id);
            site->frame_size = entry.frame_size;
            site->exit = site->exit == SITE_STAYS ? (uint8_t)known[i].exit : site->exit;
        }
    }
}
