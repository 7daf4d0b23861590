#include "formats/export/depth.h"

static uint32_t *find_depths(const struct stack_table *stacks)
{
    uint32_t *depths = xcalloc(stacks->nodes.count, sizeof *depths);
    for (size_t stack = 1; stack < stacks->nodes.count; stack++)
        depths[stack] = depths[stacks->nodes.items[stack].caller] + 1;
    return depths;
}

void profile_derive_capped(struct profile *capped, const struct export_request *request)
{
    profile_derive(capped, request->profile);
    AUTO_FREE uint32_t *depths = find_depths(&capped->stacks);
    uint32_t deepest = 0;
    vec_foreach (cost, &capped->costs)
        if (cost->event == request->event)
            deepest = MAX_OF(deepest, depths[cost->stack]);
    if (deepest <= MAX_EXPORTED_DEPTH)
        return;
    notices_add(
        request->notices,
        "stacks are up to %u frames deep; beyond %d they are cut, and marked " DEEPER_FRAMES_NAME
        "; --collapse-recursion keeps them short",
        deepest, MAX_EXPORTED_DEPTH);

    profile_own_frames(capped);
    profile_own_stacks(capped);
    const uint32_t marker = profile_add_marker(capped, DEEPER_FRAMES_NAME);
    struct stack_table *stacks = &capped->stacks;
    const size_t count = stacks->nodes.count;
    AUTO_FREE uint32_t *outer = xcalloc(count, sizeof *outer);
    AUTO_FREE uint32_t *replacements = xcalloc(count, sizeof *replacements);
    for (uint32_t stack = 1; stack < count; stack++) {
        const struct stack_node node = stacks->nodes.items[stack];
        outer[stack] = depths[stack] <= MAX_EXPORTED_DEPTH - 2 ? stack : outer[node.caller];
        replacements[stack] =
            depths[stack] <= MAX_EXPORTED_DEPTH
                ? stack
                : stack_table_push(stacks, stack_table_push(stacks, outer[stack], marker),
                                   node.item);
    }
    profile_project(capped, &(struct projection){.stacks = replacements});
}
