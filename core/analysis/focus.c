#include "core/analysis/focus.h"

#include "core/analysis/frame_filter.h"
#include "core/analysis/matching.h"
#include "core/analysis/work.h"

static void mark_headings(const struct profile *profile, const string_vec *patterns, bool *is_kept)
{
    AUTO_FREE struct stack_work *work = profile_stack_work(profile);
    CLEANUP(id_map_free) struct id_map matches = {0};
    for (size_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        if (work[stack].kind == WORK_PROGRAM)
            continue;
        const uint64_t key = work_heading_key(profile, work[stack]);
        if (id_map_get(&matches, key) == NO_ID) {
            AUTO_FREE char *name = work_heading(profile, work[stack]);
            const struct profile_function heading = {.name = name};
            bool is_match = false;
            vec_foreach (pattern, patterns)
                is_match |= pattern_is_heading(*pattern) && function_matches(&heading, *pattern);
            id_map_put(&matches, key, is_match);
        }
        is_kept[stack] |= id_map_get(&matches, key);
    }
}

static uint64_t timeline_weight(const struct profile *profile, uint32_t event)
{
    uint64_t weight = 0;
    vec_foreach (slice, &profile->timeline)
        weight += slice->event == event ? slice->weight : 0;
    return weight;
}

/* A trace's timeline has only calls. For inlined code the order is given up, and not the cost. */
static void mend_trace_timeline(struct profile *profile)
{
    const uint32_t event = profile->trace.event;
    const uint64_t weight = profile_event_totals(profile, event).weight;
    if (timeline_weight(profile, event) == weight)
        return;
    size_t kept = 0;
    vec_foreach (slice, &profile->timeline)
        if (slice->event != event)
            profile->timeline.items[kept++] = *slice;
    profile->timeline.count = kept;
    vec_foreach (cost, &profile->costs)
        if (cost->event == event && cost->weight)
            vec_push(&profile->timeline, (struct profile_slice){.stack = cost->stack,
                                                                .thread = cost->thread,
                                                                .event = event,
                                                                .weight = cost->weight});
    profile->trace.merged_below = weight;
}

void profile_focus(struct profile *profile, const string_vec *patterns)
{
    AUTO_FREE bool *matches = xcalloc(profile->functions.count, sizeof *matches);
    for (size_t i = 0; i < profile->functions.count; i++)
        matches[i] = function_matches_any(&profile->functions.items[i], patterns);
    AUTO_FREE bool *is_kept = xcalloc(profile->stacks.nodes.count, sizeof *is_kept);
    for (size_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        is_kept[stack] = is_kept[node.caller] || matches[profile->frames.items[node.item].function];
    }
    bool has_heading = false;
    vec_foreach (pattern, patterns)
        has_heading |= pattern_is_heading(*pattern);
    if (has_heading && profile_has_language(profile))
        mark_headings(profile, patterns, is_kept);
    profile_project(profile, &(struct projection){.kept_stacks = is_kept});
    if (profile->trace.kind && profile->keeps_timeline)
        mend_trace_timeline(profile);
}

void profile_hide(struct profile *profile, const string_vec *patterns)
{
    AUTO_FREE bool *matches = profile_match_functions_or_modules(profile, patterns);
    profile_own_frames(profile);
    profile_own_stacks(profile);
    const size_t count = profile->stacks.nodes.count;
    AUTO_FREE uint32_t *kept = xcalloc(count, sizeof *kept);
    AUTO_FREE bool *is_hidden = xcalloc(count, sizeof *is_hidden);
    for (uint32_t stack = 1; stack < count; stack++) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        is_hidden[stack] = matches[profile->frames.items[node.item].function];
        kept[stack] = is_hidden[stack]
                          ? kept[node.caller]
                          : stack_table_push(&profile->stacks, kept[node.caller], node.item);
    }
    const uint32_t orphans =
        stack_table_push(&profile->stacks, EMPTY_STACK, profile_add_marker(profile, HIDDEN_NAME));
    for (uint32_t stack = 1; stack < count; stack++)
        kept[stack] = kept[stack] ?: orphans;
    profile_project(profile, &(struct projection){.stacks = kept,
                                                  .dropped_sites = is_hidden,
                                                  .uncounted_calls = is_hidden});
}
