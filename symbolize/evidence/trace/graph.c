#include "symbolize/evidence/trace/graph.h"

#include "core/base/arena.h"
#include "core/base/text.h"
#include "symbolize/code/sites.h"
#include "symbolize/names/source_name.h"
#include "symbolize/runtimes/go/frames.h"
#include "symbolize/runtimes/runtime.h"

#include <pthread.h>

enum {
    MAX_BLOCK_SIZE = 4096,
    MAX_PATH_BLOCKS = 12,
    WHOLE_BLOCK = UINT16_MAX,
    CACHE_LINE_SIZE = 64,
};

_Static_assert((MAX_BLOCK_SIZE + 1) * MAX_PATH_BLOCKS <= UINT16_MAX, "a path counts in 16 bits");
_Static_assert(+MAX_PATH_BLOCKS <= +MAX_FOOTPRINT_BRANCHES, "a path has one footprint");

/* Objects by a key of four words. */
struct key {
    uint64_t words[4];
};

struct keyed {
    struct key key;
    const void *object;
};

enum key_kind {
    KEY_FUNCTION,
    KEY_BLOCK,
    KEY_PARTIAL,
};

/* A block, with the graph's own notes on it. Unlike the block these change, under the lock. */
struct graph_node {
    struct code_block block;
    const struct arrival *from_anywhere[3]; /* plainly, by a return, and from nowhere */
    const struct arrival *onward[2];        /* not taken or after a call, and taken */
};

struct code_graph {
    pthread_mutex_t lock;
    struct graph_roles roles;
    struct arena arena;
    struct arena arrival_arena; /* these two are apart, so that what runs often lies close */
    struct arena path_arena;
    struct string_pool strings;
    VEC(struct keyed) objects;
    struct hash_index index;
    struct id_map node_by_place; /* the linked blocks of a module's first instruction set */
    VEC(struct graph_node *) nodes;
    struct id_map arrival_by_blocks; /* by their two ids, into the next */
    VEC(const struct arrival *) arrivals;
    struct id_map missing_modules;
    uint32_t function_count;
    uint32_t path_count;
};

static void unlock(struct code_graph *const *graph)
{
    pthread_mutex_unlock(&(*graph)->lock);
}

#define HOLD_LOCK(graph)                \
    pthread_mutex_lock(&(graph)->lock); \
    CLEANUP(unlock) __attribute__((unused)) struct code_graph *const held_ = (graph)

struct code_graph *code_graph_create(struct graph_roles roles)
{
    struct code_graph *graph = xmalloc(sizeof *graph);
    *graph = (struct code_graph){.lock = PTHREAD_MUTEX_INITIALIZER, .roles = roles};
    return graph;
}

void code_graph_destroy(struct code_graph *graph)
{
    if (!graph)
        return;
    arena_free(&graph->arena);
    arena_free(&graph->arrival_arena);
    arena_free(&graph->path_arena);
    string_pool_free(&graph->strings);
    vec_free(&graph->objects);
    hash_index_free(&graph->index);
    id_map_free(&graph->node_by_place);
    vec_free(&graph->nodes);
    id_map_free(&graph->arrival_by_blocks);
    vec_free(&graph->arrivals);
    id_map_free(&graph->missing_modules);
    free(graph);
}

struct graph_counts code_graph_counts(const struct code_graph *graph)
{
    return (struct graph_counts){graph->function_count, (uint32_t)graph->nodes.count,
                                 graph->path_count};
}

/* The object's place, which holds NULL if it is new. Valid until the next call. */
static const void **find_object(struct code_graph *graph, struct key key)
{
    struct hash_probe probe = {hash_bytes(&key, sizeof key)};
    for (uint32_t id; (id = hash_index_next(&graph->index, &probe)) != NO_ID;)
        if (memcmp(&graph->objects.items[id].key, &key, sizeof key) == 0)
            return &graph->objects.items[id].object;
    hash_index_add(&graph->index, &probe, (uint32_t)graph->objects.count);
    vec_push(&graph->objects, (struct keyed){.key = key});
    return &vec_last(&graph->objects)->object;
}

