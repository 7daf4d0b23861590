#include "core/stack_table.h"

void stack_table_init(struct stack_table *table)
{
    *table = (struct stack_table){0};
    vec_push(&table->nodes, (struct stack_node){EMPTY_STACK, NO_ID});
}

void stack_table_free(struct stack_table *table)
{
    vec_free(&table->nodes);
    id_map_free(&table->index);
}

uint32_t stack_table_push(struct stack_table *table, uint32_t caller, uint32_t item)
{
    uint32_t stack = id_map_get(&table->index, id_pair(caller, item));
    if (stack == NO_ID) {
        stack = (uint32_t)table->nodes.count;
        vec_push(&table->nodes, (struct stack_node){caller, item});
        id_map_put(&table->index, id_pair(caller, item), stack);
    }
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
