#include "sampler/events/encode.h"

#include "sampler/events/names.h"
#include "sampler/events/tracepoints.h"

#define MODIFIER_LETTERS "ukpP"

enum {
    MAX_PRECISION = 3
};

bool event_apply_modifiers(struct event *event, const char *modifiers, struct error *error)
{
    if (modifiers[strspn(modifiers, MODIFIER_LETTERS ":")])
        return error_set(error, ERROR_USAGE,
                         "unknown modifier in '%s'; there are u, k, p, pp, ppp and P", modifiers);
    const bool user = strchr(modifiers, 'u');
    const bool kernel = strchr(modifiers, 'k');
    if (user || kernel) {
        /* A group's modes add to those of a member that has its own. */
        const bool had_modes = event->attr.exclude_hv;
        event->attr.exclude_user = !user && (!had_modes || event->attr.exclude_user);
        event->attr.exclude_kernel = !kernel && (!had_modes || event->attr.exclude_kernel);
        event->attr.exclude_hv = true;
        event->needs_kernel = !event->attr.exclude_kernel;
    }
    unsigned precision = event->attr.precise_ip;
    for (const char *letter = modifiers; *letter; letter++)
        precision += *letter == 'p';
    if (precision > MAX_PRECISION)
        return error_set(error, ERROR_USAGE, "the highest precision is ppp");
    event->takes_any_precision |= strchr(modifiers, 'P') != NULL;
    event->attr.precise_ip = (event->takes_any_precision ? MAX_PRECISION : precision) & 3;
    return true;
}

static bool fail_unknown(const char *what, const struct nearest_names *nearest, const char *advice,
                         struct error *error)
{
    AUTO_BUFFER byte_buffer suggestion = {0};
    nearest_names_describe(nearest, &suggestion);
    error_set(error, ERROR_USAGE, "unknown %s '%s'%s", what, nearest->typed,
              buffer_text(&suggestion));
    return nearest->count ? false : error_advise(error, "%s", advice);
}

static bool is_hardware(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
           attr->type == PERF_TYPE_RAW;
}

/* Without this, a generic event would reach only one PMU of a hybrid CPU. */
static void direct_to_pmu(const struct pmu_table *pmus, const struct pmu *core,
                          struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_RAW)
        attr->type = core->type;
    else if (pmus->core_count > 1)
        attr->config |= (uint64_t)core->type << PERF_PMU_TYPE_SHIFT;
}

static void place_generic_event(const struct pmu_table *pmus, const struct pmu *core,
                                struct encoding *encoding)
{
    encoding->is_per_core_pmu = is_hardware(&encoding->event.attr);
    if (core && encoding->is_per_core_pmu)
        direct_to_pmu(pmus, core, &encoding->event.attr);
}

static bool apply_terms(struct pmu_table *pmus, const struct pmu *pmu, char *terms,
                        bool is_from_alias, struct event *event, struct error *error);

static bool apply_rate(const char *term, uint64_t value, struct event *event, struct error *error)
{
    if (value == 0 || value > INT64_MAX)
        return error_set(error, ERROR_USAGE, "%s must be from 1 to 2^63-1", term);
    event->attr.freq = text_equal(term, "freq");
    event->attr.sample_period = value;
    return true;
}

/* A term that is not a format: an alias of this PMU, or a generic event on it. */
static bool apply_named_event(struct pmu_table *pmus, const struct pmu *pmu, const char *name,
                              bool may_be_event, struct event *event, struct error *error)
{
    AUTO_FREE char *terms = may_be_event ? pmu_read_alias(pmus, pmu, name) : NULL;
    if (terms)
        return apply_terms(pmus, pmu, terms, true, event, error);
    if (may_be_event && pmu->is_core && generic_event_encode(name, &event->attr) &&
        is_hardware(&event->attr)) {
        direct_to_pmu(pmus, pmu, &event->attr);
        return true;
    }
    struct nearest_names nearest = {.typed = name};
    pmu_offer_names(pmus, pmu, "format", &nearest);
    pmu_offer_names(pmus, pmu, "events", &nearest);
    nearest_names_offer(&nearest, "period");
    nearest_names_offer(&nearest, "freq");
    AUTO_FREE char *advice =
        xasprintf("see format/ and events/ in /sys/bus/event_source/devices/%s", pmu->name);
    return fail_unknown("term", &nearest, advice, error);
}

