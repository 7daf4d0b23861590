#include "core/analysis/selection.h"

#include "core/analysis/focus.h"
#include "core/analysis/frame_filter.h"
#include "core/analysis/matching.h"
#include "core/analysis/outline.h"
#include "core/base/text.h"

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

/* Hides the other events if this one is named. */
static bool select_by_name(struct profile *profile, const char *name, uint32_t *event,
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

static bool select_event(struct selection *selection, const struct query *query,
                         struct error *error)
{
    struct profile *profile = &selection->profile;
    const struct profile_trace *trace = &profile->trace;
    const bool asks_for_time = text_equal(query->event, TRACE_TIME_EVENT);
    if (trace->kind && (!query->event || asks_for_time))
        selection->event = trace->event;
    else if (!select_by_name(profile, query->event, &selection->event, error))
        return false;
    if (!trace->kind || selection->event != trace->event || trace->has_time ||
        (!query->time.is_set && !asks_for_time))
        return true;
    return error_set(error, ERROR_UNSUPPORTED, "%s needs time, which %s; its cost is instructions",
                     query->time.is_set ? "--time" : "--event " TRACE_TIME_EVENT,
                     trace->emulator ? "an emulated trace does not have"
                                     : "this trace does not have");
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

static bool select_threads(struct profile *profile, const string_vec *selectors,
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
    profile_project(profile, &(struct projection){.kept_threads = kept});
    return true;
}

static void check_pattern(const struct profile *profile, const char *option, const char *pattern,
                          bool may_be_module, struct notices *notices)
{
    struct nearest_names nearest = {.typed = pattern};
    CLEANUP(string_pool_free) struct string_pool bare_names = {0};
    vec_foreach (function, &profile->functions) {
        if (function_matches(function, pattern) ||
            (may_be_module && module_name_matches(function->module, pattern)))
            return;
        nearest_names_offer(&nearest,
                            string_pool_intern_prefix(&bare_names, function->name,
                                                      function_name_parameters(function->name)));
        if (may_be_module)
            nearest_names_offer(&nearest, function->module);
    }
    /* A dispatcher that leaves by a jump may be in no stack. */
    vec_foreach (frame, &profile->frames)
        if (frame->callee && !may_be_module && function_name_matches(frame->callee, pattern))
            return;
    AUTO_BUFFER byte_buffer advice = {0};
    nearest_names_describe(&nearest, &advice);
    notices_add(notices, "%s '%s' matches no function%s in the profile%s", option, pattern,
                may_be_module ? " or module" : "", buffer_text(&advice));
}

/* Says which patterns match nothing, and what they may have meant. Headings are not there yet. */
static void check_patterns(const struct profile *profile, const struct query *query,
                           struct notices *notices)
{
    vec_foreach (pattern, &query->roles.outlined)
        check_pattern(profile, "--outline", *pattern, true, notices);
    vec_foreach (pattern, &query->roles.through)
        check_pattern(profile, "--through", *pattern, false, notices);
    vec_foreach (pattern, &query->focused)
        if (!pattern_is_heading(*pattern))
            check_pattern(profile, "--focus", *pattern, false, notices);
    vec_foreach (pattern, &query->hidden)
        if (!pattern_is_heading(*pattern))
            check_pattern(profile, "--hide", *pattern, true, notices);
}

/* Returns the profile as it is, and leaves in its place one that is derived from it. */
static struct profile *set_aside(struct profile *profile)
{
    struct profile *aside = xcopy(profile, sizeof *profile);
    profile_derive(profile, aside);
    return aside;
}

static void select_frames(struct selection *selection, enum frame_choice frames,
                          struct notices *notices)
{
    struct profile *profile = &selection->profile;
    if (frames == FRAMES_MIXED)
        return;
    if (!profile_has_language(profile)) {
        if (frames == FRAMES_LANGUAGE)
            notices_add(notices, "--frames language: no frame is in a runtime's language, so the "
                                 "native ones are shown");
        return;
    }
    selection->frames = frames;
    selection->all_frames = set_aside(profile);
    (frames == FRAMES_LANGUAGE ? profile_keep_language_frames
                               : profile_drop_script_frames)(profile);
}

bool selection_make(struct selection *selection, const struct profile *whole,
                    const struct query *query, struct notices *notices, struct error *error)
{
    struct profile *profile = &selection->profile;
    *selection = (struct selection){0};
    profile_derive(profile, whole);
    if (!select_threads(profile, &query->threads, error) || !select_event(selection, query, error))
        return false;
    if (query->counts_flow && (query->focused.count || query->hidden.count))
        return error_set(error, ERROR_USAGE,
                         "a profile for an optimizer has no stacks for --focus or --hide to act "
                         "on; --module chooses binaries");
    check_patterns(profile, query, notices);
    if (query->focused.count) {
        selection->unfocused_weight = profile_event_totals(profile, selection->event).weight;
        profile_focus(profile, &query->focused);
    }
    selection->work = profile_work_weights(profile, selection->event);
    profile_outline(profile, &query->roles);
    if (query->hidden.count) {
        selection->unhidden = set_aside(profile);
        selection->is_hidden = profile_match_functions_or_modules(profile, &query->hidden);
        profile_hide(profile, &query->hidden);
    }
    select_frames(selection, query->frames, notices);
    if (query->hidden.count && selection->frames == FRAMES_LANGUAGE)
        profile_hide(profile, &query->hidden); /* its headings */
    if (query->collapses_recursion)
        profile_collapse_recursion(profile);
    return true;
}

void selection_free(struct selection *selection)
{
    profile_free(&selection->profile);
    struct profile *const bases[] = {selection->all_frames, selection->unhidden};
    for (size_t i = 0; i < ARRAY_COUNT(bases); i++) {
        if (bases[i])
            profile_free(bases[i]);
        free(bases[i]);
    }
    free(selection->is_hidden);
}
