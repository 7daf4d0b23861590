#include "symbolize/code/interpreter_code.h"

#include "core/base/sort.h"
#include "symbolize/code/flow_graph.h"

enum {
    MIN_SWITCH_HANDLERS = 8,
    MIN_LABEL_HANDLERS = 4,
    MAX_TRIED_TABLES = 4,
    MIN_PASSERS = 3,
    MAX_PASSAGES = 4,
    MAX_STEPS = 1 << 26,
    STEPS_LIKE_DECODING = 16, /* so many take as long as one instruction's */
};

struct node_state {
    uint32_t next; /* these three may be NO_ID */
    uint32_t branch;
    uint32_t handler; /* that starts here */
    uint32_t visit;
    struct code_owners owners;
};

struct handler_state {
    uint32_t node;
    uint32_t passers; /* handlers that end here and have no dispatch of their own */
    bool is_passage;
};

struct division {
    const struct flow_graph *graph;
    struct node_state *nodes;
    VEC(struct handler_state) handlers;
    bool *dispatches; /* by table */
    bool is_threaded; /* a jump to who knows where is a dispatch */
    u32_vec waiting;
    u32_vec met; /* the handlers at whose starts this walk has stopped */
    uint32_t visit;
    uint64_t steps;
};

static void reach(struct division *division, uint32_t node)
{
    division->steps++;
    if (node == NO_ID || division->nodes[node].visit == division->visit)
        return;
    division->nodes[node].visit = division->visit;
    const uint32_t handler = division->nodes[node].handler;
    if (handler != NO_ID && !division->handlers.items[handler].is_passage)
        vec_push(&division->met, handler);
    else
        vec_push(&division->waiting, node);
}

/* Claims a handler's code, which ends where another's starts. Says whether it has a dispatch. */
static bool walk_handler(struct division *division, uint32_t handler)
{
    const struct flow_graph *graph = division->graph;
    const uint32_t start = division->handlers.items[handler].node;
    bool dispatches = false;
    division->met.count = 0;
    division->nodes[start].visit = ++division->visit;
    vec_push(&division->waiting, start);
    while (division->waiting.count && division->steps < MAX_STEPS) {
        const uint32_t id = division->waiting.items[--division->waiting.count];
        struct node_state *state = &division->nodes[id];
        if (state->owners.count < MAX_KNOWN_OWNERS)
            state->owners.first[state->owners.count] = (uint16_t)handler;
        state->owners.count++;
        reach(division, state->next);
        reach(division, state->branch);
        const struct flow_node *node = &graph->nodes.items[id];
        if (node->table == NO_ID)
            dispatches |= node->jumps_indirectly && division->is_threaded;
        else if (division->dispatches[node->table])
            dispatches = true;
        else
            vec_foreach (target, &graph->tables.items[node->table].targets)
                reach(division, flow_graph_node_at(graph, *target));
    }
    return dispatches;
}

/* Returns how many handlers have a dispatch. */
static size_t walk_handlers(struct division *division)
{
    for (size_t i = 0; i < division->graph->nodes.count; i++)
        division->nodes[i].owners = (struct code_owners){0};
    vec_foreach (handler, &division->handlers)
        handler->passers = 0;
    size_t count = 0;
    for (uint32_t i = 0; i < division->handlers.count; i++) {
        if (walk_handler(division, i))
            count++;
        else
            vec_foreach (met, &division->met)
                division->handlers.items[*met].passers++;
    }
    return count;
}

/*
 * The entry of an opcode that does nothing points at the code that leads all others to the
 * dispatch. That code is not its own, so the walks go on through such a passage.
 */
static bool divide(struct division *division)
{
    for (size_t passages = 0;; passages++) {
        const size_t dispatching = walk_handlers(division);
        struct handler_state *busiest = division->handlers.items;
        vec_foreach (handler, &division->handlers)
            busiest = handler->passers > busiest->passers ? handler : busiest;
        if (busiest->passers < MIN_PASSERS || passages == MAX_PASSAGES)
            return 2 * dispatching >= division->handlers.count && division->steps < MAX_STEPS;
        busiest->is_passage = true;
    }
}

static void list_handlers(struct division *division, const struct jump_table *table,
                          struct interpreter_code *interpreter)
{
    vec_foreach (target, &table->targets) {
        const uint32_t node = flow_graph_node_at(division->graph, *target);
        if (node != NO_ID && division->nodes[node].handler == NO_ID) {
            division->nodes[node].handler = (uint32_t)division->handlers.count;
            if (*target == table->default_link_address)
                interpreter->default_handler = division->nodes[node].handler;
            vec_push(&division->handlers, (struct handler_state){.node = node});
            vec_push(&interpreter->link_addresses, *target);
        }
        vec_push(&interpreter->handler_by_entry,
                 node == NO_ID ? NO_ID : division->nodes[node].handler);
    }
}

