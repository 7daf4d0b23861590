#include "core/analysis/outline.h"

#include "core/analysis/matching.h"
#include "core/base/text.h"

static bool is_named_exactly(const struct function_roles *roles, const char *name)
{
    vec_foreach (pattern, &roles->outlined)
        if (text_equal(*pattern, name))
            return true;
    return false;
}

void profile_outline(struct profile *profile, const struct function_roles *roles)
{
    if (roles->outlined.count == 0)
        return;
    AUTO_FREE bool *matches = profile_match_functions_or_modules(profile, &roles->outlined);
    const size_t count = profile->stacks.nodes.count;
    AUTO_FREE uint32_t *replacements = xcalloc(count, sizeof *replacements);
    AUTO_FREE bool *is_outlined = xcalloc(count, sizeof *is_outlined);
    AUTO_FREE bool *is_within = xcalloc(count, sizeof *is_within);
    AUTO_FREE bool *is_start = profile_mark_thread_starts(profile);
    for (uint32_t stack = 1; stack < count; stack++) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        const uint32_t function = profile->frames.items[node.item].function;
        is_within[stack] = is_outlined[node.caller];
        replacements[stack] = is_within[stack] ? replacements[node.caller] : stack;
        is_outlined[stack] = is_within[stack] ||
                             (matches[function] &&
                              (!is_start[stack] ||
                               is_named_exactly(roles, profile->functions.items[function].name)));
    }
    profile_project(profile, &(struct projection){.stacks = replacements,
                                                  .dropped_sites = is_outlined,
                                                  .uncounted_calls = is_within});
}

void profile_collapse_recursion(struct profile *profile)
{
    profile_own_stacks(profile);
    const size_t count = profile->stacks.nodes.count;
    AUTO_FREE uint32_t *replacements = xcalloc(count, sizeof *replacements);
    for (uint32_t stack = 1; stack < count; stack++) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        const uint32_t function = profile->frames.items[node.item].function;
        uint32_t caller = replacements[node.caller];
        for (uint32_t at = caller; at != EMPTY_STACK; at = profile->stacks.nodes.items[at].caller) {
            const struct stack_node outer = profile->stacks.nodes.items[at];
            if (profile->frames.items[outer.item].function == function)
                caller = outer.caller;
        }
        replacements[stack] = stack_table_push(&profile->stacks, caller, node.item);
    }
    profile_project(profile, &(struct projection){.stacks = replacements});
}
