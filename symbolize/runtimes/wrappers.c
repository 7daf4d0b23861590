#include "symbolize/runtimes/wrappers.h"

/* By function. NULL if none has a wrapper. */
static bool *mark_wrapped_functions(const struct profile *profile)
{
    bool *has_wrapper = NULL;
    vec_foreach (frame, &profile->frames) {
        if (!frame->is_wrapper)
            continue;
        has_wrapper = has_wrapper ?: xcalloc(profile->functions.count, sizeof *has_wrapper);
        has_wrapper[frame->function] = true;
    }
    return has_wrapper;
}

/* By stack: whether it ends in a function right under its wrapper. NULL if none does. */
static bool *mark_wrapped_stacks(const struct profile *profile)
{
    AUTO_FREE bool *has_wrapper = mark_wrapped_functions(profile);
    if (!has_wrapper)
        return NULL;
    /* Few frames pass this, and it is quicker to reach than they are. */
    AUTO_FREE bool *may_be_wrapped = xcalloc(profile->frames.count, sizeof *may_be_wrapped);
    const struct profile_frame *frames = profile->frames.items;
    for (size_t id = 0; id < profile->frames.count; id++)
        may_be_wrapped[id] = has_wrapper[frames[id].function];
    const struct stack_node *nodes = profile->stacks.nodes.items;
    bool *is_wrapped = NULL;
    for (size_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const struct stack_node node = nodes[stack];
        if (!may_be_wrapped[node.item] || node.caller == EMPTY_STACK)
            continue;
        const struct profile_frame *caller = &frames[nodes[node.caller].item];
        if (!caller->is_wrapper || caller->function != frames[node.item].function)
            continue;
        is_wrapped = is_wrapped ?: xcalloc(profile->stacks.nodes.count, sizeof *is_wrapped);
        is_wrapped[stack] = true;
    }
    return is_wrapped;
}

/* Fills `folded`, and returns what each stack is there. Those that stay as they are come first. */
static uint32_t *fold_stacks(const struct profile *profile, const bool *is_wrapped,
                             struct stack_table *folded)
{
    const struct stack_node *nodes = profile->stacks.nodes.items;
    const size_t count = profile->stacks.nodes.count;
    vec_reserve(&folded->nodes, count);
    vec_reserve(&folded->links, count);
    uint32_t *new_ids = xcalloc(count, sizeof *new_ids);
    for (size_t stack = 1; stack < count; stack++) {
        const uint32_t caller = new_ids[nodes[stack].caller];
        new_ids[stack] = is_wrapped[stack] || caller == NO_ID
                             ? NO_ID
                             : stack_table_push(folded, caller, nodes[stack].item);
    }
    for (size_t stack = 1; stack < count; stack++) {
        if (new_ids[stack] != NO_ID)
            continue;
        const struct stack_node node = nodes[stack];
        const uint32_t caller = new_ids[node.caller];
        if (!is_wrapped[stack])
            new_ids[stack] = stack_table_push(folded, caller, node.item);
        else if (frame_is_inlined(&profile->frames.items[node.item]))
            new_ids[stack] = caller; /* an inlined method has no frame but its wrapper's */
        else
            new_ids[stack] =
                stack_table_push(folded, folded->nodes.items[caller].caller, node.item);
    }
    return new_ids;
}

/* A listing shows an instruction's frames as they are. */
static void copy_listed_stacks(struct profile *profile, struct stack_table *folded)
{
    u32_vec frames = {0};
    vec_foreach (instruction, &profile->listing) {
        stack_table_items(&profile->stacks, instruction->stack, &frames);
        instruction->stack = EMPTY_STACK;
        vec_foreach (frame, &frames)
            instruction->stack = stack_table_push(folded, instruction->stack, *frame);
    }
    vec_free(&frames);
}

/* Nearly all stacks change, and the old ones would slow down every later pass: the table is new. */
static void make_stacks(void *context)
{
    struct wrapper_fold *fold = context;
    fold->is_wrapped = mark_wrapped_stacks(fold->profile);
    if (!fold->is_wrapped)
        return;
    stack_table_init(&fold->stacks);
    fold->new_ids = fold_stacks(fold->profile, fold->is_wrapped, &fold->stacks);
}

void wrapper_fold_begin(struct wrapper_fold *fold, struct profile *profile)
{
    *fold = (struct wrapper_fold){.profile = profile};
    task_start(profile->workers, &fold->task, make_stacks, fold);
}

void wrapper_fold_finish(struct wrapper_fold *fold)
{
    struct profile *profile = fold->profile;
    task_finish(&fold->task);
    if (!fold->is_wrapped)
        return;
    copy_listed_stacks(profile, &fold->stacks);
    stack_table_free(&profile->stacks);
    profile->stacks = fold->stacks;
    /* The call has been counted for the wrapper. */
    profile_project(profile, &(struct projection){.stacks = fold->new_ids,
                                                  .uncounted_calls = fold->is_wrapped});
    free(fold->new_ids);
    free(fold->is_wrapped);
}
