/* Address spaces and their history, beside a plain list of what happened. */
#include "symbolize/machine/address_space.h"
#include "core/base/hash.h"
#include "tests/sampler/emulated/guest.h"
#include "tests/support/results.h"

enum {
    SPACES = 3,
    ADDRESSES = 96,
    STEPS = 1500,
};

/* By time, space and address: the time of the mapping there, or zero. */
typedef uint16_t history[STEPS + 1][SPACES][ADDRESSES];

static void take_step(struct address_space *spaces, history expected, uint16_t time)
{
    const uint64_t random = hash_u64(hash_u64(time));
    const size_t own = random % SPACES, other = (own + 1) % SPACES;
    memcpy(expected[time], expected[time - 1], sizeof expected[time]);
    if ((random >> 8) % 60 == 0) {
        const bool is_fork = random >> 16 & 1;
        address_space_reset(&spaces[own], is_fork ? &spaces[other] : NULL, time);
        for (size_t at = 0; at < ADDRESSES; at++)
            expected[time][own][at] = is_fork ? expected[time][other][at] : 0;
        return;
    }
    const uint64_t start = (random >> 16) % ADDRESSES;
    const uint64_t end = MIN_OF(start + 1 + (random >> 32) % (time % 16 ? 3 : 40), ADDRESSES);
    address_space_map(
        &spaces[own],
        (struct mapping){.runtime_address = start, .runtime_end = end, .mapped_at = time});
    for (uint64_t at = start; at < end; at++)
        expected[time][own][at] = time;
}

static uint64_t time_of(const struct mapping *mapping)
{
    return mapping ? mapping->mapped_at : 0;
}

static void check_address(const struct address_space *space, history expected, size_t own,
                          size_t at)
{
    uint16_t nearest = 0;
    for (size_t time = 0; time <= STEPS; time++)
        nearest = expected[time][own][at] ?: nearest;
    for (size_t time = STEPS + 1; time-- > 0;) {
        nearest = expected[time][own][at] ?: nearest;
        if (time_of(address_space_find(space, at, time)) != expected[time][own][at] ||
            time_of(address_space_find_nearest(space, at, time)) != nearest)
            cr_assert_fail("space %zu, address %zu, time %zu", own, at, time);
    }
}

Test(address_space, answers_for_any_time)
{
    static history expected;
    struct mapping_store store = {0};
    struct address_space spaces[SPACES] = {{.store = &store}, {.store = &store}, {.store = &store}};
    for (int time = 1; time <= STEPS; time++)
        take_step(spaces, expected, (uint16_t)time);
    for (size_t own = 0; own < SPACES; own++) {
        for (size_t at = 0; at < ADDRESSES; at++)
            check_address(&spaces[own], expected, own, at);
        address_space_free(&spaces[own]);
    }
    mapping_store_free(&store);
}

Test(address_space, stays_shallow_and_forks_copy_nothing)
{
    enum {
        COUNT = 1 << 15,
        FORKS = 1000
    };
    struct mapping_store store = {0};
    struct address_space parent = {.store = &store}, child = {.store = &store};
    for (uint64_t i = COUNT; i > 0; i--)
        address_space_map(&parent,
                          (struct mapping){.runtime_address = 2 * i, .runtime_end = 2 * i + 1});
    const size_t before = store.ranges.nodes.count;
    cr_assert(before < 2 * (size_t)COUNT && store.ranges.nodes.items[parent.live.root].height < 24);
    for (uint64_t i = 1; i <= FORKS; i++) {
        address_space_reset(&child, &parent, i);
        address_space_map(&child, (struct mapping){.runtime_address = i, .runtime_end = COUNT});
    }
    cr_assert_lt(store.ranges.nodes.count - before, 100 * (size_t)FORKS);
    cr_assert_eq(address_space_find(&parent, FORKS, UINT64_MAX)->runtime_end, FORKS + 1);
    address_space_free(&parent);
    address_space_free(&child);
    mapping_store_free(&store);
}

Test(address_space, ranges_are_removed_and_united)
{
    struct range_pool pool = {0};
    struct range_map map = {0};
    bool is_set[ADDRESSES + 1] = {0};
    for (uint64_t step = 1; step <= STEPS; step++) {
        const uint64_t random = hash_u64(hash_u64(step));
        const uint64_t start = random % ADDRESSES;
        const uint64_t end = MIN_OF(start + (random >> 16) % 6, ADDRESSES);
        if (step % 2)
            range_map_unite(&pool, &map, start, end);
        else
            cr_assert_eq(range_map_remove(&pool, &map, start, end),
                         memchr(is_set + start, true, end - start) != NULL);
        memset(is_set + start, (int)(step % 2), end - start);
        for (uint64_t at = ADDRESSES, run_end = 0; at-- > 0;) {
            run_end = !is_set[at] ? 0 : run_end ?: at + 1;
            if (range_map_at(&pool, map, at).end != run_end)
                cr_assert_fail("step %d, address %d", (int)step, (int)at);
        }
    }
    cr_assert_leq(pool.nodes.count, ADDRESSES);
    range_pool_free(&pool);
}

/* The host's list of mappings takes longer to read with each one. */
Test(address_space, emulator_does_not_list_them_for_each)
{
    require_emulator(ARCH_HOST);
    require_tool("strace");
    build_guest(ARCH_HOST, "../names/many_maps.c", "prog", "");
    const char *const ways[] = {"file", "protect", "heap"};
    for (size_t i = 0; i < ARRAY_COUNT(ways); i++) {
        const struct outcome counted =
            shell_ok("ASAN_OPTIONS=detect_leaks=0 strace -f --seccomp-bpf -e trace=openat -o "
                     "log " RECORD_EMULATED " -- ./prog %s 300 && grep -c self/maps log",
                     ways[i]);
        cr_assert_lt(strtoul(counted.out, NULL, 10), 30, "%s: %s", ways[i], counted.out);
        const json_t *report = report_json("");
        cr_assert_eq(
            json_u64(json_named(report, "functions", i ? "[anonymous]" : "[code.bin]"), "self"),
            300);
    }
}
