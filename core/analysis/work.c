#include "core/analysis/work.h"

static const struct {
    const char *key;
    const char *title;
} names[WORK_KINDS] = {
    [WORK_PROGRAM] = {"program", "program"},
    [WORK_DISPATCH] = {"dispatch", "dispatch"},
    [WORK_GC] = {"gc", "GC"},
    [WORK_COMPILE] = {"compile", "compilation"},
    [WORK_ALLOCATION] = {"allocation", "allocation"},
    [WORK_SCHEDULER] = {"scheduler", "scheduler"},
    [WORK_LOADING] = {"loading", "loading"},
    [WORK_RUNTIME] = {"runtime", "runtime"},
    [WORK_LIBRARY] = {"native", "native code"},
};

const char *work_title(enum work_kind kind)
{
    return names[kind].title;
}

const char *work_key(enum work_kind kind)
{
    return names[kind].key;
}

bool event_measures_work(const struct profile_event *event)
{
    return event->unit == UNIT_NANOSECONDS || strstr(event->name, "cycles") ||
           strstr(event->name, "instructions");
}

static struct stack_work changed(struct stack_work outer, enum work_kind kind, bool is_provisional)
{
    return (struct stack_work){
        .kind = (uint8_t)kind, .is_provisional = is_provisional, .is_cut = outer.is_cut};
}

/* A collection interrupts anything, and a compilation anything but that. */
static bool yields_to(struct stack_work outer, struct work_role role)
{
    if (role.is_hint && !outer.is_cut)
        return false;
    if (outer.kind == WORK_GC)
        return false;
    return role.starts == WORK_GC || (role.starts == WORK_COMPILE && !role.is_hint) ||
           !work_is_internal(outer.kind);
}

/* What a frame does to the work. Stacks are many, and this is far smaller than a frame. */
struct work_step {
    struct work_role role;
    bool is_marker : 1;
    bool has_language : 1;
    bool is_inlined : 1;
};

static struct stack_work enter_native(struct stack_work outer, struct work_step step,
                                      const struct profile_frame *frame)
{
    const enum native_part part = step.role.part;
    const bool is_open =
        outer.kind == WORK_PROGRAM || outer.kind == WORK_RUNTIME || outer.is_provisional;
    if (part == PART_DISPATCHER && (is_open || outer.kind == WORK_LIBRARY))
        return changed(outer, WORK_DISPATCH, true);
    if (!is_open || step.is_inlined || (part == PART_SYSTEM && outer.kind != WORK_PROGRAM))
        return outer;
    if (part == PART_RUNTIME)
        return changed(outer, WORK_RUNTIME, false);
    struct stack_work work = changed(outer, WORK_LIBRARY, part == PART_SYSTEM);
    work.library = frame->function;
    return work;
}

static struct stack_work enter(struct stack_work outer, struct work_step step,
                               const struct profile_frame *frame)
{
    if (step.is_marker) {
        outer.is_cut = true;
        return outer;
    }
    if (step.role.starts && yields_to(outer, step.role))
        return changed(outer, step.role.starts, false);
    if (work_is_internal(outer.kind))
        return outer;
    /* Beneath a collection, that is a finalizer. */
    if (step.has_language)
        return changed(outer, WORK_PROGRAM, false);
    return enter_native(outer, step, frame);
}

struct stack_work *profile_stack_work(const struct profile *profile)
{
    AUTO_FREE struct work_step *steps = xcalloc(profile->frames.count, sizeof *steps);
    for (uint32_t id = 0; id < profile->frames.count; id++) {
        const struct profile_function *function = profile_function_of(profile, id);
        steps[id] = (struct work_step){function->role, !*function->module, function->language,
                                       frame_is_inlined(&profile->frames.items[id])};
    }
    struct stack_work *work = xcalloc(profile->stacks.nodes.count, sizeof *work);
    for (size_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        work[stack] = enter(work[node.caller], steps[node.item], &profile->frames.items[node.item]);
    }
    return work;
}

bool profile_has_language(const struct profile *profile)
{
    vec_foreach (function, &profile->functions)
        if (function->language)
            return true;
    return false;
}

struct work_weights work_weights_of(const struct profile *profile, uint32_t event,
                                    const struct stack_work *work)
{
    struct work_weights weights = {0};
    if (!work)
        return weights;
    vec_foreach (cost, &profile->costs)
        if (cost->event == event)
            weights.of[work[cost->stack].kind] += cost->weight;
    return weights;
}

struct work_weights profile_work_weights(const struct profile *profile, uint32_t event)
{
    AUTO_FREE struct stack_work *work =
        profile_has_language(profile) ? profile_stack_work(profile) : NULL;
    return work_weights_of(profile, event, work);
}
