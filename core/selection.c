#include "core/selection.h"

#include "core/text.h"

#include <fnmatch.h>

enum {
    MAX_LISTED = 12
};

/* "cycles" also finds "cycles:u", "cpu/cycles/" and "cpu/cycles/u". */
static bool is_event_without_modifiers(const char *event, const char *name)
{
    const char *slash = strchr(event, '/');
    const char *bare = slash ? slash + 1 : event;
    const size_t length = strlen(name);
    return strncmp(bare, name, length) == 0 && bare[length] && strchr(":/,", bare[length]);
}

static uint32_t first_sampled_event(const struct profile *profile)
{
    for (uint32_t i = 0; i < profile->events.count; i++)
        if (profile->events.items[i].time == TIME_WALL)
            return i;
    uint32_t first = NO_ID;
    vec_foreach (cost, &profile->costs)
        first = MIN_OF(first, cost->event);
    for (uint32_t i = 0; first == NO_ID && i < profile->events.count; i++)
        if (!profile->events.items[i].is_hidden)
            first = i;
    return first == NO_ID ? 0 : first;
}

static uint32_t find_event(const struct profile *profile, const char *name)
{
    for (uint32_t i = 0; i < profile->events.count; i++)
        if (text_equal(profile->events.items[i].name, name))
            return i;
    for (uint32_t i = 0; i < profile->events.count; i++)
        if (is_event_without_modifiers(profile->events.items[i].name, name))
            return i;
    return NO_ID;
}

bool profile_select_event(struct profile *profile, const char *name, uint32_t *event,
                          struct error *error)
{
    *event = name ? find_event(profile, name) : first_sampled_event(profile);
    if (!name)
        return true;
    if (*event == NO_ID) {
        AUTO_BUFFER byte_buffer names = {0};
        vec_foreach (known, &profile->events)
            if (!known->is_hidden)
                buffer_printf(&names, "%s%s", names.count ? ", " : "", known->name);
        return error_set(error, ERROR_UNSUPPORTED, "the recording has no event '%s'; it has %s",
                         name, names.count ? buffer_text(&names) : "none");
    }
    for (uint32_t i = 0; i < profile->events.count; i++)
        profile->events.items[i].is_hidden = i != *event;
    return true;
}

bool thread_matches(const struct profile_thread *thread, const char *selector)
{
    uint64_t tid;
    return (text_to_u64(selector, &tid) && tid == (uint64_t)thread->tid) ||
           text_equal(selector, thread->name) || fnmatch(selector, thread->name, 0) == 0;
}

static bool refuse_thread(const struct profile *profile, const char *selector, struct error *error)
{
    AUTO_BUFFER byte_buffer names = {0};
    CLEANUP(id_map_free) struct id_map listed = {0};
    vec_foreach (cost, &profile->costs) {
        if (id_map_get(&listed, cost->thread) != NO_ID)
            continue;
        const struct profile_thread *thread = &profile->threads.items[cost->thread];
        if (listed.count < MAX_LISTED)
            buffer_printf(&names, "%s%s (%d)", names.count ? ", " : "", thread->name, thread->tid);
        id_map_put(&listed, cost->thread, 0);
    }
    return error_set(
        error, ERROR_UNSUPPORTED, "no thread matches '%s'; those with samples are %s%s", selector,
        names.count ? buffer_text(&names) : "none", listed.count > MAX_LISTED ? " and more" : "");
}

bool profile_select_threads(struct profile *profile, const string_vec *selectors,
                            struct error *error)
{
    if (selectors->count == 0)
        return true;
    AUTO_FREE bool *kept = xcalloc(profile->threads.count, sizeof *kept);
    vec_foreach (selector, selectors) {
        bool found = false;
        for (size_t i = 0; i < profile->threads.count; i++)
            if (thread_matches(&profile->threads.items[i], *selector))
                kept[i] = found = true;
        if (!found)
            return refuse_thread(profile, *selector, error);
    }
    profile_keep_threads(profile, kept);
    return true;
}

bool function_name_has_operator_at(const char *name, size_t position)
{
    return text_starts_with(name + position, "operator") &&
           (position == 0 || strchr(": <(,&*", name[position - 1]));
}

size_t function_name_parameters(const char *name)
{
    const size_t length = strlen(name);
    const char *close = strrchr(name, ')');
    /* Only qualifiers may follow; otherwise these parentheses belong to a scope. */
    if (!close || close[1 + strspn(close + 1, " &constvolatile")])
        return length;
    size_t depth = 0;
    for (const char *at = close; at > name; at--) {
        depth += *at == ')';
        if (*at == '(' && --depth == 0) {
            const size_t start = (size_t)(at - name);
            const bool is_call_operator =
                start >= 8 && function_name_has_operator_at(name, start - 8);
            return is_call_operator ? length : start;
        }
    }
    return length;
}

bool function_name_matches(const char *name, const char *pattern)
{
    AUTO_FREE char *bare = xstrndup(name, function_name_parameters(name));
    if (text_equal(name, pattern) || text_equal(bare, pattern))
        return true;
    /* A bracketed name such as [truncated] would otherwise be a set of letters. */
    if (!strpbrk(pattern, "*?") && pattern[0] == '[')
        return false;
    return fnmatch(pattern, name, 0) == 0 || fnmatch(pattern, bare, 0) == 0;
}

bool profile_match_functions(const struct profile *profile, const char *pattern, bool *matched,
                             struct error *error)
{
    bool found = false;
    for (size_t i = 0; i < profile->functions.count; i++)
        if (function_name_matches(profile->functions.items[i].name, pattern))
            matched[i] = found = true;
    if (found)
        return true;

    struct nearest_names nearest = {.typed = pattern};
    CLEANUP(string_pool_free) struct string_pool bare_names = {0};
    vec_foreach (function, &profile->functions)
        nearest_names_offer(&nearest,
                            string_pool_intern_prefix(&bare_names, function->name,
                                                      function_name_parameters(function->name)));
    AUTO_BUFFER byte_buffer advice = {0};
    nearest_names_describe(&nearest, &advice);
    return error_set(error, ERROR_UNSUPPORTED, "no function in the profile matches '%s'%s", pattern,
                     buffer_text(&advice));
}
