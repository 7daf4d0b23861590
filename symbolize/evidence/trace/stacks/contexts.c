#include "symbolize/evidence/trace/stacks/contexts.h"

enum {
    FOLD_ABOVE = 50000,
    GUESS_ABOVE = 500000,
    MAX_REPEAT_DISTANCE = 512,
    FIRST_BUCKET_COUNT = 1024,
    MAX_LIST_LENGTH = 6,
};

void context_table_init(struct context_table *table)
{
    *table = (struct context_table){0};
    vec_resize(&table->costs, 1);
    vec_resize(&table->buckets, FIRST_BUCKET_COUNT);
}

void context_table_drop_costs(struct context_table *table)
{
    vec_free(&table->lists);
    vec_free(&table->keys);
    hash_index_free(&table->index);
    vec_free(&table->costs);
    vec_free(&table->buckets);
    vec_free(&table->times);
}

void context_table_free(struct context_table *table)
{
    context_table_drop_costs(table);
    vec_free(&table->contexts);
}

static uint32_t add_context(struct context_table *table, struct context context)
{
    vec_push(&table->contexts, context);
    vec_push(&table->lists, (struct context_lists){0});
    return (uint32_t)table->contexts.count - 1;
}

uint32_t context_add_root(struct context_table *table, uint32_t thread,
                          const struct code_function *function, enum context_root root)
{
    return add_context(
        table, (struct context){
                   .caller = NO_ID, .thread = thread, .function = function, .root = (uint8_t)root});
}

uint32_t context_add_caller(struct context_table *table, uint32_t root,
                            const struct code_block *returned_to)
{
    const struct context old = table->contexts.items[root];
    /* Coroutines that were copied from one stack share its root. */
    if (old.caller != NO_ID)
        return old.caller;
    const uint32_t caller = context_add_root(table, old.thread, returned_to->function, old.root);
    struct context *callee = &table->contexts.items[root];
    callee->caller = caller;
    callee->site = returned_to;
    callee->site_use = SITE_FOLLOWS_CALL;
    return caller;
}

/* The index of an equal key. If there is none, `new_id` is noted as that. */
static uint32_t index_key(struct context_table *table, const struct context_key *wanted,
                          uint32_t new_id)
{
    struct hash_probe probe = {
        hash_combine(id_pair(wanted->caller, wanted->site->id), wanted->function->id)};
    for (uint32_t id; (id = hash_index_next(&table->index, &probe)) != NO_ID;) {
        const struct context_key *key = &table->keys.items[id];
        if (key->caller == wanted->caller && key->site == wanted->site &&
            key->function == wanted->function)
            return id;
    }
    hash_index_add(&table->index, &probe, new_id);
    return new_id;
}

/* These two give the key's index. A new key has the context NO_ID. */
static size_t find_indexed_key(struct context_table *table, struct context_key wanted)
{
    const uint32_t id = index_key(table, &wanted, (uint32_t)table->keys.count);
    if (id == table->keys.count)
        vec_push(&table->keys, wanted);
    return id;
}

static size_t find_key(struct context_table *table, struct context_key wanted)
{
    uint32_t *first = &table->lists.items[wanted.caller].first_key;
    if (*first == NO_ID)
        return find_indexed_key(table, wanted);
    const struct context_key *keys = table->keys.items;
    size_t length = 0;
    for (uint32_t at = *first; at; at = keys[at - 1].sibling, length++)
        if (keys[at - 1].site == wanted.site && keys[at - 1].function == wanted.function)
            return at - 1;
    if (length == MAX_LIST_LENGTH) {
        for (uint32_t at = *first; at; at = keys[at - 1].sibling)
            index_key(table, &keys[at - 1], at - 1);
        *first = NO_ID;
        return find_indexed_key(table, wanted);
    }
    wanted.sibling = *first;
    vec_push(&table->keys, wanted);
    *first = (uint32_t)table->keys.count;
    return *first - 1;
}

static bool is_on_stack(const struct context_table *table, uint32_t id,
                        const struct code_block *site, const struct code_function *function)
{
    for (size_t distance = 0; id != NO_ID && distance < MAX_REPEAT_DISTANCE; distance++) {
        const struct context *context = &table->contexts.items[id];
        if (context->site == site && context->function == function)
            return true;
        id = context->caller;
    }
    return false;
}

/* A dispatch is charged to its dispatcher's caller, so that call is kept even as a repeat. */
static uint32_t without_repeats(const struct context_table *table, uint32_t caller,
                                const struct code_block *site, const struct code_function *function)
{
    const struct context *context = &table->contexts.items[caller];
    if (context->function->is_dispatcher &&
        !(context->site == site && context->function == function))
        return caller;
    while (table->contexts.items[caller].is_repeat)
        caller = table->contexts.items[caller].caller;
    return caller;
}

