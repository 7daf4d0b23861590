/* How sources hand the joiner their samples, and give a profile what has become of their stacks. */
#pragma once

#include "symbolize/evidence/draft.h"
#include "symbolize/unwind/join/joiner.h"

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