/* `value_text` is NULL for a term without one, which then means 1. */
static bool apply_term(struct pmu_table *pmus, const struct pmu *pmu, const char *term,
                       const char *value_text, bool is_from_alias, struct event *event,
                       struct error *error)
{
    if (text_equal(term, "name") && value_text && *value_text) {
        free(event->name);
        event->name = xstrdup(value_text);
        return true;
    }
    const bool is_rate = value_text && (text_equal(term, "period") || text_equal(term, "freq"));
    AUTO_FREE char *format = pmu_read_format(pmus, pmu, term);
    if (!format && !is_rate)
        return apply_named_event(pmus, pmu, term, !value_text && !is_from_alias, event, error);
    uint64_t value = 1;
    if (value_text && !text_to_u64(value_text, &value))
        return error_set(error, ERROR_USAGE, "%s needs a number, not '%s'", term, value_text);
    if (is_rate)
        return apply_rate(term, value, event, error);
    return pmu_format_store(format, value, &event->attr, &event->attr_tail, error) ||
           error_prefix(error, "term '%s'", term);
}

static bool apply_terms(struct pmu_table *pmus, const struct pmu *pmu, char *terms,
                        bool is_from_alias, struct event *event, struct error *error)
{
    while (terms && *terms) {
        char *value = strsep(&terms, ",");
        const char *term = strsep(&value, "=");
        if (!apply_term(pmus, pmu, term, value, is_from_alias, event, error))
            return false;
    }
    return true;
}

/* PMU/TERMS/MODIFIERS */
static bool encode_with_terms(struct pmu_table *pmus, const char *text, struct encoding *encoding,
                              struct error *error)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *modifiers = copy;
    const char *pmu_name = strsep(&modifiers, "/");
    char *terms = strsep(&modifiers, "/");
    if (!modifiers)
        return error_set(error, ERROR_USAGE, "the closing '/' is missing");
    encoding->pmu = pmu_named(pmus, pmu_name);
    if (!encoding->pmu) {
        struct nearest_names nearest = {.typed = pmu_name};
        vec_foreach (pmu, &pmus->pmus)
            nearest_names_offer(&nearest, pmu->name);
        return fail_unknown("PMU", &nearest,
                            "this machine's are listed in /sys/bus/event_source/devices", error);
    }
    encoding->event.attr.type = encoding->pmu->type;
    return apply_terms(pmus, encoding->pmu, terms, false, &encoding->event, error) &&
           event_apply_modifiers(&encoding->event, modifiers, error);
}

/* Finds a PMU that has the alias, preferring `core`, and notes whether every core PMU has it. */
static const struct pmu *find_alias(const struct pmu_table *pmus, const char *name,
                                    const struct pmu *core, bool *is_per_core_pmu)
{
    const struct pmu *found = NULL;
    size_t core_count = 0;
    vec_foreach (pmu, &pmus->pmus) {
        AUTO_FREE char *terms = pmu_read_alias(pmus, pmu, name);
        core_count += terms && pmu->is_core;
        if (terms && (!found || pmu == core))
            found = pmu;
    }
    *is_per_core_pmu = core_count > 1 && core_count == pmus->core_count;
    return found;
}

