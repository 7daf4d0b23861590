#include "sampler/plan/returns.h"

#include "core/base/text.h"
#include "formats/probes/definitions.h"
#include "symbolize/unwind/frame_state.h"

enum {
    MAX_DISTANCE = 24, /* instructions from a probe to its return */
    MAX_POINTS = 64,
    MAX_ROUNDS = 8,
    /* With these, a call that passes a jump has at most three emulated hits in place of a step. */
    MAX_LATER_CONDITIONS = 1,
};

/* What is known of each step. */
struct node {
    const struct step *first_jumper; /* to this step */
    const struct step *next_jumper;  /* to the same step as this one */
    uint32_t last_visit;
    bool has_side_entry;
    bool is_too_dear; /* as a conditional point */
};

struct search {
    const struct body *body;
    const struct step *entry; /* has the entry probe, which all others must come after */
    struct node *nodes;
    return_points *points;
    uint32_t visit;
};

static struct node *node_of(const struct search *search, const struct step *step)
{
    return &search->nodes[step - search->body->steps.items];
}

static bool falls_through(const struct step *step)
{
    return step->flow != FLOW_JUMP && step->flow != FLOW_INDIRECT_JUMP && step->flow != FLOW_RETURN;
}

/* Nothing leads to the nops between a jump and an aligned label. */
static bool is_padding(const struct search *search, const struct step *step)
{
    for (; step > search->entry && step->is_nop; step--) {
        if (node_of(search, step)->first_jumper || node_of(search, step)->has_side_entry)
            return false;
        if (!falls_through(step - 1))
            return true;
    }
    return false;
}

static bool find_frame(const struct body *body, struct return_point *point)
{
    const uint64_t link_address = point->step->link_address;
    const struct cfi_function *rules = module_cfi(body->place.module, link_address);
    const struct cfi_row *row = rules ? cfi_function_row(rules, link_address) : NULL;
    if (!row || row->cfa.kind != CFI_FROM_REGISTER || row->cfa.offset < 0 ||
        row->cfa.offset > INT32_MAX)
        return false;
    const struct arch_registers numbers = arch_registers(ARCH_X86_64);
    point->frame_base = row->cfa.source == numbers.stack_pointer
                            ? stack_pointer_register(ARCH_X86_64)
                        : row->cfa.source == numbers.frame_pointer ? X86_FRAME_POINTER
                                                                   : NO_REGISTER;
    point->frame_size = (uint32_t)row->cfa.offset;
    return point->frame_base != NO_REGISTER;
}

static bool is_quiet(const struct search *search, const struct step *step)
{
    struct return_point point = {.step = step};
    return step->quietness == QUIET ||
           (step->quietness == QUIET_IN_A_FRAME && find_frame(search->body, &point) &&
            point.frame_base == X86_FRAME_POINTER);
}

static struct return_point *point_at(const struct search *search, const struct step *step)
{
    vec_foreach (point, search->points)
        if (point->step == step)
            return point;
    return NULL;
}

static bool add_point(struct search *search, const struct step *step, uint8_t condition)
{
    struct return_point point = {.step = step, .condition = condition};
    if (step->is_refused || search->points->count >= MAX_POINTS ||
        !find_frame(search->body, &point))
        return false;
    vec_push(search->points, point);
    return true;
}

static bool cover_step(struct search *search, const struct step *step, unsigned distance);

static bool cover_way(struct search *search, const struct step *from, bool is_taken,
                      unsigned distance)
{
    if (from <= search->entry)
        return false;
    if (from->flow == FLOW_JUMP)
        return add_point(search, from, CONDITION_ALWAYS);
    if (from->condition == CONDITION_ALWAYS)
        return is_quiet(search, from) && cover_step(search, from, distance + 1);
    /* The lowest bit of a condition code negates it. A jump out of the body is an exit itself. */
    return !node_of(search, from)->is_too_dear &&
           from->target_link_address != search->body->place.link_address &&
           (body_holds(search->body, from->target_link_address) ||
            has_frame_at(search->body->place.module, from->link_address)) &&
           add_point(search, from, from->condition ^ !is_taken);
}

static bool cover_ways_in(struct search *search, const struct step *step, unsigned distance)
{
    const struct node *node = node_of(search, step);
    if (step <= search->entry || node->has_side_entry || distance >= MAX_DISTANCE)
        return false;
    for (const struct step *from = node->first_jumper; from;
         from = node_of(search, from)->next_jumper)
        if (!cover_way(search, from, true, distance))
            return false;
    if (falls_through(step - 1) && !is_padding(search, step - 1))
        return cover_way(search, step - 1, false, distance);
    /* Without any known way in, there is an unknown one, such as an exception's. */
    return node->first_jumper;
}

