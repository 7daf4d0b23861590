#include "core/base/sort.h"

#include "core/base/hash.h"

#include <criterion/criterion.h>

struct item {
    uint64_t key;
    uint64_t order;
    uint64_t twice_order;
};

static uint64_t key_of(const void *item)
{
    return ((const struct item *)item)->key;
}

static int compare_items(const void *left, const void *right)
{
    const struct item *a = left;
    const struct item *b = right;
    return COMPARE(a->key, b->key) ?: COMPARE(a->order, b->order);
}

Test(sort, agrees_with_qsort_and_keeps_the_order_of_equals)
{
    const uint64_t masks[] = {0, 3, 0xfff0, UINT64_MAX, UINT64_C(1) << 63 | 1, 0xff00ff00ff00};
    for (size_t i = 0; i < ARRAY_COUNT(masks); i++) {
        for (size_t count = 1; count < 5000; count *= 4) {
            VEC(struct item) items = {0};
            for (uint64_t order = 0; order < count; order++)
                vec_push(&items, (struct item){hash_u64(order + 1) & masks[i], order, 2 * order});
            AUTO_FREE struct item *expected = xcopy(items.items, count * sizeof *expected);
            qsort(expected, count, sizeof *expected, compare_items);
            vec_sort_by_key(&items, key_of);
            cr_assert_arr_eq(items.items, expected, count * sizeof *expected);
            vec_free(&items);
        }
    }
}
