/*
 * Each instruction is passed once, with the values of the first path that reaches it. That is
 * enough, since a jump has the same table on every path, and its index is checked just before it.
 */
#include "symbolize/code/flow_graph.h"

#include "symbolize/code/values.h"

enum {
    MAX_FUNCTION_SIZE = 1 << 20, /* with its cold parts */
    MAX_PIECES = 16,
    MAX_WAITING_PATHS = 1 << 15,
    MAX_TABLE_ENTRIES = 1 << 13,
    MAX_ENTRIES_READ = 1 << 19,
    MAX_EMPTY_ENTRIES = 255, /* in a row */
};

/* Where to go on from later: one address, or else the rest of a table. */
struct waiting_path {
    struct path path;
    uint64_t link_address;
    uint32_t table;
    uint32_t entry;
};

struct walker {
    struct flow_graph *graph;
    struct code_reader *reader;
    struct value_tracker tracker;
    VEC(struct waiting_path) waiting;
    struct id_map table_by_address;
    struct id_map mentioned; /* addresses, at each of which something begins */
    u64_vec label_tables;    /* those mentioned, and not yet read */
    size_t entries_read;
    bool has_indirect_jump;
};

/* NULL if the address is in no piece. */
static uint32_t *mark_at(const struct flow_graph *graph, uint64_t link_address)
{
    uint32_t *marks = graph->byte_marks.items;
    vec_foreach (piece, &graph->pieces) {
        if (code_piece_holds(*piece, link_address))
            return &marks[link_address - piece->link_address];
        marks += piece->link_end - piece->link_address;
    }
    return NULL;
}

uint32_t flow_graph_node_at(const struct flow_graph *graph, uint64_t link_address)
{
    const uint32_t *mark = mark_at(graph, link_address);
    return mark && *mark >= BYTE_STARTS_FIRST_NODE ? *mark - BYTE_STARTS_FIRST_NODE : NO_ID;
}

static bool starts_instruction(const struct walker *walker, uint64_t link_address)
{
    const uint32_t *mark = mark_at(walker->graph, link_address);
    return mark && *mark != BYTE_STARTS_NOTHING;
}

static bool add_piece(struct walker *walker, struct code_piece piece)
{
    const uint64_t size = piece.link_end - piece.link_address;
    struct flow_graph *graph = walker->graph;
    if (graph->pieces.count == MAX_PIECES || size > MAX_FUNCTION_SIZE - graph->byte_marks.count)
        return false;
    vec_resize(&graph->byte_marks, graph->byte_marks.count + size);
    vec_push(&graph->pieces, piece);
    struct instruction next;
    for (uint64_t at = piece.link_address;
         at < piece.link_end && code_decode(walker->reader, at, &next); at += next.size) {
        uint32_t *mark = mark_at(graph, at);
        *mark = *mark ?: BYTE_STARTS_INSTRUCTION;
        walker->has_indirect_jump |= next.flow == FLOW_INDIRECT_JUMP;
    }
    return true;
}

/* Whether one of the function's instructions starts there. This finds its cold parts. */
static bool is_own_code(struct walker *walker, uint64_t link_address)
{
    if (!mark_at(walker->graph, link_address)) {
        const struct code_piece piece = code_piece_at(walker->reader, link_address);
        if (!piece.is_fragment || !add_piece(walker, piece))
            return false;
    }
    return starts_instruction(walker, link_address);
}

static bool is_passed(const struct walker *walker, uint64_t link_address)
{
    return flow_graph_node_at(walker->graph, link_address) != NO_ID;
}

/* `target` is what the jump makes of an entry. */
static bool read_entry(struct walker *walker, const struct table_load *load, struct value target,
                       size_t index, uint64_t *link_address)
{
    const uint64_t place = load->link_address + index * load->entry_size;
    if (load->entry_size == sizeof(uint64_t) && !target.constant)
        return code_read_pointer(walker->reader, place, link_address);
    struct cursor cursor = cursor_over(elf_image_bytes_at(walker->reader->module->image, place));
    uint64_t entry = cursor_uint(&cursor, load->entry_size);
    const uint64_t sign = UINT64_C(1) << (8 * load->entry_size - 1);
    if (target.signed_size == load->entry_size)
        entry = (entry ^ sign) - sign;
    *link_address = ((entry + (uint64_t)target.bias) << target.shift) + target.constant;
    return !cursor.failed;
}