/* Adds points of which exactly one is hit for each time that the step runs. */
static bool cover_step(struct search *search, const struct step *step, unsigned distance)
{
    const size_t first = search->points->count;
    if (cover_ways_in(search, step, distance))
        for (size_t i = first; i < search->points->count; i++)
            if (search->points->items[i].step->is_emulated)
                return true;
    search->points->count = first;
    return add_point(search, step, CONDITION_ALWAYS);
}

/* A jump that returns either way needs no condition. */
static void merge_points(struct search *search)
{
    return_points *points = search->points;
    const size_t count = points->count;
    points->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct return_point *same = point_at(search, points->items[i].step);
        if (same)
            same->condition = CONDITION_ALWAYS;
        else
            points->items[points->count++] = points->items[i];
    }
}

static bool cover_returns(struct search *search)
{
    search->points->count = 0;
    vec_foreach (step, &search->body->steps)
        if (step->flow == FLOW_RETURN &&
            (has_frame_at(search->body->place.module, step->link_address) ||
             !cover_step(search, step, 0)))
            return false;
    merge_points(search);
    return true;
}

/* The stack protector puts such a call beside the last jump of many functions. It never returns. */
static bool is_failed_check(const struct body *body, const struct step *step)
{
    const struct elf_symbol *stub =
        step->flow == FLOW_CALL ? module_plt_stub(body->place.module, step->target_link_address)
                                : NULL;
    return stub && text_starts_with(stub->name, "__stack_chk_fail");
}

typedef VEC(const struct step *) step_list;

/* Adds where the function goes if it does not return here. False if that may be a tail call. */
static bool go_on(const struct search *search, const struct step *step, step_list *pending)
{
    const struct body *body = search->body;
    const struct return_point *point = point_at(search, step);
    if (point && point->condition == CONDITION_ALWAYS)
        return true;
    const bool returns_if_taken = point && point->condition == step->condition;
    if (falls_through(step) && !is_failed_check(body, step) && (!point || returns_if_taken) &&
        step != vec_last(&body->steps))
        vec_push(pending, step + 1);
    if (returns_if_taken || (step->flow != FLOW_JUMP && step->flow != FLOW_CONDITIONAL))
        return true;
    const struct step *target = body_step_at(body, step->target_link_address);
    if (target)
        vec_push(pending, target);
    return target || has_frame_at(body->place.module, step->link_address);
}

/* Whether a call that passes the jump may come back to it, pass many more, or end in a step. */
static bool is_too_dear(struct search *search, const struct step *jump)
{
    step_list pending = {0};
    size_t conditions = 0;
    search->visit++;
    bool is_dear = !go_on(search, jump, &pending);
    while (pending.count && !is_dear) {
        const struct step *step = pending.items[--pending.count];
        if (node_of(search, step)->last_visit == search->visit)
            continue;
        node_of(search, step)->last_visit = search->visit;
        const struct return_point *point = point_at(search, step);
        conditions += point && point->condition != CONDITION_ALWAYS;
        is_dear = step == jump || (point && !step->is_emulated) ||
                  conditions > MAX_LATER_CONDITIONS || !go_on(search, step, &pending);
    }
    vec_free(&pending);
    return is_dear;
}

static bool rule_out_dear_points(struct search *search)
{
    bool found = false;
    vec_foreach (point, search->points) {
        if (point->condition != CONDITION_ALWAYS && is_too_dear(search, point->step)) {
            node_of(search, point->step)->is_too_dear = true;
            found = true;
        }
    }
    return found;
}

/* False if an indirect jump may lead anywhere. */
static bool link_jumps(struct search *search, const u64_vec *side_entries)
{
    vec_foreach (step, &search->body->steps) {
        const struct step *target = body_step_at(search->body, step->target_link_address);
        if (step->flow == FLOW_INDIRECT_JUMP)
            return false;
        if (!target)
            continue;
        struct node *reached = node_of(search, target);
        node_of(search, step)->next_jumper = reached->first_jumper;
        reached->first_jumper = step;
    }
    vec_foreach (link_address, side_entries) {
        const struct step *target = body_step_at(search->body, *link_address);
        if (!target)
            return false;
        node_of(search, target)->has_side_entry = true;
    }
    return true;
}

bool body_return_points(const struct body *body, const u64_vec *side_entries, return_points *points)
{
    AUTO_FREE struct node *nodes = xcalloc(body->steps.count, sizeof *nodes);
    struct search search = {body, body_entry_point(body, 0).step, nodes, points, 0};
    if (body->place.module->image->arch != ARCH_X86_64 || !search.entry ||
        !link_jumps(&search, side_entries))
        return false;
    for (unsigned round = 0; round < MAX_ROUNDS && cover_returns(&search); round++)
        if (!rule_out_dear_points(&search))
            return true;
    return false;
}
