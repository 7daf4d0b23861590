#include "core/base/sort.h"

enum {
    DIGIT_BITS = 11,
    DIGIT_COUNT = 1 << DIGIT_BITS,
};

struct keyed {
    uint64_t key;
    size_t index;
};

static void sort_by_digit(const struct keyed *from, struct keyed *to, size_t count, unsigned shift)
{
    size_t starts[DIGIT_COUNT + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(from[i].key >> shift) % DIGIT_COUNT + 1]++;
    for (size_t digit = 1; digit < DIGIT_COUNT; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i].key >> shift) % DIGIT_COUNT]++] = from[i];
}

void sort_by_key(void *items, size_t count, size_t item_size, uint64_t (*key_of)(const void *item))
{
    uint8_t *bytes = items;
    AUTO_FREE struct keyed *order = xreallocarray(NULL, count, sizeof *order);
    uint64_t varying_bits = 0;
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        order[i] = (struct keyed){key_of(bytes + i * item_size), i};
        varying_bits |= order[i].key ^ order[0].key;
        is_sorted &= i == 0 || order[i - 1].key <= order[i].key;
    }
    if (is_sorted)
        return;
    AUTO_FREE struct keyed *spare = xreallocarray(NULL, count, MAX_OF(sizeof *spare, item_size));
    struct keyed *from = order, *to = spare;
    while (varying_bits) {
        const unsigned shift = (unsigned)__builtin_ctzll(varying_bits);
        sort_by_digit(from, to, count, shift);
        varying_bits &= ~((uint64_t)(DIGIT_COUNT - 1) << shift);
        to = from;
        from = from == order ? spare : order;
    }
    if (from != order)
        memcpy(order, from, count * sizeof *order);
    const uint8_t *unsorted = memcpy(spare, items, count * item_size);
    for (size_t i = 0; i < count; i++)
        memcpy(bytes + i * item_size, unsorted + order[i].index * item_size, item_size);
}
