/*
 * Measures what runs under the target of each transfer that leaves its function, for when the tree
 * of contexts cannot tell. In a recursion, only a site's innermost call is charged.
 * The list is one thread's, and `now` is the weight of all that the thread has run.
 */
#pragma once

#include "symbolize/evidence/trace/stacks/transfers.h"

struct open_call {
    uint32_t transfer;
    uint32_t frame; /* the index of the one whose return ends it */
    uint32_t outer; /* one more than the index of the same site's next call further out, or zero */
    bool is_tail;
    uint64_t since;
};

typedef VEC(struct open_call) open_calls;

static ALWAYS_INLINE void open_calls_add(open_calls *calls, struct transfer_table *table,
                                         uint32_t transfer, uint32_t frame, bool is_tail,
                                         uint64_t now)
{
    uint32_t *innermost =
        &table->sites.items[table->transfers.items[transfer].origin].innermost_call;
    if (*innermost) {
        struct open_call *outer = &calls->items[*innermost - 1];
        struct transfer *paused = &table->transfers.items[outer->transfer];
        paused->target_cost += now - outer->since;
        /* A tail call never comes back to it. */
        if (outer->frame == frame) {
            outer->transfer = transfer;
            outer->since = now;
            return;
        }
        paused->is_recursive = true;
    }
    vec_push(calls, (struct open_call){transfer, frame, *innermost, is_tail, now});
    *innermost = (uint32_t)calls->count;
}

/* Charges and forgets the last. */
static ALWAYS_INLINE void open_calls_close(open_calls *calls, struct transfer_table *table,
                                           uint64_t now)
{
    const struct open_call *call = &calls->items[--calls->count];
    struct transfer *transfer = &table->transfers.items[call->transfer];
    transfer->target_cost += now - call->since;
    table->sites.items[transfer->origin].innermost_call = call->outer;
    if (call->outer)
        calls->items[call->outer - 1].since = now;
}
