#include "sampler/events/parse.h"

#include "sampler/events/encode.h"
#include "sampler/events/tracepoints.h"

/* One item of a list: a group in braces, or a single event. */
struct group {
    string_vec members;
    const char *modifiers;
};

/* Takes the text up to one of `ends`, which do not count between the slashes of PMU/TERMS/. */
static const char *take_until(struct pmu_table *pmus, const char **text, const char *ends)
{
    const char *start = *text;
    for (bool in_terms = false; **text && (in_terms || !strchr(ends, **text)); (*text)++)
        in_terms ^= **text == '/';
    return string_pool_intern_prefix(&pmus->strings, start, (size_t)(*text - start));
}

static bool take_member(struct pmu_table *pmus, const char **text, struct group *group,
                        struct error *error)
{
    *text += strspn(*text, " ");
    const char *member = take_until(pmus, text, ",{}");
    vec_push(&group->members, member);
    return *member || error_set(error, ERROR_USAGE, "an event is missing");
}

static bool take_group(struct pmu_table *pmus, const char **text, struct group *group,
                       struct error *error)
{
    if (**text != '{')
        return take_member(pmus, text, group, error);
    do {
        (*text)++;
        if (!take_member(pmus, text, group, error))
            return false;
    } while (**text == ',');
    if (**text != '}')
        return error_set(error, ERROR_USAGE, "a '}' is missing");
    (*text)++;
    group->modifiers = take_until(pmus, text, ",{}");
    return true;
}

/* Finds the PMU that some member ties the group to, and whether any member is generic. */
static bool place_group(struct pmu_table *pmus, const struct group *group, const struct pmu **pmu,
                        bool *is_per_core_pmu, struct error *error)
{
    vec_foreach (member, &group->members) {
        struct encoding encoding;
        const bool encoded = event_encode(pmus, *member, NULL, &encoding, error);
        free(encoding.event.name);
        if (!encoded)
            return false;
        *is_per_core_pmu |= encoding.is_per_core_pmu;
        if (!encoding.pmu || !encoding.pmu->is_core)
            continue;
        if (*pmu && *pmu != encoding.pmu)
            return error_set(error, ERROR_USAGE,
                             "a group cannot hold events of both %s and %s; make one for each",
                             (*pmu)->name, encoding.pmu->name);
        *pmu = encoding.pmu;
    }
    return true;
}

static bool add_group_on(event_list *events, struct pmu_table *pmus, const struct group *group,
                         const struct pmu *core, struct error *error)
{
    for (size_t i = 0; i < group->members.count; i++) {
        struct encoding encoding;
        const bool encoded = event_encode(pmus, group->members.items[i], core, &encoding, error);
        vec_push(events, encoding.event);
        struct event *event = vec_last(events);
        if (!encoded || !event_apply_modifiers(event, group->modifiers, error))
            return false;
        vec_foreach (cpu, core ? &core->cpus : &pmus->online_cpus)
            vec_push(&event->cpus, *cpu);
        event->is_group_member = i > 0;
        if (i == 0 && group->members.count > 1)
            event->group_size = (uint32_t)group->members.count;
    }
    return true;
}

static bool add_group(event_list *events, struct pmu_table *pmus, const struct group *group,
                      struct error *error)
{
    const struct pmu *only_pmu = NULL;
    bool is_per_core_pmu = false;
    if (!place_group(pmus, group, &only_pmu, &is_per_core_pmu, error))
        return false;
    if (pmus->core_count <= 1)
        return add_group_on(events, pmus, group, NULL, error);
    if (only_pmu || !is_per_core_pmu)
        return add_group_on(events, pmus, group, only_pmu, error);
    const size_t first = events->count;
    vec_foreach (pmu, &pmus->pmus)
        if (pmu->is_core && !add_group_on(events, pmus, group, pmu, error))
            return false;
    for (size_t i = first; i < events->count; i++)
        events->items[i].core_versions = (uint32_t)pmus->core_count;
    return true;
}

/* A glob outside a group stands for the tracepoints that it matches. */
static bool add_item(event_list *events, struct pmu_table *pmus, const struct group *group,
                     struct error *error)
{
    const char *glob = group->members.items[0];
    if (group->members.count > 1 || !tracepoint_is_spelled(glob) || !strpbrk(glob, "*?["))
        return add_group(events, pmus, group, error);
    string_vec names = {0};
    bool is_added =
        tracepoints_match(pmus->kernel, glob, &pmus->strings, &names, error) &&
        (names.count ||
         error_set(error, ERROR_USAGE, "no tracepoint matches; see 'tracer list tracepoint'"));
    vec_foreach (name, &names)
        is_added = is_added &&
                   add_group(events, pmus, &(struct group){{name, 1, 1}, group->modifiers}, error);
    vec_free(&names);
    return is_added || error_prefix(error, "event '%s'", glob);
}

bool event_list_parse(event_list *events, struct pmu_table *pmus, const char *text,
                      struct error *error)
{
    for (const char *rest = text;; rest++) {
        struct group group = {.modifiers = ""};
        const bool is_sound = take_group(pmus, &rest, &group, error) &&
                              (!*rest || *rest == ',' ||
                               error_set(error, ERROR_USAGE, "a '%c' is out of place", *rest));
        const bool added = is_sound && add_item(events, pmus, &group, error);
        vec_free(&group.members);
        if (!is_sound) {
            error_prefix(error, "event list '%s'", text);
            return error_advise(error, "write EVENT,EVENT or {EVENT,EVENT}");
        }
        if (!added || !*rest)
            return added;
    }
}