/* A compiler may copy a switch with its table. Any other table is of a switch in a handler. */
static bool is_dispatch_table(struct division *division, const struct jump_table *table)
{
    size_t count = 0;
    division->visit++;
    vec_foreach (target, &table->targets) {
        const uint32_t node = flow_graph_node_at(division->graph, *target);
        if (node == NO_ID || division->nodes[node].visit == division->visit)
            continue;
        division->nodes[node].visit = division->visit;
        count += division->nodes[node].handler != NO_ID;
    }
    return 2 * count > division->handlers.count;
}

static uint64_t start_of(const void *code)
{
    return ((const struct owned_code *)code)->link_address;
}

static void keep_code(const struct division *division, struct interpreter_code *interpreter)
{
    const struct flow_graph *graph = division->graph;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct flow_node *node = &graph->nodes.items[i];
        vec_push(&interpreter->code,
                 (struct owned_code){node->link_address, node->link_address + node->size,
                                     division->nodes[i].owners});
    }
    vec_sort_by_key(&interpreter->code, start_of);
    vec_foreach (piece, &graph->pieces)
        vec_push(&interpreter->pieces, *piece);
}

static bool try_table(struct interpreter_code *interpreter, const struct flow_graph *graph,
                      const struct jump_table *table, struct code_reader *reader)
{
    *interpreter = (struct interpreter_code){.first_opcode = table->first_index,
                                             .default_handler = NO_ID,
                                             .is_switch = table->default_link_address};
    AUTO_FREE struct node_state *nodes = xcalloc(graph->nodes.count, sizeof *nodes);
    AUTO_FREE bool *dispatches = xcalloc(graph->tables.count, sizeof *dispatches);
    struct division division = {.graph = graph,
                                .nodes = nodes,
                                .dispatches = dispatches,
                                .is_threaded = !interpreter->is_switch &&
                                               table->entry_size == sizeof(uint64_t)};
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct flow_node *node = &graph->nodes.items[i];
        nodes[i] = (struct node_state){
            .next =
                node->goes_on ? flow_graph_node_at(graph, node->link_address + node->size) : NO_ID,
            .branch = flow_graph_node_at(graph, node->branch_link_address),
            .handler = NO_ID};
    }
    list_handlers(&division, table, interpreter);
    for (size_t i = 0; i < graph->tables.count; i++)
        dispatches[i] = is_dispatch_table(&division, &graph->tables.items[i]);
    const bool is_interpreter =
        division.handlers.count >=
            (division.is_threaded ? MIN_LABEL_HANDLERS : MIN_SWITCH_HANDLERS) &&
        divide(&division);
    if (is_interpreter)
        keep_code(&division, interpreter);
    else
        interpreter_code_free(interpreter);
    reader->decoded_count += division.steps / STEPS_LIKE_DECODING;
    vec_free(&division.handlers);
    vec_free(&division.waiting);
    vec_free(&division.met);
    return is_interpreter;
}

struct ranked_table {
    const struct jump_table *table;
    size_t target_count;
};

static int compare_tables(const void *left, const void *right)
{
    const struct ranked_table *a = left;
    const struct ranked_table *b = right;
    return COMPARE(b->target_count, a->target_count) ?: COMPARE(a->table, b->table);
}

bool interpreter_code_find(struct interpreter_code *interpreter, struct code_reader *reader,
                           struct code_piece function)
{
    CLEANUP(flow_graph_free) struct flow_graph graph;
    if (!flow_graph_build(&graph, reader, function))
        return false;
    VEC(struct ranked_table) ranked = {0};
    vec_foreach (table, &graph.tables) {
        CLEANUP(id_map_free) struct id_map distinct = {0};
        vec_foreach (target, &table->targets)
            id_map_put(&distinct, *target, 0);
        vec_push(&ranked, (struct ranked_table){table, distinct.count});
    }
    vec_sort(&ranked, compare_tables);
    bool is_found = false;
    for (size_t i = 0; !is_found && i < MIN_OF(ranked.count, MAX_TRIED_TABLES) &&
                       ranked.items[i].target_count >= MIN_LABEL_HANDLERS;
         i++)
        is_found = try_table(interpreter, &graph, ranked.items[i].table, reader);
    vec_free(&ranked);
    return is_found;
}

void interpreter_code_free(struct interpreter_code *interpreter)
{
    vec_free(&interpreter->handler_by_entry);
    vec_free(&interpreter->link_addresses);
    vec_free(&interpreter->pieces);
    vec_free(&interpreter->code);
}

bool interpreter_code_owners(const struct interpreter_code *interpreter, uint64_t link_address,
                             struct code_owners *owners)
{
    bool is_within = false;
    vec_foreach (piece, &interpreter->pieces)
        is_within |= code_piece_holds(*piece, link_address);
    const size_t count =
        is_within ? vec_count_at_most(&interpreter->code, link_address, link_address) : 0;
    *owners = count && link_address < interpreter->code.items[count - 1].link_end
                  ? interpreter->code.items[count - 1].owners
                  : (struct code_owners){0};
    return is_within;
}
