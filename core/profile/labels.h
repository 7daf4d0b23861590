/*
 * Labels say more about a cost or a branch than its stack does, such as the type that was
 * allocated. They come in interned sets, so equal sets have equal ids. Zero is an empty table.
 */
#pragma once

#include "core/base/hash.h"
#include "core/base/vec.h"

#define TYPE_LABEL "type"

/* On a sample whose stack goes on beyond its dump. */
#define STACK_LABEL "stack"
#define STACK_IS_JOINED "joined" /* other samples have made it whole */
#define STACK_IS_CUT "cut"
#define STACK_IS_CUT_AT_MOST "cut at most" /* the kernel copies no more than that */

/* On a branch that a dispatcher chose by types: each followed by LABEL_ITEM_END, or else unknown.
 */
#define ARGUMENT_TYPES_LABEL "argument types"
#define UNKNOWN_ARGUMENT_TYPES "?"
#define LABEL_ITEM_END '\n'

enum {
    NO_LABELS = 0
};

/* Its strings are interned, and borrowed. */
struct label {
    const char *key;
    const char *value;
    uint32_t others; /* the set without it */
};

struct label_table {
    VEC(struct label) labels; /* by set, less one */
    struct hash_index index;
};

void label_table_free(struct label_table *table);

/* The set with one label more. Sets are equal if they got the same labels in the same order. */
uint32_t labels_add(struct label_table *table, uint32_t set, const char *key, const char *value);

/* The value that was added last for the key, or NULL. */
const char *labels_get(const struct label_table *table, uint32_t set, const char *key);
