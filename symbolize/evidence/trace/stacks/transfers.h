/*
 * Exact counts of indirect branches, by context, site and target, and of how often two models of a
 * CPU would have guessed them wrong. The table owns its lists, and borrows the graph's blocks.
 * Zero is empty.
 */
#pragma once

#include "symbolize/evidence/trace/graph.h"
#include "symbolize/evidence/trace/stacks/forecasts.h"

enum transfer_kind {
    TRANSFER_DIRECT, /* through the PLT, or into or out of a dispatcher */
    TRANSFER_INDIRECT,
    TRANSFER_IN_FRAME,
    TRANSFER_KIND_COUNT,
};

/* A site's transfers of one kind. */
struct site_targets {
    uint32_t first; /* one more than the id of that block; or zero */
    bool has_varied;
    struct forecast *forecast; /* only once it has */
};

/* A branch instruction on one thread, with the ways out of any dispatcher that it calls. */
struct transfer_site {
    uint32_t innermost_call; /* one more than its index among the thread's open calls, or zero */
    uint32_t thread;
    /* By kind, as a dispatcher's direct calls of its helpers are no rivals of its targets. */
    struct site_targets targets[TRANSFER_KIND_COUNT];
    uint64_t place;
    struct branch_history before_dispatcher;
};

struct transfer {
    const struct code_block *target;
    uint64_t count;
    uint64_t weight;         /* of a handler, which has no frame of its own */
    uint64_t target_cost;    /* of any other target; see open_calls.h */
    struct verdict *verdict; /* NULL while it has run only as its site's sole target */
    const struct code_block *recent_first;
    uint32_t recent_pair; /* most transfers follow the same one every time */
    uint32_t origin;      /* the transfer_site */
    uint8_t kind;         /* enum transfer_kind */
    bool enters_dispatcher;
    bool leaves_dispatcher;
    bool is_recursive; /* its site ran again beneath it */
    bool is_cut_short; /* some of the target's cost was missed */
    uint32_t context;  /* of the site */
    const struct code_block *site;
};

/* How often a transfer was the next in its frame after one to `first`. */
struct transfer_pair {
    const struct code_block *first;
    uint32_t second;
    uint64_t count;
};

struct transfer_table {
    VEC(struct transfer) transfers;
    struct hash_index index;
    VEC(struct transfer_site) sites;
    struct id_map site_index;
    struct forecaster forecaster;
    VEC(struct transfer_pair) pairs;
    struct id_map pair_index;
};

void transfer_table_free(struct transfer_table *table);

/* A new transfer has the origin NO_ID. */
uint32_t transfer_find(struct transfer_table *table, uint32_t context,
                       const struct code_block *site, const struct code_block *target);

/* Ties a new transfer, which is about to be taken, to the site to which it belongs. */
void transfer_set_origin(struct transfer_table *table, struct transfer *transfer, uint32_t thread,
                         const struct code_block *origin);

void transfer_add_verdict(struct transfer_table *table, struct transfer *transfer);

/*
 * The models learn from a transfer even if it is not counted. A site's first run is a miss for
 * neither, so one that never changes its target has none, and need not be put to them.
 */
static ALWAYS_INLINE void transfer_take_plain(struct transfer_table *table,
                                              struct transfer *transfer,
                                              const struct branch_history *history, bool is_counted)
{
    transfer->count += is_counted;
    if (!transfer->verdict) {
        if (!RARELY(table->sites.items[transfer->origin].targets[transfer->kind].has_varied))
            return;
        transfer_add_verdict(table, transfer);
    }
    forecaster_note(&table->forecaster, transfer->verdict, history);
}

/*
 * The same for any transfer, which may be a way into or out of a dispatcher. A dispatcher's own
 * branches may give its target away, but then it is one of those that misses. The guess is
 * therefore made with what was known at its call, and with its ways out since.
 */
static ALWAYS_INLINE void transfer_take(struct transfer_table *table, struct transfer *transfer,
                                        const struct branch_history *history, bool is_counted)
{
    struct branch_history *known = &table->sites.items[transfer->origin].before_dispatcher;
    if (transfer->enters_dispatcher) {
        transfer->count += is_counted;
        if (!transfer->leaves_dispatcher)
            *known = *history;
    } else if (transfer->leaves_dispatcher) {
        transfer_take_plain(table, transfer, known, is_counted);
        const struct footprint taken = footprint_with(NO_FOOTPRINT, transfer->target->key);
        history_add(known, &taken);
    } else {
        transfer_take_plain(table, transfer, history, is_counted);
    }
}

void transfer_choose_pair(struct transfer_table *table, const struct code_block *first,
                          struct transfer *second);

static ALWAYS_INLINE void transfer_count_pair(struct transfer_table *table,
                                              const struct code_block *first,
                                              struct transfer *second)
{
    if (RARELY(second->recent_first != first))
        transfer_choose_pair(table, first, second);
    table->pairs.items[second->recent_pair].count++;
}