static void assign_roles(struct code_graph *graph, struct code_function *function,
                         const char *symbol)
{
    const struct graph_roles *roles = &graph->roles;
    const bool needs_name = roles->patterns.outlined.count || roles->finds_dispatchers;
    const char *name = symbol && needs_name && !function->is_stub
                           ? roles->raw_names ? symbol
                             : function->module->jit
                                 ? runtime_name_parse(&graph->strings, symbol).name
                                 : source_name(&graph->strings, symbol)
                           : NULL;
    function->is_outlined |= function_is_outlined(&roles->patterns, name, function->module->name);
    function->is_dispatcher |=
        name && roles->finds_dispatchers && function_is_dispatcher(&roles->patterns, name);
    function->go_role = (uint8_t)go_role_of(symbol);
    function->switches_stacks =
        symbol && !function->is_stub &&
        (text_ends_with(symbol, "swapcontext") || text_ends_with(symbol, "setcontext"));
}

static const struct code_function *function_at(struct code_graph *graph, struct module *module,
                                               uint64_t file_offset)
{
    const struct function_start start = module_function_at(module, file_offset);
    const void **known = find_object(
        graph, (struct key){{KEY_FUNCTION, module->id, start.is_known, start.file_offset}});
    if (*known)
        return *known;
    struct code_function *function = arena_allocate(&graph->arena, sizeof *function);
    *function = (struct code_function){
        .module = module,
        .file_offset = start.is_known ? start.file_offset : UINT64_MAX,
        .reach = module_function_reach(module, &start),
        .symbol = start.symbol,
        .family = function,
        .id = graph->function_count++,
        .is_known = start.is_known,
        .is_fragment = start.is_fragment,
        .is_stub = start.is_stub,
        .is_entry_point = start.is_entry_point,
    };
    if (start.symbol)
        function->family =
            string_pool_printf(&graph->strings, "%u %d %.*s", module->id, start.is_stub,
                               (int)symbol_stem_length(start.symbol), start.symbol);
    for (uint32_t i = 0; i < start.alias_count; i++)
        assign_roles(graph, function, start.aliases[i].name);
    assign_roles(graph, function, start.symbol);
    return *known = function;
}

static enum flow_kind role_of(const struct code_block *block, const struct instruction *last)
{
    const struct bytes code = code_block_bytes(block);
    if (last->flow == FLOW_CALL) {
        const bool only_pushes =
            last->distance == last->size ||
            thunk_called_at(block->set, code_span_from(block->span, block->file_offset +
                                                                        block->size - last->size));
        return only_pushes ? FLOW_JUMP : FLOW_CALL;
    }
    return last->flow == FLOW_RETURN && thunk_tail_at(block->set, code) == THUNK_JUMPS
               ? FLOW_INDIRECT_JUMP
               : last->flow;
}

/* Fills in the extent of a block whose start is set, taking no more than `limit` bytes. */
static void decode_block(struct code_block *block, size_t limit)
{
    struct instruction last = {0};
    block->size = block->instruction_count = 0;
    for (struct instruction next;
         last.flow == FLOW_NEXT && !last.ends_block &&
         block->size < MIN_OF(limit, MAX_BLOCK_SIZE) &&
         instruction_decode(block->set,
                            code_span_from(block->span, block->file_offset + block->size), &next);
         last = next) {
        block->distance = block->size + next.distance;
        block->size += next.size;
        block->instruction_count++;
    }
    block->last_size = last.size;
    block->role = (uint8_t)role_of(block, &last);
    /* Trace hardware keeps no return address for a call of the next instruction. */
    const bool is_empty_call = last.flow == FLOW_CALL && last.distance == last.size;
    block->flow = (uint8_t)(is_empty_call ? FLOW_JUMP : last.flow);
}

static const struct code_block *publish_block(struct code_graph *graph, struct code_block block)
{
    block.id = (uint32_t)graph->nodes.count;
    block.key = (uint16_t)hash_u64(block.place);
    struct graph_node *node = arena_allocate(&graph->arena, sizeof *node);
    node->block = block;
    vec_push(&graph->nodes, node);
    return &node->block;
}

