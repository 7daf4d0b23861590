/*
 * Typed growable arrays. Zero is an empty vector. A vector owns its storage but not what its
 * items point to; growing it moves the items. The macros evaluate the vector more than once.
 */
#pragma once

#include "core/base/memory.h"

#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and declared names

#define VEC(type)        \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

#define vec_foreach(item, vec)                                                                   \
    for (typeof(*(vec)->items) *item = (vec)->items; item && item < (vec)->items + (vec)->count; \
         item++)

// NOLINTEND(bugprone-macro-parentheses)

/* Makes room for `wanted` items in all. */
#define vec_reserve(vec, wanted)                                                               \
    do {                                                                                       \
        const size_t wanted_ = (wanted);                                                       \
        if (RARELY(wanted_ > (vec)->capacity || !(vec)->items)) {                              \
            (vec)->capacity = vec_next_capacity((vec)->capacity, wanted_);                     \
            (vec)->items = xreallocarray((vec)->items, (vec)->capacity, sizeof *(vec)->items); \
        }                                                                                      \
    } while (0)

#define vec_push(vec, ...)                                   \
    do {                                                     \
        typeof(*(vec)->items) const pushed_ = (__VA_ARGS__); \
        vec_reserve(vec, (vec)->count + 1);                  \
        (vec)->items[(vec)->count++] = pushed_;              \
    } while (0)

/* Sets the count; new items are zero. */
#define vec_resize(vec, new_count)                                  \
    do {                                                            \
        const size_t count_ = (new_count);                          \
        vec_reserve(vec, count_);                                   \
        if (count_ > (vec)->count)                                  \
            memset((vec)->items + (vec)->count, 0,                  \
                   (count_ - (vec)->count) * sizeof *(vec)->items); \
        (vec)->count = count_;                                      \
    } while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_sort(vec, compare)                                                \
    do {                                                                      \
        if ((vec)->count > 1)                                                 \
            qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare); \
    } while (0)

/* In a vector sorted by `field`: how many items have `field <= key`. */
#define vec_count_at_most(vec, field, key)             \
    ({                                                 \
        size_t low_ = 0, high_ = (vec)->count;         \
        while (low_ < high_) {                         \
            const size_t middle_ = (low_ + high_) / 2; \
            if ((vec)->items[middle_].field <= (key))  \
                low_ = middle_ + 1;                    \
            else                                       \
                high_ = middle_;                       \
        }                                              \
        low_;                                          \
    })

/* Empties a vector whose storage has passed to another. */
#define vec_forget(vec)                     \
    do {                                    \
        (vec)->items = NULL;                \
        (vec)->count = (vec)->capacity = 0; \
    } while (0)

#define vec_free(vec)       \
    do {                    \
        free((vec)->items); \
        vec_forget(vec);    \
    } while (0)

/* Gives a vector that was assigned from another a storage of its own. */
#define vec_detach(vec)                                                          \
    do {                                                                         \
        (vec)->items = xcopy((vec)->items, (vec)->count * sizeof *(vec)->items); \
        (vec)->capacity = (vec)->count;                                          \
    } while (0)

typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;
typedef VEC(const char *) string_vec;

static inline size_t vec_next_capacity(size_t capacity, size_t wanted)
{
    const size_t doubled = capacity ? capacity * 2 : 8;
    return MAX_OF(doubled, wanted);
}
