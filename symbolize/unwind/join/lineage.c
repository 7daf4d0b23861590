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

static void lineage_free(struct lineage *lineage)
{
    vec_free(&lineage->nodes);
    vec_free(&lineage->edges);
    hash_index_free(&lineage->node_index);
    id_map_free(&lineage->known_edges);
}

/* Each piece of a history has a lineage of its own. */
struct survey {
    const struct history *history;
    uint64_t lowest_stack_address;
    size_t piece_count;
    struct lineage *pieces;
};

static void read_piece(void *context, size_t piece)
{
    const struct survey *survey = context;
    struct lineage lineage = {0};
    vec_reserve(&lineage.nodes, 1);
    CLEANUP(history_reader_free)
    struct history_reader reader = history_reader_for(survey->history, piece, survey->piece_count);
    u32_vec path = {0}; /* from the outermost frame in */
    while (history_read(&reader)) {
        path.count = MIN_OF(path.count, reader.unchanged_count);
        for (size_t i = reader.frames.count - path.count;
             i-- > 0 && reader.frames.items[i].stack_address >= survey->lowest_stack_address;) {
            const uint32_t node = find_node(&lineage, &reader.frames.items[i]);
            if (path.count)
                add_edge(&lineage, node, *vec_last(&path));
            vec_push(&path, node);
        }
    }
    vec_free(&path);
    survey->pieces[piece] = lineage;
}

static struct sighting frame_of(const struct node *node)
{
    return (struct sighting){node->stack_address, .location = node->location};
}

static void merge(struct lineage *whole, const struct lineage *piece)
{
    AUTO_FREE uint32_t *ids = xcalloc(piece->nodes.count, sizeof *ids);
    for (size_t i = 0; i < piece->nodes.count; i++) {
        const struct sighting frame = frame_of(&piece->nodes.items[i]);
        ids[i] = find_node(whole, &frame);
    }
    for (size_t i = 0; i < piece->nodes.count; i++) {
        const struct node *node = &piece->nodes.items[i];
        if (node->caller != NO_ID)
            add_edge(whole, ids[i], ids[node->caller]);
        for (uint32_t at = node->other_edge; at != NO_ID; at = piece->edges.items[at].next)
            add_edge(whole, ids[i], ids[piece->edges.items[at].caller]);
    }
}

static struct lineage read_history(const struct history *history, uint64_t lowest_stack_address,
                                   struct thread_pool *threads)
{
    enum {
        MAX_PIECES = 4 /* as one thread merges them */
    };
    struct lineage pieces[MAX_PIECES];
    const size_t count =
        MIN_OF(MIN_OF(thread_pool_jobs(threads), MAX_PIECES), history->stops.count + 1);
    thread_pool_for(threads, count, read_piece,
                    &(struct survey){history, lowest_stack_address, count, pieces});
    for (size_t i = 1; i < count; i++) {
        merge(pieces, &pieces[i]);
        lineage_free(&pieces[i]);
    }
    return pieces[0];
}

static void reach(struct lineage *lineage, uint32_t id, u32_vec *reached)
{
    if (id == NO_ID || lineage->nodes.items[id].is_reached)
        return;
    lineage->nodes.items[id].is_reached = true;
    vec_push(reached, id);
}

void lineage_add_callers(sightings *frames, const struct history *history,
                         uint64_t lowest_stack_address, struct thread_pool *threads)
{
    CLEANUP(lineage_free)
    struct lineage lineage = read_history(history, lowest_stack_address, threads);
    u32_vec reached = {0};
    vec_foreach (frame, frames)
        reach(&lineage, find_node(&lineage, frame), &reached);
    const size_t given_count = reached.count;
    for (size_t i = 0; i < reached.count; i++) {
        const struct node *node = &lineage.nodes.items[reached.items[i]];
        if (i >= given_count)
            vec_push(frames, frame_of(node));
        reach(&lineage, node->caller, &reached);
        for (uint32_t at = node->other_edge; at != NO_ID; at = lineage.edges.items[at].next)
            reach(&lineage, lineage.edges.items[at].caller, &reached);
    }
    vec_free(&reached);
}
