#include "symbolize/evidence/sampled_stacks.h"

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