static uint32_t make_context(struct context_table *table, uint32_t caller,
                             const struct code_block *site, enum site_use use,
                             const struct code_function *function)
{
    struct context context = {.caller = caller,
                              .thread = table->contexts.items[caller].thread,
                              .site = site,
                              .function = function,
                              .site_use = (uint8_t)use};
    if (table->contexts.count <= FOLD_ABOVE)
        return add_context(table, context);
    const uint32_t folded = without_repeats(table, caller, site, function);
    if (folded != caller) {
        table->has_folded = true;
        return context_enter(table, folded, site, use, function);
    }
    context.is_repeat = is_on_stack(table, caller, site, function);
    /* Only its caller ties what a dispatcher calls to the site of the dispatch. */
    const bool leaves_dispatcher = table->contexts.items[caller].function->is_dispatcher;
    if (table->contexts.count <= (leaves_dispatcher ? 2 * GUESS_ABOVE : GUESS_ABOVE))
        return add_context(table, context);
    /* Thread IDs, counted down from the top, cannot be taken for contexts. */
    const size_t any_caller = find_indexed_key(
        table, (struct context_key){NO_ID - context.thread, NO_ID, site, function, 0});
    if (table->keys.items[any_caller].context == NO_ID)
        return table->keys.items[any_caller].context = add_context(table, context);
    table->has_guessed = true;
    return table->keys.items[any_caller].context;
}

uint32_t context_enter(struct context_table *table, uint32_t caller, const struct code_block *site,
                       enum site_use use, const struct code_function *function)
{
    const size_t key = find_key(table, (struct context_key){caller, NO_ID, site, function, 0});
    if (table->keys.items[key].context == NO_ID) {
        const uint32_t context = make_context(table, caller, site, use, function);
        table->keys.items[key].context = context;
    }
    return table->keys.items[key].context;
}

/* Paths that lie close together tend to run together, so their buckets share a cache line. */
static uint32_t *bucket_of(const struct context_table *table, uint32_t context,
                           const struct code_path *path)
{
    const uint64_t region = ((uintptr_t)path >> 11) + ((uint64_t)context << 20);
    const uint64_t line = region * UINT64_C(0x9e3779b97f4a7c15) >> 36;
    return &table->buckets.items[(line ^ ((uintptr_t)path >> 7) % 16) & (table->buckets.count - 1)];
}

static void move_to_buckets(struct context_table *table, uint32_t list)
{
    while (list) {
        struct path_cost *cost = &table->costs.items[list];
        uint32_t *bucket = bucket_of(table, cost->context, cost->path);
        const uint32_t rest = cost->sibling;
        cost->sibling = *bucket;
        *bucket = list;
        list = rest;
        table->bucketed_count++;
    }
}

/* The buckets are kept sparse, as each collision is a mispredicted branch. */
static void spread_buckets(struct context_table *table)
{
    const size_t bucket_count = table->buckets.count;
    vec_free(&table->buckets);
    vec_resize(&table->buckets, 2 * bucket_count);
    table->bucketed_count = 0;
    for (uint32_t id = 1; id < table->costs.count; id++) {
        struct path_cost *cost = &table->costs.items[id];
        if (table->lists.items[cost->context].first_cost != NO_ID)
            continue;
        cost->sibling = 0;
        move_to_buckets(table, id);
    }
}

static uint32_t add_cost(struct context_table *table, uint32_t context,
                         const struct code_path *path, size_t list_length)
{
    uint32_t *first = &table->lists.items[context].first_cost;
    const uint32_t id = (uint32_t)table->costs.count;
    vec_push(&table->costs, (struct path_cost){.path = path,
                                               .context = context,
                                               .outcome = NO_ID,
                                               .sibling = *first == NO_ID ? 0 : *first});
    if (*first != NO_ID && list_length < MAX_LIST_LENGTH)
        return *first = id;
    *first = NO_ID;
    move_to_buckets(table, id);
    if (table->bucketed_count > table->buckets.count / 4)
        spread_buckets(table);
    return id;
}

struct path_cost *path_cost_find(struct context_table *table, const struct path_cost *previous,
                                 uint32_t context, const struct code_path *path)
{
    const struct path_cost *costs = table->costs.items;
    const size_t previous_id = (size_t)(previous - costs);
    const uint32_t first = table->lists.items[context].first_cost;
    uint32_t id = first == NO_ID ? *bucket_of(table, context, path) : first;
    size_t length = 0;
    for (; id && (costs[id].path != path || costs[id].context != context); length++)
        id = costs[id].sibling;
    id = id ?: add_cost(table, context, path, length);
    table->costs.items[previous_id].next = id;
    return &table->costs.items[id];
}
