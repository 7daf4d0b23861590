#include "core/analysis/frame_filter.h"

static const char *library_of(const struct profile *profile, struct stack_work work)
{
    return work.kind == WORK_LIBRARY ? profile->functions.items[work.library].module : NULL;
}

uint64_t work_heading_key(const struct profile *profile, struct stack_work work)
{
    return (uintptr_t)library_of(profile, work) ?: work.kind;
}

char *work_heading(const struct profile *profile, struct stack_work work)
{
    const char *library = library_of(profile, work);
    return !library          ? xasprintf("[%s]", work_title(work.kind))
           : *library == '[' ? xstrdup(library)
                             : xasprintf("[native: %s]", library);
}

/* `known` has the frames that there are already. */
static uint32_t heading_frame(struct profile *profile, struct stack_work work, struct id_map *known)
{
    const uint64_t key = work_heading_key(profile, work);
    if (id_map_get(known, key) == NO_ID) {
        AUTO_FREE char *name = work_heading(profile, work);
        id_map_put(known, key, profile_add_marker(profile, name));
    }
    return id_map_get(known, key);
}

/* Nearly all that a script does is done by native code, so a heading would say nothing. */
static bool ends_in_script(const struct profile *profile, uint32_t stack)
{
    return stack != EMPTY_STACK &&
           profile->frames.items[profile->stacks.nodes.items[stack].item].kind == FRAME_SCRIPT;
}

void profile_keep_language_frames(struct profile *profile)
{
    profile_own_frames(profile);
    profile_own_stacks(profile);
    const size_t count = profile->stacks.nodes.count;
    AUTO_FREE struct stack_work *work = profile_stack_work(profile);
    AUTO_FREE uint32_t *kept = xcalloc(count, sizeof *kept);
    AUTO_FREE uint32_t *replacements = xcalloc(count, sizeof *replacements);
    AUTO_FREE bool *is_dropped = xcalloc(count, sizeof *is_dropped);
    CLEANUP(id_map_free) struct id_map headings = {0};
    for (uint32_t stack = 1; stack < count; stack++) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        const struct profile_function *function = profile_function_of(profile, node.item);
        is_dropped[stack] =
            work[stack].kind != WORK_PROGRAM || (!function->language && *function->module);
        kept[stack] = is_dropped[stack]
                          ? kept[node.caller]
                          : stack_table_push(&profile->stacks, kept[node.caller], node.item);
        replacements[stack] =
            work[stack].kind == WORK_PROGRAM || ends_in_script(profile, kept[stack])
                ? kept[stack]
                : stack_table_push(&profile->stacks, kept[stack],
                                   heading_frame(profile, work[stack], &headings));
    }
    profile_project(profile, &(struct projection){.stacks = replacements,
                                                  .dropped_sites = is_dropped,
                                                  .uncounted_calls = is_dropped});
}

void profile_drop_runtime_frames(struct profile *profile)
{
    profile_own_stacks(profile);
    const size_t count = profile->stacks.nodes.count;
    AUTO_FREE struct stack_work *work = profile_stack_work(profile);
    AUTO_FREE uint32_t *kept = xcalloc(count, sizeof *kept);
    AUTO_FREE uint32_t *replacements = xcalloc(count, sizeof *replacements);
    for (uint32_t stack = 1; stack < count; stack++) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        const bool is_kept = work[stack].kind == WORK_PROGRAM ||
                             (work[stack].kind == WORK_LIBRARY && !work[stack].is_provisional);
        replacements[stack] = is_kept || work[stack].kind != work[node.caller].kind
                                  ? stack_table_push(&profile->stacks, kept[node.caller], node.item)
                                  : replacements[node.caller];
        kept[stack] = is_kept ? replacements[stack] : kept[node.caller];
    }
    profile_project(profile, &(struct projection){.stacks = replacements});
}

static bool has_script_frames(const struct profile *profile)
{
    vec_foreach (frame, &profile->frames)
        if (frame->kind == FRAME_SCRIPT)
            return true;
    return false;
}

void profile_drop_script_frames(struct profile *profile)
{
    if (!has_script_frames(profile))
        return;
    profile_own_stacks(profile);
    const size_t count = profile->stacks.nodes.count;
    AUTO_FREE uint32_t *kept = xcalloc(count, sizeof *kept);
    for (uint32_t stack = 1; stack < count; stack++) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        kept[stack] = profile->frames.items[node.item].kind == FRAME_SCRIPT
                          ? kept[node.caller]
                          : stack_table_push(&profile->stacks, kept[node.caller], node.item);
    }
    profile_project(profile, &(struct projection){.stacks = kept});
}