static void read_targets(struct walker *walker, const struct table_load *load, struct value target,
                         u64_vec *targets)
{
    const bool is_checked = load->limit.default_link_address;
    const size_t limit = MIN_OF(load->limit.count ?: SIZE_MAX, (size_t)MAX_TABLE_ENTRIES);
    size_t filled = 0;
    uint64_t link_address;
    while (targets->count < limit && targets->count - filled <= MAX_EMPTY_ENTRIES &&
           ++walker->entries_read < MAX_ENTRIES_READ &&
           read_entry(walker, load, target, targets->count, &link_address)) {
        /* The function's own start is in a table of functions, not of labels. */
        const bool is_valid = link_address &&
                              link_address != walker->graph->pieces.items[0].link_address &&
                              is_own_code(walker, link_address);
        if (!is_valid && link_address && !is_checked)
            break;
        vec_push(targets, is_valid ? link_address : 0);
        filled = is_valid ? targets->count : filled;
    }
    targets->count = filled;
}

/* Returns the table, or NO_ID if there is none. Its targets are then to be walked. */
static uint32_t add_table(struct walker *walker, const struct table_load *load, struct value target)
{
    struct flow_graph *graph = walker->graph;
    const uint32_t known = id_map_get(&walker->table_by_address, load->link_address);
    /* Nearly any small number would pass for a distance, so such a table needs a limit. */
    if (known != NO_ID || (load->entry_size < 4 && !load->limit.count))
        return known;
    struct jump_table table = {load->link_address,
                               load->entry_size,
                               load->first_index,
                               load->limit.default_link_address,
                               {0}};
    read_targets(walker, load, target, &table.targets);
    if (table.targets.count == 0) {
        vec_free(&table.targets);
        return NO_ID;
    }
    const uint32_t id = (uint32_t)graph->tables.count;
    vec_push(&graph->tables, table);
    id_map_put(&walker->table_by_address, load->link_address, id);
    id_map_put(&walker->mentioned, load->link_address, 0);
    vec_push(&walker->waiting, (struct waiting_path){.path = walker->tracker.path, .table = id});
    return id;
}

static void mention(struct walker *walker, uint64_t link_address)
{
    if (!link_address || id_map_get(&walker->mentioned, link_address) != NO_ID)
        return;
    id_map_put(&walker->mentioned, link_address, 0);
    if (link_address % sizeof(uint64_t) == 0)
        vec_push(&walker->label_tables, link_address);
}

/* One side of a comparison with a number learns the limit of an index. */
static void fork_path(struct walker *walker, const struct flow_node *node, enum unsigned_test test,
                      uint64_t target)
{
    struct path *path = &walker->tracker.path;
    const bool limits =
        test != TEST_NONE && path->compared_symbol && path->compared_with < MAX_TABLE_ENTRIES;
    const bool limits_taken = test == TEST_BELOW || test == TEST_AT_MOST;
    const struct index_limit limit = {
        path->compared_symbol, path->compared_with + (test == TEST_ABOVE || test == TEST_AT_MOST),
        limits_taken ? node->link_address + node->size : target};
    if (node->branch_link_address && !is_passed(walker, target)) {
        vec_push(&walker->waiting, (struct waiting_path){*path, target, NO_ID, 0});
        if (limits && limits_taken)
            vec_last(&walker->waiting)->path.limit = limit;
    }
    if (limits && !limits_taken)
        path->limit = limit;
}

