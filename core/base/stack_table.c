#include "core/base/stack_table.h"

enum {
    MAX_LISTED_CALLEES = 8
};

void stack_table_init(struct stack_table *table)
{
    *table = (struct stack_table){0};
    vec_push(&table->nodes, (struct stack_node){EMPTY_STACK, NO_ID});
    vec_resize(&table->links, 1);
}

void stack_table_free(struct stack_table *table)
{
    vec_free(&table->nodes);
    vec_free(&table->links);
    id_map_free(&table->index);
}

static inline uint32_t find_callee(const struct stack_table *table, uint32_t caller, uint32_t item,
                                   bool *is_full)
{
    uint32_t listed = 0;
    for (uint32_t at = table->links.items[caller].first_callee; at != EMPTY_STACK;
         at = table->links.items[at].next_sibling, listed++)
        if (table->nodes.items[at].item == item)
            return at;
    *is_full = listed == MAX_LISTED_CALLEES;
    return *is_full ? id_map_get(&table->index, id_pair(caller, item)) : NO_ID;
}

uint32_t stack_table_find(const struct stack_table *table, uint32_t caller, uint32_t item)
{
    bool is_full;
    return find_callee(table, caller, item, &is_full);
}

uint32_t stack_table_push(struct stack_table *table, uint32_t caller, uint32_t item)
{
    bool is_full = false;
    const uint32_t known = find_callee(table, caller, item, &is_full);
    if (known != NO_ID)
        return known;

    const uint32_t stack = (uint32_t)table->nodes.count;
    vec_push(&table->nodes, (struct stack_node){caller, item});
    vec_push(&table->links,
             (struct stack_links){EMPTY_STACK, table->links.items[caller].first_callee});
    if (is_full)
        id_map_put(&table->index, id_pair(caller, item), stack);
    else
        table->links.items[caller].first_callee = stack;
    return stack;
}

void stack_table_items(const struct stack_table *table, uint32_t stack, u32_vec *items)
{
    size_t depth = 0;
    for (uint32_t at = stack; at != EMPTY_STACK; at = table->nodes.items[at].caller)
        depth++;
    vec_resize(items, depth);
    for (uint32_t at = stack; depth > 0; at = table->nodes.items[at].caller)
        items->items[--depth] = table->nodes.items[at].item;
}
