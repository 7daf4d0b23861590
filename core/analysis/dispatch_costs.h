/* Charges the costs of a profile's stacks to the sites and targets of a dispatch report. */
#pragma once

#include "core/analysis/dispatch_tally.h"

/* By stack. The lists are owned. */
struct stack_weights {
    uint64_t *self;
    uint64_t *total;
};

/* `pauses` is NULL, or else tells which stacks are collecting or compiling, and count for nothing.
 */
struct stack_weights stack_weights_of(const struct profile *profile, uint32_t event,
                                      const struct dispatch_places *pauses);
void stack_weights_free(struct stack_weights *weights);

/* With no better evidence than stacks, this also adds the sites. */
void tally_add_costs(struct dispatch_tally *tally, struct stack_weights weights);
