/*
 * Calling contexts, and what ran in each. A context is a function as called from one site in
 * another context, on one thread. The table owns them, and borrows the graph's objects.
 *
 * Recursion can make as many contexts as calls. Once there are many, a call that is already on
 * the stack is therefore kept only while it is the innermost. Every function's calls, self cost
 * and total stay exact; only repeats disappear from trees.
 */
#pragma once

#include "symbolize/evidence/trace/graph.h"

enum context_root {
    ROOT_WHOLE, /* the start of a thread or a coroutine */
    ROOT_UNKNOWN,
    ROOT_AFTER_GAP,
};

enum site_use {
    SITE_BRANCHES,       /* the site's last instruction made the call */
    SITE_IS_INTERRUPTED, /* by a signal, after its last instruction */
    SITE_FOLLOWS_CALL,   /* only the block to which the call returned is known */
};

struct context {
    uint32_t caller; /* NO_ID for a root. It may be newer than its callee. */
    uint32_t thread;
    const struct code_block *site;
    const struct code_function *function;
    uint64_t calls;
    uint32_t transfer;   /* one more than that which entered it last, or zero */
    uint32_t last_slice; /* the timeline's */
    uint8_t root;        /* enum context_root */
    uint8_t site_use;    /* enum site_use */
    bool is_repeat;
};

struct path_cost {
    const struct code_path *path;
    uint32_t context;
    /* For a call or a stub's jump, the context that it enters. For another jump, its transfer. */
    uint32_t outcome;
    uint64_t count;
    uint32_t next;    /* the cost that was looked for after it last time */
    uint32_t sibling; /* the next in its list, or zero */
};

struct context_key {
    uint32_t caller;
    uint32_t context;
    const struct code_block *site;
    const struct code_function *function;
    uint32_t sibling; /* one more than the next in its list, or zero */
};

/*
 * Most contexts have few costs and callees, and get them soon after they are made. Short lists find
 * those in memory that is still in the cache; only longer ones go into hash tables.
 */
struct context_lists {
    uint32_t first_cost; /* or zero, or NO_ID once they are all in the table's buckets */
    uint32_t first_key;  /* one more than that; or zero, or NO_ID once they are all in the index */
};

struct context_table {
    VEC(struct context) contexts;
    VEC(struct context_lists) lists; /* by context */
    VEC(struct context_key) keys;
    struct hash_index index;
    bool has_folded;  /* repeats were left out */
    bool has_guessed; /* even that left too many, so some calls are under another caller */

    /* In the order in which they first ran, which is much the order in which they run again. The
       first has no path, and ends each list. */
    VEC(struct path_cost) costs;
    u32_vec buckets;
    size_t bucketed_count;
    uint32_t last_cost;
    u64_vec times; /* by cost, where time is weighed */
};

void context_table_init(struct context_table *table);
void context_table_free(struct context_table *table);

/* Leaves only the contexts, which are then not to be entered any more. */
void context_table_drop_costs(struct context_table *table);

uint32_t context_add_root(struct context_table *table, uint32_t thread,
                          const struct code_function *function, enum context_root root);

uint32_t context_enter(struct context_table *table, uint32_t caller, const struct code_block *site,
                       enum site_use use, const struct code_function *function);

/* Gives a root the caller to which it has turned out to return, and returns that new root. */
uint32_t context_add_caller(struct context_table *table, uint32_t root,
                            const struct code_block *returned_to);

/* Finds or adds the cost, and makes it the next of `previous`. A new cost has the outcome NO_ID. */
struct path_cost *path_cost_find(struct context_table *table, const struct path_cost *previous,
                                 uint32_t context, const struct code_path *path);

/* Whether the path enters a context, which is then its outcome. */
static inline bool path_cost_enters(const struct path_cost *cost)
{
    return cost->outcome != NO_ID && cost->path->kind != STEP_JUMP;
}

/* The context in which the path's instructions ran. */
static inline uint32_t path_cost_context(const struct path_cost *cost)
{
    return path_cost_enters(cost) ? cost->outcome : cost->context;
}