static struct graph_node *node_of(const struct code_block *block)
{
    return (struct graph_node *)(uintptr_t)block;
}

static bool calls_linkage(const struct code_block *block)
{
    struct location branch = {.module = block->function->module,
                              .file_offset = block->file_offset + block->size - block->last_size,
                              .use = LOCATION_BRANCH};
    const struct elf_image *image = module_image(branch.module);
    return (block->flow == FLOW_INDIRECT_CALL || block->flow == FLOW_INDIRECT_JUMP) && image &&
           elf_image_link_address(image, branch.file_offset, &branch.link_address) &&
           site_describe(&(struct site_scanner){0}, &branch).is_linkage;
}

static uint64_t place_of(const struct code_origin *origin)
{
    return origin->is_linked ? origin->file_offset + ((uint64_t)(origin->module->id + 1) << 48)
                             : origin->runtime_address;
}

/* `near` is a block in the same span of code, or NULL. It spares searches. */
static const struct code_block *make_block(struct code_graph *graph,
                                           const struct code_origin *origin,
                                           const struct code_block *near)
{
    struct module *module = origin->module;
    struct code_block block = {
        .address = origin->is_linked ? origin->file_offset : origin->runtime_address,
        .file_offset = origin->file_offset,
        .place = place_of(origin),
        .span = near ? near->span
                : origin->generated.size
                    ? (struct code_span){origin->file_offset, origin->generated}
                    : module_code_around(module, origin->file_offset),
        .set = (uint8_t)origin->set,
        .is_linked = origin->is_linked,
    };
    decode_block(&block, WHOLE_BLOCK);
    if (block.size == 0)
        return NULL;
    block.function = near && code_function_holds(near->function, origin->file_offset)
                         ? near->function
                         : function_at(graph, module, origin->file_offset);
    block.starts_function =
        block.function->file_offset == origin->file_offset && !block.function->is_fragment;
    block.calls_linkage = block.function->is_dispatcher && calls_linkage(&block);
    block.starts_thunk = thunk_called_at(origin->set, code_block_bytes(&block)) == THUNK_JUMPS;
    return publish_block(graph, block);
}

static bool is_block_of(const struct code_block *block, const struct code_origin *origin)
{
    return block->set == origin->set && block->file_offset == origin->file_offset &&
           block->function->module == origin->module;
}

static const struct code_block *block_at(struct code_graph *graph, const struct code_origin *origin,
                                         const struct code_block *near)
{
    if (origin->is_linked && !origin->generated.size) {
        const uint32_t id = id_map_get(&graph->node_by_place, place_of(origin));
        const struct code_block *block =
            id == NO_ID ? make_block(graph, origin, near) : &graph->nodes.items[id]->block;
        if (id == NO_ID && block)
            id_map_put(&graph->node_by_place, block->place, block->id);
        if (id == NO_ID || is_block_of(block, origin))
            return block;
    }
    const struct key key = {{id_pair(origin->module->id, KEY_BLOCK | origin->set << 8),
                             (uintptr_t)origin->generated.data, origin->file_offset,
                             origin->is_linked ? origin->file_offset : origin->runtime_address}};
    const struct code_block *block = *find_object(graph, key) ?: make_block(graph, origin, near);
    return *find_object(graph, key) = block;
}

struct code_span code_graph_span(struct code_graph *graph, struct module *module,
                                 uint64_t file_offset)
{
    HOLD_LOCK(graph);
    const struct code_span span = module_code_around(module, file_offset);
    if (span.bytes.size == 0)
        id_map_put(&graph->missing_modules, module->id, 0);
    return span;
}

bool code_graph_missed(const struct code_graph *graph, const struct module *module)
{
    return id_map_get(&graph->missing_modules, module->id) != NO_ID;
}

const struct code_block *code_graph_block(struct code_graph *graph,
                                          const struct code_origin *origin)
{
    HOLD_LOCK(graph);
    return block_at(graph, origin, NULL);
}