static bool fail_unknown_event(struct pmu_table *pmus, const char *name, struct error *error)
{
    struct nearest_names nearest = {.typed = name};
    string_vec tracepoints = {0};
    /* libpfm4's names are in capitals. */
    if (tracepoint_is_spelled(name) && name[0] >= 'a' &&
        !tracepoints_match(pmus->kernel, "*", &pmus->strings, &tracepoints, error))
        return error_prefix(error, "event '%s'", name);
    vec_foreach (tracepoint, &tracepoints)
        nearest_names_offer(&nearest, *tracepoint);
    vec_free(&tracepoints);
    generic_event_offer_names(&pmus->strings, &nearest);
    vec_foreach (pmu, &pmus->pmus)
        if (pmu->is_core)
            pmu_offer_names(pmus, pmu, "events", &nearest);
    libpfm_offer_names(&pmus->strings, &nearest);
    return fail_unknown("event", &nearest, "see 'tracer list'", error);
}

/* libpfm4's names have colons of their own, so their modifiers are found from the end. */
static char *name_without_modifiers(const char *text)
{
    char *name = xstrdup(text);
    for (char *colon; (colon = strrchr(name, ':')); *colon = '\0')
        if (colon[1 + strspn(colon + 1, MODIFIER_LETTERS)])
            break;
    return name;
}

/* A tracepoint, or else a name of libpfm4's. */
static bool encode_foreign_name(struct pmu_table *pmus, const char *text, const struct pmu *core,
                                struct encoding *encoding, struct error *error)
{
    AUTO_FREE char *name = name_without_modifiers(text);
    struct event *event = &encoding->event;
    uint64_t id;
    if (tracepoint_find(pmus->kernel, name, &id)) {
        event->tracepoint = string_pool_intern(&pmus->strings, name);
        event->attr.type = PERF_TYPE_TRACEPOINT;
        event->attr.config = id;
        return event_apply_modifiers(event, text + strlen(name), error);
    }
    const enum libpfm_result result = libpfm_encode(name, &event->attr, error);
    if (result == LIBPFM_UNKNOWN)
        return fail_unknown_event(pmus, name, error);
    event->needs_kernel = event->attr.exclude_user;
    /* Its raw codes come from the table of one kind of core. */
    if (event->attr.type != PERF_TYPE_RAW)
        place_generic_event(pmus, core, encoding);
    if (event->attr.type != PERF_TYPE_SOFTWARE)
        encoding->pmu = pmu_of_type(pmus, event->attr.type);
    return (result == LIBPFM_ENCODED && event_apply_modifiers(event, text + strlen(name), error)) ||
           error_prefix(error, "event '%s'", text);
}

/* NAME[:MODIFIERS] */
static bool encode_name(struct pmu_table *pmus, const char *text, const struct pmu *core,
                        struct encoding *encoding, struct error *error)
{
    struct event *event = &encoding->event;
    AUTO_FREE char *name = xstrndup(text, strcspn(text, ":"));
    bool encoded = generic_event_encode(name, &event->attr);
    if (encoded) {
        place_generic_event(pmus, core, encoding);
    } else {
        const struct pmu *owner = find_alias(pmus, name, core, &encoding->is_per_core_pmu);
        if (!owner)
            return encode_foreign_name(pmus, text, core, encoding, error);
        encoding->pmu = encoding->is_per_core_pmu ? NULL : owner;
        event->attr.type = owner->type;
        encoded = apply_named_event(pmus, owner, name, true, event, error);
    }
    return (encoded && event_apply_modifiers(event, text + strlen(name), error)) ||
           error_prefix(error, "event '%s'", text);
}

bool event_encode(struct pmu_table *pmus, const char *text, const struct pmu *core,
                  struct encoding *encoding, struct error *error)
{
    *encoding = (struct encoding){0};
    if (!strchr(text, '/')) {
        if (!encode_name(pmus, text, core, encoding, error))
            return false;
    } else if (!encode_with_terms(pmus, text, encoding, error)) {
        return error_prefix(error, "event '%s'", text);
    }
    if (!encoding->event.name)
        encoding->event.name = core && encoding->is_per_core_pmu
                                   ? xasprintf("%s/%s/", core->name, text)
                                   : xstrdup(text);
    return true;
}