/* Returns where the path goes on, or zero. */
static uint64_t pass(struct walker *walker, uint64_t link_address)
{
    const struct elf_image *image = walker->reader->module->image;
    const struct bytes code = elf_image_bytes_at(image, link_address);
    struct instruction instruction;
    if (!code_decode(walker->reader, link_address, &instruction))
        return 0;
    struct cursor cursor = cursor_over(code);
    const struct effect effect =
        image->arch == ARCH_ARM64
            ? values_pass_arm64(&walker->tracker, cursor_u32(&cursor), link_address)
            : values_pass_x86(&walker->tracker, code, link_address);
    mention(walker, effect.link_address);

    const enum flow_kind flow = instruction.flow;
    const uint64_t target = link_address + (uint64_t)instruction.distance;
    struct flow_node node = {.link_address = link_address,
                             .table = NO_ID,
                             .size = instruction.size,
                             .jumps_indirectly = flow == FLOW_INDIRECT_JUMP};
    node.goes_on = !effect.traps && flow != FLOW_JUMP && flow != FLOW_INDIRECT_JUMP &&
                   flow != FLOW_RETURN && starts_instruction(walker, link_address + node.size) &&
                   (flow != FLOW_CALL || code_may_return(walker->reader, target));
    if ((flow == FLOW_JUMP || flow == FLOW_CONDITIONAL) && is_own_code(walker, target))
        node.branch_link_address = target;
    if (flow == FLOW_CONDITIONAL)
        fork_path(walker, &node, effect.test, target);
    const struct table_load *load =
        node.jumps_indirectly ? value_origin(&walker->tracker, effect.target) : NULL;
    if (load)
        node.table = add_table(walker, load, effect.target);
    *mark_at(walker->graph, link_address) =
        BYTE_STARTS_FIRST_NODE + (uint32_t)walker->graph->nodes.count;
    vec_push(&walker->graph->nodes, node);
    return node.goes_on ? link_address + node.size : node.branch_link_address;
}

/* Takes up a path that waits. Returns its address, or zero if it leads nowhere. */
static uint64_t resume(struct walker *walker)
{
    struct waiting_path *last = vec_last(&walker->waiting);
    uint64_t link_address = last->link_address;
    bool has_more = false;
    if (last->table != NO_ID) {
        const u64_vec *targets = &walker->graph->tables.items[last->table].targets;
        link_address = targets->items[last->entry++];
        has_more = last->entry < targets->count;
    }
    walker->tracker.path = last->path;
    walker->tracker.run++;
    walker->waiting.count -= !has_more;
    return link_address;
}

static bool walk_waiting(struct walker *walker)
{
    while (walker->waiting.count)
        for (uint64_t at = resume(walker); at && !is_passed(walker, at); at = pass(walker, at))
            if (walker->waiting.count > MAX_WAITING_PATHS)
                return false;
    return true;
}

static void forget_registers(struct value_tracker *tracker)
{
    tracker->path = (struct path){0};
    for (size_t i = 0; i < ARRAY_COUNT(tracker->path.registers); i++)
        tracker->path.registers[i] = value_unknown(tracker);
}

/* Threaded code jumps through copies of its labels, so no jump tells of their table. */
static bool walk_label_tables(struct walker *walker)
{
    for (size_t i = 0; i < walker->label_tables.count; i++) {
        forget_registers(&walker->tracker);
        const struct table_load load = {.link_address = walker->label_tables.items[i],
                                        .entry_size = sizeof(uint64_t)};
        add_table(walker, &load, (struct value){0});
        if (!walk_waiting(walker))
            return false;
    }
    return true;
}

/* A table whose index is not checked ends where something else begins. */
static void cut_table(const struct walker *walker, struct jump_table *table)
{
    for (size_t i = 1; !table->default_link_address && i < table->targets.count; i++)
        if (id_map_get(&walker->mentioned, table->link_address + i * table->entry_size) != NO_ID)
            table->targets.count = i;
    while (table->targets.count && !*vec_last(&table->targets))
        table->targets.count--;
}

bool flow_graph_build(struct flow_graph *graph, struct code_reader *reader,
                      struct code_piece function)
{
    *graph = (struct flow_graph){0};
    struct walker walker = {.graph = graph, .reader = reader};
    forget_registers(&walker.tracker);
    vec_push(&walker.waiting,
             (struct waiting_path){walker.tracker.path, function.link_address, NO_ID, 0});
    const bool is_whole = add_piece(&walker, function) && walker.has_indirect_jump &&
                          walk_waiting(&walker) && walk_label_tables(&walker) &&
                          walker.entries_read < MAX_ENTRIES_READ;
    vec_foreach (table, &graph->tables)
        cut_table(&walker, table);
    reader->decoded_count += walker.entries_read;
    value_tracker_free(&walker.tracker);
    vec_free(&walker.waiting);
    id_map_free(&walker.table_by_address);
    id_map_free(&walker.mentioned);
    vec_free(&walker.label_tables);
    return is_whole && graph->tables.count;
}

void flow_graph_free(struct flow_graph *graph)
{
    vec_foreach (table, &graph->tables)
        vec_free(&table->targets);
    vec_free(&graph->tables);
    vec_free(&graph->pieces);
    vec_free(&graph->nodes);
    vec_free(&graph->byte_marks);
}
