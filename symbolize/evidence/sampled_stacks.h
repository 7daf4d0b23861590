/* How sources hand the joiner their samples, and give a profile what has become of their stacks. */
#pragma once

#include "symbolize/evidence/draft.h"
#include "symbolize/unwind/join/joiner.h"
#include "symbolize/unwind/unwind.h"

/* What was done for a sample before its turn. */
struct early_sample {
    /* Once it is EARLY_UNWOUND: */
    struct raw_stack known; /* the outer frames, as far as they had been interned */
    uint32_t unknown_count; /* of the others */
    bool is_leaf_marked;    /* as sampled */
    struct history_draft draft;
    struct early_stack unwound;
};

/* Fills in the first three fields, on any thread. `path` is that thread's, and starts empty. */
void evidence_look_up_stack(const struct evidence *evidence, u32_vec *path,
                            struct early_sample *early);

/* Marks the innermost native frame, and the script frames within it, as sampled. */
void evidence_mark_leaf(struct evidence *evidence, const u32_vec *locations);

/* That, and evidence_offer_stack(), for a stack that was looked up. */
struct stack_ticket evidence_offer_early(struct evidence *evidence, uint32_t thread,
                                         struct early_sample *early);

/* `locations` and `sighted` are the unwinder's. The ticket is good once the file has been read. */
struct stack_ticket evidence_offer_stack(struct evidence *evidence, uint32_t thread,
                                         const u32_vec *locations,
                                         const struct sighted_stack *sighted);

static inline struct raw_stack evidence_final_stack(const struct evidence *evidence,
                                                    struct stack_ticket ticket)
{
    return (struct raw_stack){joiner_redeem(evidence->joiner, ticket).stack};
}

/* Sets the slice's stack, which must have been wanted, and adds it. The event is the sample's. */
void draft_add_sampled(struct draft *draft, struct profile_slice slice, struct stack_ticket ticket,
                       uint32_t file_event);
