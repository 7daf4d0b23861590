#include "core/base/arena.h"
#include "core/base/buffer.h"
#include "core/base/cursor.h"
#include "core/base/stack_table.h"
#include "core/base/string_pool.h"

#include <criterion/criterion.h>

Test(containers, a_vector_grows_zeroed_and_searches)
{
    struct item {
        int key;
    };
    VEC(struct item) items = {0};
    for (int i = 0; i < 1000; i++)
        vec_push(&items, (struct item){i / 2 * 10});
    cr_assert_eq(vec_count_at_most(&items, key, -1), 0);
    cr_assert_eq(vec_count_at_most(&items, key, 10), 4);
    cr_assert_eq(vec_count_at_most(&items, key, 19), 4);
    cr_assert_eq(vec_count_at_most(&items, key, 99999), 1000);
    vec_resize(&items, 5);
    vec_resize(&items, 6);
    cr_assert(items.items[4].key == 20 && items.items[5].key == 0);
    vec_free(&items);
}

Test(containers, a_map_keeps_every_key_through_growth)
{
    CLEANUP(id_map_free) struct id_map map = {0};
    cr_assert_eq(id_map_get(&map, 0), NO_ID);
    for (uint32_t i = 0; i < 5000; i++)
        id_map_put(&map, (uint64_t)i << 40, i);
    id_map_put(&map, 0, 77);
    cr_assert_eq(map.count, 5000);
    for (uint32_t i = 0; i < 5000; i++)
        cr_assert_eq(id_map_get(&map, (uint64_t)i << 40), i ? i : 77);
    cr_assert_eq(id_map_get(&map, 1), NO_ID);
}

Test(containers, an_index_yields_all_colliding_keys)
{
    CLEANUP(hash_index_free) struct hash_index index = {0};
    for (uint32_t added = 0; added < 5; added++) {
        struct hash_probe probe = {.hash = UINT64_MAX - 1};
        for (uint32_t id = 0; id < added; id++)
            cr_assert_eq(hash_index_next(&index, &probe), id);
        cr_assert_eq(hash_index_next(&index, &probe), NO_ID);
        hash_index_add(&index, &probe, added);
    }
}

Test(containers, equal_strings_and_stacks_are_stored_once)
{
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    const char *word = string_pool_intern(&pool, "spin");
    cr_assert_eq(string_pool_intern_prefix(&pool, "spinning", 4), word);
    cr_assert_eq(string_pool_printf(&pool, "%sin", "sp"), word);
    cr_assert_neq(string_pool_intern(&pool, "spi"), word);

    CLEANUP(stack_table_free) struct stack_table table;
    stack_table_init(&table);
    const uint32_t root = stack_table_push(&table, EMPTY_STACK, 7);
    const uint32_t leaf = stack_table_push(&table, root, 9);
    cr_assert_eq(stack_table_push(&table, root, 9), leaf);
    cr_assert_neq(stack_table_push(&table, EMPTY_STACK, 9), leaf);
    u32_vec items = {0};
    stack_table_items(&table, leaf, &items);
    cr_assert(items.count == 2 && items.items[0] == 7 && items.items[1] == 9);
    vec_free(&items);
}

Test(containers, a_cursor_reads_what_a_buffer_wrote)
{
    AUTO_BUFFER byte_buffer buffer = {0};
    buffer_append_u16(&buffer, 0x0201);
    buffer_append_text(&buffer, "abc");
    buffer_align(&buffer, 8);
    buffer_append_text(&buffer, "\xe5\x8e\x26\xc0\xbb\x78");
    struct cursor cursor = cursor_over(buffer_bytes(&buffer));
    cr_assert_eq(cursor_u8(&cursor), 1);
    cr_assert_eq(cursor_u8(&cursor), 2);
    cr_assert_str_eq(cursor_string(&cursor), "abc");
    cursor_seek(&cursor, 8);
    cr_assert_eq(cursor_uleb128(&cursor), 624485);
    cr_assert_eq(cursor_sleb128(&cursor), -123456);
    cr_assert(!cursor.failed && cursor_remaining(&cursor) == 0);
}

Test(containers, a_cursor_stays_failed)
{
    const struct bytes three = {(const uint8_t *)"\x81\x82\x83", 3};
    struct cursor cursor = cursor_over(three);
    cr_assert_eq(cursor_u32(&cursor), 0);
    cr_assert_eq(cursor_u8(&cursor), 0);
    cr_assert(cursor.failed && cursor.position == 0);

    cursor = cursor_over(three);
    cr_assert(!cursor_array(&cursor, (UINT64_C(1) << 63) + 1, 2).data && cursor.failed);
    cursor = cursor_over(three);
    cr_assert(!*cursor_string(&cursor) && cursor.failed);
    cursor = cursor_over(three);
    cursor_uleb128(&cursor);
    cr_assert(cursor.failed);
}

Test(containers, an_arena_aligns_without_overlapping)
{
    CLEANUP(arena_free) struct arena arena = {0};
    for (size_t i = 0; i < 20000; i++) {
        const size_t size = 1 + i % 97;
        const size_t alignment = (size_t)8 << i % 5;
        uint8_t *bytes = arena_allocate_aligned(&arena, size, alignment);
        cr_assert_eq((uintptr_t)bytes % alignment, 0);
        cr_assert_null(memchr(bytes, 0xff, size));
        memset(bytes, 0xff, size);
    }
}
