#include "symbolize/evidence/draft.h"

void draft_free(struct draft *draft)
{
    vec_free(&draft->wanted_stacks);
    vec_free(&draft->wanted_locations);
    free(draft->event_of);
    free(draft->frames_of);
    free(draft->stack_of);
    passage_tally_free(&draft->passages);
}

void draft_want_stack(struct draft *draft, struct raw_stack stack)
{
    if (stack.id >= draft->wanted_stacks.count)
        vec_resize(&draft->wanted_stacks, draft->evidence->raw_stacks.nodes.count);
    draft->wanted_stacks.items[stack.id] = true;
}

static void want(struct draft *draft, uint32_t location, enum location_want how)
{
    if (location >= draft->wanted_locations.count)
        vec_resize(&draft->wanted_locations, draft->evidence->locations.all.count);
    uint8_t *wanted = &draft->wanted_locations.items[location];
    *wanted = MAX_OF(*wanted, (uint8_t)how);
}

void draft_want_location(struct draft *draft, uint32_t location)
{
    want(draft, location, WANT_ADDRESS);
}

void draft_want_instruction(struct draft *draft, uint32_t location)
{
    want(draft, location,
         draft->query->listed || draft->query->counts_flow ? WANT_ADDRESS : WANT_LINES);
}

void draft_close_wants(struct draft *draft)
{
    const struct stack_table *raw = &draft->evidence->raw_stacks;
    vec_resize(&draft->wanted_stacks, raw->nodes.count);
    vec_resize(&draft->wanted_locations, draft->evidence->locations.all.count);
    for (size_t id = raw->nodes.count; id-- > 1;) {
        if (!draft->wanted_stacks.items[id])
            continue;
        draft->wanted_stacks.items[raw->nodes.items[id].caller] = true;
        draft->wanted_locations.items[raw->nodes.items[id].item] = WANT_ADDRESS;
    }
}

void draft_add_stacks(struct draft *draft)
{
    const struct stack_table *raw = &draft->evidence->raw_stacks;
    draft->stack_of = xcalloc(raw->nodes.count, sizeof *draft->stack_of);
    for (size_t id = 1; id < raw->nodes.count; id++) {
        if (!draft->wanted_stacks.items[id])
            continue;
        const struct frame_range frames = draft->frames_of[raw->nodes.items[id].item];
        uint32_t stack = draft->stack_of[raw->nodes.items[id].caller];
        for (uint32_t level = 0; level < frames.count; level++)
            stack = stack_table_push(&draft->profile->stacks, stack, frames.first + level);
        draft->stack_of[id] = stack;
    }
}
