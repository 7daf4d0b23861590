#include "symbolize/evidence/sampled_stacks.h"

static size_t count_leaf_frames(const struct location *all, const u32_vec *locations)
{
    for (size_t i = 0; i < locations->count; i++) {
        const struct module *module = all[locations->items[i]].module;
        if (!module || module->kind != MODULE_SCRIPT)
            return i + 1;
    }
    return locations->count;
}

void evidence_mark_leaf(struct evidence *evidence, const u32_vec *locations)
{
    struct location *all = evidence->locations.all.items;
    /* A needless store would take the line out of the other threads' caches. */
    for (size_t i = count_leaf_frames(all, locations); i-- > 0;)
        if (!all[locations->items[i]].is_sampled)
            all[locations->items[i]].is_sampled = true;
}

void evidence_look_up_stack(const struct evidence *evidence, u32_vec *path,
                            struct early_sample *early)
{
    const struct stack_table *table = &evidence->raw_stacks;
    const u32_vec *locations = &early->unwound.stack;
    size_t left = locations->count, level = 0;
    while (left && level < path->count &&
           table->nodes.items[path->items[level]].item == locations->items[left - 1]) {
        level++;
        left--;
    }
    path->count = level;
    uint32_t known = level ? *vec_last(path) : EMPTY_STACK;
    for (uint32_t callee;
         left && (callee = stack_table_find(table, known, locations->items[left - 1])) != NO_ID;
         left--)
        vec_push(path, known = callee);
    early->known = (struct raw_stack){known};
    early->unknown_count = (uint32_t)left;

    const struct location *all = evidence->locations.all.items;
    early->is_leaf_marked = true;
    for (size_t i = count_leaf_frames(all, locations); i-- > 0;)
        early->is_leaf_marked &= all[locations->items[i]].is_sampled;
}

struct stack_ticket evidence_offer_early(struct evidence *evidence, uint32_t thread,
                                         struct early_sample *early)
{
    const u32_vec *locations = &early->unwound.stack;
    if (!early->is_leaf_marked)
        evidence_mark_leaf(evidence, locations);
    struct raw_stack stack = early->known;
    for (uint32_t i = early->unknown_count; i-- > 0;)
        stack = evidence_push(evidence, stack, locations->items[i]);
    return joiner_add_drafted(evidence->joiner, thread, stack.id, &early->unwound.sighted,
                              &early->draft);
}

struct stack_ticket evidence_offer_stack(struct evidence *evidence, uint32_t thread,
                                         const u32_vec *locations,
                                         const struct sighted_stack *sighted)
{
    return joiner_add(evidence->joiner, thread, evidence_intern_stack(evidence, locations).id,
                      sighted);
}

static const char *label_of(const struct evidence *evidence, enum stack_fate fate,
                            uint32_t file_event)
{
    enum {
        NEARLY_LARGEST_DUMP = 60 * KIB
    };
    if (fate == STACK_JOINED)
        return STACK_IS_JOINED;
    return evidence->file->metadata.events.items[file_event].attr.sample_stack_user <
                   NEARLY_LARGEST_DUMP
               ? STACK_IS_CUT
               : STACK_IS_CUT_AT_MOST;
}

void draft_add_sampled(struct draft *draft, struct profile_slice slice, struct stack_ticket ticket,
                       uint32_t file_event)
{
    struct profile *profile = draft->profile;
    const struct joined_stack joined = joiner_redeem(draft->evidence->joiner, ticket);
    slice.stack = draft_stack(draft, (struct raw_stack){joined.stack});
    uint32_t labels = NO_LABELS;
    if (joined.fate != STACK_AS_UNWOUND)
        labels = labels_add(&profile->labels, NO_LABELS,
                            string_pool_intern(profile->strings, STACK_LABEL),
                            string_pool_intern(profile->strings,
                                               label_of(draft->evidence, joined.fate, file_event)));
    profile_add_sample(profile, &slice, labels);
}
