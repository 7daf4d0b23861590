#include "core/analysis/call_graph.h"

void call_graph_init(struct call_graph *graph, const struct profile *profile, uint32_t event)
{
    const struct stack_node *nodes = profile->stacks.nodes.items;
    const size_t count = profile->stacks.nodes.count;
    *graph = (struct call_graph){.profile = profile,
                                 .self = profile_self_weights(profile, event),
                                 .calls = profile_calls_by_stack(profile, event),
                                 .first_callee = xcalloc(count + 1, sizeof(uint32_t)),
                                 .callees = xcalloc(count, sizeof(uint32_t))};
    graph->total = xcopy(graph->self, count * sizeof *graph->self);
    graph->function = xcalloc(count, sizeof *graph->function);
    for (size_t stack = count; stack-- > 1;) {
        graph->function[stack] = profile->frames.items[nodes[stack].item].function;
        graph->total[nodes[stack].caller] += graph->total[stack];
        graph->first_callee[nodes[stack].caller]++;
    }
    for (size_t stack = 1; stack <= count; stack++)
        graph->first_callee[stack] += graph->first_callee[stack - 1];
    for (size_t stack = count; stack-- > 1;)
        graph->callees[--graph->first_callee[nodes[stack].caller]] = (uint32_t)stack;
}

void call_graph_free(struct call_graph *graph)
{
    free(graph->self);
    free(graph->function);
    free(graph->total);
    free(graph->calls);
    free(graph->first_callee);
    free(graph->callees);
}

void call_nodes_free(call_nodes *nodes)
{
    vec_foreach (node, nodes)
        vec_free(&node->stacks);
    vec_free(nodes);
}

static uint32_t caller_of(const struct call_graph *graph, uint32_t stack)
{
    return graph->profile->stacks.nodes.items[stack].caller;
}

static const struct profile_frame *frame_of(const struct call_graph *graph, uint32_t stack)
{
    return &graph->profile->frames.items[graph->profile->stacks.nodes.items[stack].item];
}

/* Gathers stacks into nodes. */
struct gatherer {
    const struct call_graph *graph;
    bool is_by_line;
    struct id_map index;
    call_nodes nodes;
};

static struct call_node *gather(struct gatherer *gatherer, uint32_t stack, uint64_t weight)
{
    const struct profile_frame *frame = frame_of(gatherer->graph, stack);
    const uint64_t key = gatherer->is_by_line ? hash_combine((uintptr_t)frame->file,
                                                             id_pair(frame->function, frame->line))
                                              : gatherer->graph->function[stack];
    uint32_t id = id_map_get(&gatherer->index, key);
    if (id >= gatherer->nodes.count) {
        id_map_put(&gatherer->index, key, id = (uint32_t)gatherer->nodes.count);
        vec_push(&gatherer->nodes,
                 (struct call_node){
                     .row = {.frame = gatherer->graph->profile->stacks.nodes.items[stack].item,
                             .is_inlined = true}});
    }
    struct call_node *node = &gatherer->nodes.items[id];
    node->row.total += weight;
    node->row.is_inlined = node->row.is_inlined && (weight == 0 || frame_is_inlined(frame));
    return node;
}

static int compare_nodes(const void *left, const void *right, void *context)
{
    const struct profile *profile = ((const struct gatherer *)context)->graph->profile;
    const struct cost_row *a = &((const struct call_node *)left)->row;
    const struct cost_row *b = &((const struct call_node *)right)->row;
    return COMPARE(b->total, a->total) ?: profile_compare_frames(profile, a->frame, b->frame);
}

static call_nodes finish(struct gatherer *gatherer)
{
    call_nodes *nodes = &gatherer->nodes;
    id_map_free(&gatherer->index);
    if (nodes->count)
        qsort_r(nodes->items, nodes->count, sizeof *nodes->items, compare_nodes, gatherer);
    while (nodes->count && vec_last(nodes)->row.total == 0) {
        vec_free(&vec_last(nodes)->stacks);
        nodes->count--;
    }
    return *nodes;
}

static void gather_callees(struct gatherer *gatherer, uint32_t caller)
{
    const struct call_graph *graph = gatherer->graph;
    for (uint32_t i = graph->first_callee[caller]; i < graph->first_callee[caller + 1]; i++) {
        const uint32_t stack = graph->callees[i];
        struct call_node *node = gather(gatherer, stack, graph->total[stack]);
        node->row.self += graph->self[stack];
        node->row.calls += graph->calls[stack];
        node->has_children |= graph->total[stack] > graph->self[stack];
        vec_push(&node->stacks, (struct stack_share){stack, graph->total[stack]});
    }
}

