/* Sorts long lists by a number, in time that is linear in their length. */
#pragma once

#include "core/base/vec.h"

/* Items with equal keys keep their order. */
void sort_by_key(void *items, size_t count, size_t item_size, uint64_t (*key_of)(const void *item));

#define vec_sort_by_key(vec, key_of) \
    sort_by_key((vec)->items, (vec)->count, sizeof *(vec)->items, key_of)
