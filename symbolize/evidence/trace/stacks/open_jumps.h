/*
 * Measures what runs in each handler of an interpreter: a frame's last indirect jump is charged
 * with all that runs until its next one, except in inner frames of the same interpreter. The list
 * is one thread's, and `now` is the weight of all that the thread has run.
 */
#pragma once

#include "symbolize/evidence/trace/stacks/transfers.h"

enum {
    MAX_PAUSE_DISTANCE = 16
};

struct open_jump {
    uint32_t frame; /* its index */
    uint32_t transfer;
    const void *family; /* of the function; NULL for tail calls */
    const struct code_block *target;
    uint64_t since;
    uint8_t pause_distance; /* back to the jump that is paused meanwhile, or zero */
    bool is_charged;
};

typedef VEC(struct open_jump) open_jumps;

static ALWAYS_INLINE void open_jump_charge(struct open_jump *jump, struct transfer_table *table,
                                           uint64_t now)
{
    table->transfers.items[jump->transfer].weight += now - jump->since;
    jump->since = now;
}

static ALWAYS_INLINE void open_jumps_add(open_jumps *jumps, struct transfer_table *table,
                                         struct open_jump jump, uint64_t now)
{
    vec_reserve(jumps, jumps->count + 1);
    const size_t reach = jump.is_charged ? MIN_OF(jumps->count, MAX_PAUSE_DISTANCE) : 0;
    for (size_t back = 1; back <= reach; back++) {
        struct open_jump *outer = &jumps->items[jumps->count - back];
        if (outer->family == jump.family && outer->is_charged) {
            open_jump_charge(outer, table, now);
            jump.pause_distance = (uint8_t)back;
            break;
        }
    }
    jump.since = now;
    jumps->items[jumps->count++] = jump;
}

/* Charges and forgets the last. */
static ALWAYS_INLINE void open_jumps_close(open_jumps *jumps, struct transfer_table *table,
                                           uint64_t now)
{
    struct open_jump *jump = &jumps->items[--jumps->count];
    if (!jump->is_charged)
        return;
    open_jump_charge(jump, table, now);
    (jump - jump->pause_distance)->since = now;
}
