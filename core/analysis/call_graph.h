/*
 * Call trees that are opened node by node, for profiles whose whole trees would be too large. Each
 * step takes time only for the stacks of its node. The graph borrows the profile, and owns the
 * rest.
 */
#pragma once

#include "core/analysis/call_tree.h"

struct call_graph {
    const struct profile *profile;
    uint64_t *self; /* these five are by stack */
    uint32_t *function;
    uint64_t *total;
    uint64_t *calls;
    uint32_t *first_callee; /* in the next, up to the next stack's first */
    uint32_t *callees;
};

void call_graph_init(struct call_graph *graph, const struct profile *profile, uint32_t event);
void call_graph_free(struct call_graph *graph);

struct stack_share {
    uint32_t stack;
    uint64_t weight;
};

typedef VEC(struct stack_share) stack_shares;

/* A function on one path. An inverted tree has no calls, and a `self` only at its roots. */
struct call_node {
    struct cost_row row;
    bool has_children;
    stack_shares stacks; /* those that end at it */
};

typedef VEC(struct call_node) call_nodes;

void call_nodes_free(call_nodes *nodes);

/* The callees, or inverted the callers; the heaviest first. Without a parent, the roots. */
call_nodes call_graph_children(const struct call_graph *graph, const struct call_node *parent,
                               bool is_inverted);

/*
 * A cost counts at the innermost call of the function on its stack, so that each list adds up in
 * spite of recursion. The caller frees the lists.
 */
struct neighbours {
    cost_rows callers; /* by line, past direct recursion */
    cost_rows callees; /* by function */
};

struct neighbours call_graph_neighbours(const struct call_graph *graph, uint32_t function);

/* A stack for each outermost node of the marked functions, the heaviest first. The caller frees it.
 */
stack_shares call_graph_find(const struct call_graph *graph, const bool *functions);