static enum step_kind classify_indirect_jump(const struct code_block *from,
                                             const struct code_block *to)
{
    const bool is_family = from->function->family == to->function->family;
    if (from->function->is_stub && !from->function->is_fragment && !code_block_is_linkage(to))
        return STEP_FROM_STUB;
    if (to->starts_function && (!is_family || from->function == to->function))
        return STEP_TAIL_CALL;
    if (is_family)
        return STEP_JUMP;
    if (!to->function->is_known)
        return STEP_TAIL_CALL;
    /* Without symbols, nothing ties a cold part to its function. */
    const bool has_nameless_part =
        (from->function->is_fragment && from->function->family == from->function) ||
        (to->function->is_fragment && to->function->family == to->function);
    return has_nameless_part && from->function->module == to->function->module ? STEP_JUMP
                                                                               : STEP_ESCAPE;
}

static bool switches_goroutine(const struct code_block *from, const struct code_block *to)
{
    if (from->function->go_role == GO_RESUMES_STACK)
        return from->role == FLOW_INDIRECT_JUMP;
    return from->function->go_role == GO_LEAVES_STACK &&
           (from->role == FLOW_INDIRECT_CALL ||
            (from->role == FLOW_CALL &&
             text_starts_with(to->function->symbol ?: "", "runtime.newstack")));
}

static enum step_kind classify(const struct code_block *from, const struct code_block *to)
{
    if (from && switches_goroutine(from, to))
        return STEP_ESCAPE;
    switch (from ? from->role : FLOW_FAR) {
    case FLOW_CALL:
    case FLOW_INDIRECT_CALL:
        return STEP_CALL;
    case FLOW_RETURN:
        return STEP_RETURN;
    case FLOW_INDIRECT_JUMP:
        return classify_indirect_jump(from, to);
    case FLOW_CONDITIONAL:
    case FLOW_JUMP:
        /* A jump to a function's own start is a loop. */
        return to->starts_function && from->function->family != to->function->family &&
                       (from->role == FLOW_JUMP || to->place != code_block_end_place(from))
                   ? STEP_TAIL_CALL
                   : STEP_PLAIN;
    case FLOW_NEXT:
        return STEP_PLAIN;
    default:
        return STEP_RESUME;
    }
}

/* Where the arrival is kept, which holds NULL if it is new. Valid until the next call. */
static const struct arrival **find_arrival(struct code_graph *graph, enum step_kind kind,
                                           const struct code_block *from,
                                           const struct code_block *to)
{
    if (!from)
        return &node_of(to)->from_anywhere[kind == STEP_PLAIN ? 0 : kind == STEP_RETURN ? 1 : 2];
    uint32_t id = id_map_get(&graph->arrival_by_blocks, id_pair(from->id, to->id));
    if (id == NO_ID) {
        id = (uint32_t)graph->arrivals.count;
        id_map_put(&graph->arrival_by_blocks, id_pair(from->id, to->id), id);
        vec_push(&graph->arrivals, NULL);
    }
    return &graph->arrivals.items[id];
}

static struct path_link make_table(struct arena *arena, const struct arrival *arrival,
                                   unsigned mask, size_t alignment)
{
    struct path_table *table =
        arena_allocate_aligned(arena, sizeof *table + (mask + 1) * sizeof *table->paths, alignment);
    table->arrival = arrival;
    return (struct path_link){(uintptr_t)table | mask};
}

