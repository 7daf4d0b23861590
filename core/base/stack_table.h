/*
 * Interned stacks, as a tree: a stack is its innermost item on top of its caller's stack. What an
 * item is belongs to the user of the table. A caller's id is always lower than its callee's.
 */
#pragma once

#include "core/base/hash.h"
#include "core/base/vec.h"

enum {
    EMPTY_STACK = 0
};

struct stack_node {
    uint32_t caller;
    uint32_t item;
};

struct stack_links {
    uint32_t first_callee;
    uint32_t next_sibling;
};

/* Most stacks have few callees. A short list finds those with less memory than a hash table. */
struct stack_table {
    VEC(struct stack_node) nodes; /* by stack id */
    VEC(struct stack_links) links;
    struct id_map index; /* the callees that no list has room for */
};

void stack_table_init(struct stack_table *table);
void stack_table_free(struct stack_table *table);

uint32_t stack_table_push(struct stack_table *table, uint32_t caller, uint32_t item);

/* What that would return, or NO_ID if it would add a stack. */
uint32_t stack_table_find(const struct stack_table *table, uint32_t caller, uint32_t item);

/* Replaces the contents of `items` with the stack's, outermost first. */
void stack_table_items(const struct stack_table *table, uint32_t stack, u32_vec *items);
