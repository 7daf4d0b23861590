#include "symbolize/unwind/join/lineage.h"

#include "core/base/hash.h"

struct node {
    uint64_t stack_address;
    uint32_t location;
    uint32_t caller;     /* the first that was seen; or NO_ID */
    uint32_t other_edge; /* or NO_ID */
    bool is_reached;
};

struct edge {
    uint32_t caller;
    uint32_t next; /* of the same node; or NO_ID */
};

struct lineage {
    VEC(struct node) nodes;
    VEC(struct edge) edges;
    struct hash_index node_index;
    struct id_map known_edges;
};

static uint32_t find_node(struct lineage *lineage, const struct sighting *frame)
{
    struct hash_probe probe = {hash_combine(frame->stack_address, frame->location)};
    for (uint32_t id; (id = hash_index_next(&lineage->node_index, &probe)) != NO_ID;) {
        const struct node *node = &lineage->nodes.items[id];
        if (node->stack_address == frame->stack_address && node->location == frame->location)
            return id;
    }
    const uint32_t id = (uint32_t)lineage->nodes.count;
    hash_index_add(&lineage->node_index, &probe, id);
    vec_push(&lineage->nodes,
             (struct node){frame->stack_address, frame->location, NO_ID, NO_ID, false});
    return id;
}

static void add_edge(struct lineage *lineage, uint32_t callee, uint32_t caller)
{
    struct node *node = &lineage->nodes.items[callee];
    if (node->caller == NO_ID)
        node->caller = caller;
    if (node->caller == caller ||
        id_map_get(&lineage->known_edges, id_pair(callee, caller)) != NO_ID)
        return;
    id_map_put(&lineage->known_edges, id_pair(callee, caller), 0);
    vec_push(&lineage->edges, (struct edge){caller, node->other_edge});
    node->other_edge = (uint32_t)lineage->edges.count - 1;
}

static void read_history(struct lineage *lineage, const struct history *history,
                         uint64_t lowest_stack_address)
{
    CLEANUP(history_reader_free)
    struct history_reader reader = {.log = cursor_over(buffer_bytes(&history->log))};
    u32_vec path = {0}; /* from the outermost frame in */
    while (history_read(&reader)) {
        path.count = MIN_OF(path.count, reader.unchanged_count);
        for (size_t i = reader.frames.count - path.count;
             i-- > 0 && reader.frames.items[i].stack_address >= lowest_stack_address;) {
            const uint32_t node = find_node(lineage, &reader.frames.items[i]);
            if (path.count)
                add_edge(lineage, node, *vec_last(&path));
            vec_push(&path, node);
        }
    }
    vec_free(&path);
}

static void reach(struct lineage *lineage, uint32_t id, u32_vec *reached)
{
    if (id == NO_ID || lineage->nodes.items[id].is_reached)
        return;
    lineage->nodes.items[id].is_reached = true;
    vec_push(reached, id);
}

void lineage_add_callers(sightings *frames, const struct history *history,
                         uint64_t lowest_stack_address)
{
    struct lineage lineage = {0};
    u32_vec reached = {0};
    vec_reserve(&lineage.nodes, frames->count);
    vec_foreach (frame, frames)
        reach(&lineage, find_node(&lineage, frame), &reached);
    const size_t given_count = reached.count;
    read_history(&lineage, history, lowest_stack_address);
    for (size_t i = 0; i < reached.count; i++) {
        const struct node *node = &lineage.nodes.items[reached.items[i]];
        if (i >= given_count)
            vec_push(frames, (struct sighting){node->stack_address, .location = node->location});
        reach(&lineage, node->caller, &reached);
        for (uint32_t at = node->other_edge; at != NO_ID; at = lineage.edges.items[at].next)
            reach(&lineage, lineage.edges.items[at].caller, &reached);
    }
    vec_free(&reached);
    vec_free(&lineage.nodes);
    vec_free(&lineage.edges);
    hash_index_free(&lineage.node_index);
    id_map_free(&lineage.known_edges);
}