static const struct arrival *arrival_of(struct code_graph *graph, enum step_kind kind,
                                        const struct code_block *from, const struct code_block *to)
{
    if (kind == STEP_PLAIN || kind == STEP_RETURN || kind == STEP_RESUME)
        from = NULL;
    const struct arrival **known = find_arrival(graph, kind, from, to);
    if (*known)
        return *known;
    const bool is_indirect =
        from && (from->role == FLOW_INDIRECT_CALL || from->role == FLOW_INDIRECT_JUMP);
    struct arrival *arrival =
        arena_allocate_aligned(&graph->arrival_arena, sizeof *arrival, CACHE_LINE_SIZE);
    arrival->link = make_table(&graph->arena, arrival, 0, ALL_OUTCOMES + 1);
    arrival->from = from;
    arrival->to = to;
    arrival->kind = kind;
    arrival->is_indirect = is_indirect;
    arrival->enters_linkage = code_block_is_linkage(to);
    arrival->may_dispatch =
        from && !arrival->enters_linkage &&
        (is_indirect || from->function->is_dispatcher || to->function->is_dispatcher);
    arrival->return_place = from ? code_block_end_place(from) : 0;
    arrival->site_bit = site_bit(arrival->return_place);
    arrival->function = to->function;
    return *known = arrival;
}

const struct arrival *code_graph_arrival(struct code_graph *graph, const struct code_block *from,
                                         const struct code_block *to)
{
    HOLD_LOCK(graph);
    return arrival_of(graph, classify(from, to), from, to);
}

/* NULL unless it is the same in every process. */
static const struct code_block *neighbour(struct code_graph *graph, const struct code_block *block,
                                          int64_t distance)
{
    const struct code_origin origin = {.module = block->function->module,
                                       .file_offset = block->file_offset + (uint64_t)distance,
                                       .is_linked = true,
                                       .set = block->set};
    const bool is_near = block->is_linked && code_span_from(block->span, origin.file_offset).size;
    return is_near ? block_at(graph, &origin, block) : NULL;
}

static const struct arrival *successor(struct code_graph *graph, const struct code_block *block,
                                       bool is_taken)
{
    const struct arrival **known = &node_of(block)->onward[is_taken];
    if (*known)
        return *known;
    const struct code_block *to = neighbour(graph, block, is_taken ? block->distance : block->size);
    const bool follows_call =
        !is_taken && (block->flow == FLOW_CALL || block->flow == FLOW_INDIRECT_CALL);
    return *known =
               to ? arrival_of(graph, follows_call ? STEP_RETURN : classify(block, to), block, to)
                  : NULL;
}

static struct path_link link_to(const struct arrival *arrival)
{
    return arrival ? arrival->link : (struct path_link){0};
}

static struct code_path *make_path(struct code_graph *graph, const struct arrival *arrival,
                                   const struct code_block *const *blocks, size_t count)
{
    struct code_path *path =
        arena_allocate(&graph->path_arena, sizeof *path + count * sizeof *blocks);
    path->kind = (uint8_t)arrival->kind;
    path->end = END_UNUSUAL;
    path->block_count = (uint8_t)count;
    path->place = blocks[0]->place;
    path->arrival = arrival;
    path->id = graph->path_count++;
    path->last = blocks[count - 1];
    path->last_key = path->last->key;
    path->footprint = NO_FOOTPRINT;
    for (size_t i = 0; i < count; i++) {
        path->blocks[i] = blocks[i];
        path->instruction_count += blocks[i]->instruction_count;
        if (i > 0 || arrival->kind != STEP_RESUME)
            path->footprint = footprint_with(path->footprint, blocks[i]->key);
    }
    if (path->last->flow == FLOW_CALL || path->last->flow == FLOW_INDIRECT_CALL)
        path->after_call = link_to(successor(graph, path->last, false));
    return path;
}

static enum path_end end_of(const struct code_path *path)
{
    switch (path->last->flow) {
    case FLOW_CALL:
        return path->next.word ? END_CALL : END_UNUSUAL;
    case FLOW_RETURN:
        /* What a retpoline's return means depends on where it is. */
        return path->last->role == FLOW_RETURN ? END_RETURN : END_UNUSUAL;
    case FLOW_INDIRECT_JUMP:
        return END_INDIRECT_JUMP;
    case FLOW_INDIRECT_CALL:
        return END_INDIRECT_CALL;
    default:
        return path->next.word ? END_LINKED : END_UNUSUAL;
    }
}

static void publish_path(const struct code_path *const *place, const struct code_path *path)
{
    __atomic_store_n((const struct code_path **)(uintptr_t)place, path, __ATOMIC_RELEASE);
}