static void gather_inverted(struct gatherer *gatherer, struct stack_share share, bool is_root)
{
    if (share.stack == EMPTY_STACK || share.weight == 0)
        return;
    struct call_node *node = gather(gatherer, share.stack, share.weight);
    node->row.self += is_root ? share.weight : 0;
    node->has_children |= caller_of(gatherer->graph, share.stack) != EMPTY_STACK;
    vec_push(&node->stacks, share);
}

call_nodes call_graph_children(const struct call_graph *graph, const struct call_node *parent,
                               bool is_inverted)
{
    struct gatherer gatherer = {.graph = graph};
    if (parent) {
        vec_foreach (share, &parent->stacks) {
            if (is_inverted)
                gather_inverted(&gatherer,
                                (struct stack_share){caller_of(graph, share->stack), share->weight},
                                false);
            else
                gather_callees(&gatherer, share->stack);
        }
    } else if (is_inverted) {
        for (uint32_t stack = 1; stack < graph->profile->stacks.nodes.count; stack++)
            gather_inverted(&gatherer, (struct stack_share){stack, graph->self[stack]}, true);
    } else {
        gather_callees(&gatherer, EMPTY_STACK);
    }
    return finish(&gatherer);
}

static cost_rows finish_rows(struct gatherer *gatherer)
{
    CLEANUP(call_nodes_free) call_nodes nodes = finish(gatherer);
    cost_rows rows = {0};
    vec_foreach (node, &nodes)
        vec_push(&rows, node->row);
    return rows;
}

struct neighbours call_graph_neighbours(const struct call_graph *graph, uint32_t function)
{
    const size_t count = graph->profile->stacks.nodes.count;
    struct gatherer callers = {.graph = graph, .is_by_line = true};
    struct gatherer callees = {.graph = graph};
    /* These are by stack. Most stay zero, and so take no memory. */
    AUTO_FREE uint64_t *inner_calls = xcalloc(count, sizeof *inner_calls);
    AUTO_FREE uint64_t *further_in = xcalloc(count, sizeof *further_in);
    for (uint32_t stack = (uint32_t)count; stack-- > 1;) {
        const uint32_t caller = caller_of(graph, stack);
        const bool is_call = graph->function[stack] == function;
        const bool is_callee = caller != EMPTY_STACK && graph->function[caller] == function;
        const uint64_t counted = is_call && !is_callee ? graph->total[stack] : further_in[stack];
        if (counted)
            further_in[caller] += counted;
        if (is_call && is_callee)
            inner_calls[caller] += graph->calls[stack] + inner_calls[stack];
        else if (is_callee)
            gather(&callees, stack, graph->total[stack] - further_in[stack])->row.calls +=
                graph->calls[stack];
        else if (is_call && caller != EMPTY_STACK)
            gather(&callers, caller, graph->total[stack] - further_in[stack])->row.calls +=
                graph->calls[stack] + inner_calls[stack];
    }
    return (struct neighbours){finish_rows(&callers), finish_rows(&callees)};
}

static int compare_shares(const void *left, const void *right)
{
    const struct stack_share *a = left;
    const struct stack_share *b = right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->stack, b->stack);
}

stack_shares call_graph_find(const struct call_graph *graph, const bool *functions)
{
    const size_t count = graph->profile->stacks.nodes.count;
    /* By stack: a hash of its functions, or zero at and below a match. */
    AUTO_FREE uint64_t *paths = xcalloc(count, sizeof *paths);
    paths[EMPTY_STACK] = 1;
    CLEANUP(id_map_free) struct id_map index = {0};
    stack_shares found = {0};
    for (uint32_t stack = 1; stack < count; stack++) {
        const uint64_t outer = paths[caller_of(graph, stack)];
        if (outer == 0 || graph->total[stack] == 0)
            continue;
        const uint32_t function = graph->function[stack];
        const uint64_t path = hash_combine(outer, function) | 1;
        if (!functions[function]) {
            paths[stack] = path;
            continue;
        }
        if (id_map_get(&index, path) >= found.count) {
            id_map_put(&index, path, (uint32_t)found.count);
            vec_push(&found, (struct stack_share){.stack = stack});
        }
        found.items[id_map_get(&index, path)].weight += graph->total[stack];
    }
    vec_sort(&found, compare_shares);
    return found;
}