static void publish_link(const struct path_link *place, struct path_link link)
{
    __atomic_store_n((uintptr_t *)(uintptr_t)&place->word, link.word, __ATOMIC_RELEASE);
}

/* The arrival's table, or a copy of it that has room for a path with so many outcomes. */
static struct path_link table_for(struct code_graph *graph, const struct arrival *arrival,
                                  unsigned bit_count)
{
    const struct path_link old = arrival->link;
    const unsigned mask = (1U << bit_count) - 1;
    const bool is_first = !(old.word & ALL_OUTCOMES) && !path_link_follow(old, 0);
    if (!is_first && mask <= (old.word & ALL_OUTCOMES))
        return old;
    const struct path_link link = make_table(&graph->path_arena, arrival, mask, CACHE_LINE_SIZE);
    for (unsigned outcomes = 0; outcomes <= mask; outcomes++)
        publish_path(&path_link_table(link)->paths[outcomes], path_link_follow(old, outcomes));
    return link;
}

static void add_path(struct code_graph *graph, const struct arrival *arrival, unsigned outcomes)
{
    const struct code_block *blocks[MAX_PATH_BLOCKS];
    size_t count = 0;
    unsigned bit_count = 0;
    const struct arrival *next = arrival;
    for (bool goes_on = true; goes_on;) {
        const struct code_block *block = blocks[count++] = next->to;
        const bool is_taken = block->flow == FLOW_CONDITIONAL ? outcomes >> bit_count++ & 1
                                                              : block->flow != FLOW_NEXT;
        next = block->flow <= FLOW_CALL ? successor(graph, block, is_taken) : NULL;
        goes_on = next && next->kind == STEP_PLAIN && block->flow != FLOW_CALL &&
                  count < MAX_PATH_BLOCKS &&
                  (next->to->flow != FLOW_CONDITIONAL || bit_count < PATH_BITS);
    }
    const struct path_link link = table_for(graph, arrival, bit_count);
    struct code_path *path = make_path(graph, arrival, blocks, count);
    path->bit_count = (uint8_t)bit_count;
    path->next = link_to(next);
    path->end = (uint8_t)end_of(path);
    const unsigned stride = 1U << bit_count;
    for (unsigned same = outcomes % stride; same <= (link.word & ALL_OUTCOMES); same += stride)
        publish_path(&path_link_table(link)->paths[same], path);
    publish_link(&arrival->link, link);
}

const struct code_path *code_graph_path(struct code_graph *graph, const struct path_link *link,
                                        uint64_t outcomes)
{
    const struct arrival *arrival = path_link_table(path_link_read(link))->arrival;
    if (!path_link_follow(path_link_read(&arrival->link), outcomes)) {
        HOLD_LOCK(graph);
        if (!path_link_follow(arrival->link, outcomes))
            add_path(graph, arrival, outcomes & ALL_OUTCOMES);
    }
    const struct path_link newest = path_link_read(&arrival->link);
    if (link != &arrival->link)
        publish_link(link, newest);
    return path_link_follow(newest, outcomes);
}

const struct code_path *code_graph_single(struct code_graph *graph, const struct arrival *arrival)
{
    const struct code_path *known = __atomic_load_n(&arrival->single, __ATOMIC_ACQUIRE);
    if (known)
        return known;
    HOLD_LOCK(graph);
    if (!arrival->single)
        publish_path(&arrival->single, make_path(graph, arrival, &arrival->to, 1));
    return arrival->single;
}

const struct code_path *code_graph_partial(struct code_graph *graph, const struct arrival *arrival,
                                           size_t size)
{
    HOLD_LOCK(graph);
    const struct key key = {{KEY_PARTIAL, (uintptr_t)arrival, size}};
    const struct code_path *known = *find_object(graph, key);
    if (known)
        return known;
    struct code_block part = *arrival->to;
    decode_block(&part, size);
    const struct code_block *block = publish_block(graph, part);
    const struct code_path *path = make_path(graph, arrival, &block, 1);
    return *find_object(graph, key) = path;
}
