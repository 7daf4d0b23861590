#include "tests/fuzz/memory/pages.h"

#include "sampler/probes/breakpoints/values.h"
#include "sampler/scripts/remote_walk.h"

#include <sys/mman.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : abort())

enum {
    PAGE_COUNT = 80, /* more than a walk holds; the last is missing */
    LONGEST_READ = 1 << 13,
    FILLED_SIZE = 256, /* at each end of a page */
    MAX_STEPS = 200,
};

static uint8_t *pages;

static size_t page_size(void)
{
    return (size_t)getpagesize();
}

static bool is_missing(size_t page)
{
    return page % 5 == 4;
}

/* Near the edge of a page. */
static size_t choose_offset(struct cursor *choices)
{
    const size_t page = 1 + cursor_u8(choices) % (PAGE_COUNT - 4U);
    return page * page_size() - FILLED_SIZE / 2 + cursor_u8(choices);
}

static uint64_t address_of(size_t offset)
{
    return (uintptr_t)pages + offset;
}

void pages_fill(struct bytes input)
{
    if (!pages) {
        pages = mmap(NULL, PAGE_COUNT * page_size(), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memset(pages, 'x', PAGE_COUNT * page_size());
        for (size_t page = 0; page < PAGE_COUNT; page++)
            if (is_missing(page))
                mprotect(pages + page * page_size(), page_size(), PROT_NONE);
    }
    struct cursor choices = cursor_over(input);
    for (size_t page = 0; page < PAGE_COUNT; page++) {
        if (is_missing(page))
            continue;
        const uint64_t words[] = {address_of(choose_offset(&choices)), cursor_u64(&choices)};
        memcpy(pages + page * page_size(), words, sizeof words);
        memcpy(pages + (page + 1) * page_size() - sizeof words, words, sizeof words);
    }
}

static bool is_readable(size_t offset, size_t size)
{
    for (size_t page = offset / page_size(); size && page <= (offset + size - 1) / page_size();
         page++)
        if (is_missing(page))
            return false;
    return true;
}

static void check_read(bool is_read, size_t offset, const uint8_t *data, size_t size)
{
    CHECK(is_read == is_readable(offset, size));
    for (size_t i = 0; i < size; i++)
        CHECK(data[i] == (is_read ? pages[offset + i] : 0));
}

static void check_text(struct live_memory *memory, size_t offset, size_t longest)
{
    size_t length = 0;
    while (length <= longest && is_readable(offset + length, 1) && pages[offset + length])
        length++;
    const bool is_whole = length <= longest && is_readable(offset + length, 1);
    AUTO_BUFFER byte_buffer text = {0};
    CHECK(live_read_text(memory, address_of(offset), longest, &text) == is_whole);
    CHECK(text.count == (is_whole ? length : 0));
    check_read(true, offset, text.items, text.count);
}

void read_through_cache(struct cursor *choices)
{
    CLEANUP(live_memory_free) struct live_memory memory = {.pid = getpid()};
    for (size_t step = 0; step < MAX_STEPS && cursor_remaining(choices); step++) {
        const uint8_t kind = cursor_u8(choices) % 4;
        const size_t offset = choose_offset(choices);
        const size_t size = cursor_u16(choices) % LONGEST_READ;
        AUTO_FREE uint8_t *data = xmalloc(size);
        if (kind == 0)
            live_memory_drop_cache(&memory);
        else if (kind == 1)
            check_text(&memory, offset, size);
        else
            check_read(
                (kind == 2 ? live_read : live_read_fresh)(&memory, address_of(offset), data, size),
                offset, data, size);
    }
}

void read_as_walk(struct cursor *choices)
{
    static struct remote_walk remote;
    struct page_list used = {0};
    remote_walk_forget(&remote);
    remote.walk.result.pid = getpid();
    remote.walk.result.stack_pointer = address_of(0);
    for (size_t step = 0; step < MAX_STEPS && cursor_remaining(choices); step++) {
        const size_t size = cursor_u8(choices);
        const size_t offset = choose_offset(choices);
        AUTO_FREE uint8_t *data = xmalloc(size);
        if (size % 32) {
            check_read(walk_read(&remote.walk, address_of(offset), data, (uint32_t)size), offset,
                       data, size);
        } else {
            remote_walk_list_used(&remote, &used);
            CHECK(remote_walk_begin(&remote, (struct bytes){pages, offset % (2 * page_size())},
                                    &used));
        }
    }
}

static uint8_t choose_register(struct cursor *choices)
{
    const uint8_t choice = cursor_u8(choices) % 16;
    return choice == 15 ? NO_REGISTER : choice;
}

void read_probed_values(struct cursor *choices)
{
    static const enum argument_kind kinds[] = {ARGUMENT_UNKNOWN, ARGUMENT_TEXT, ARGUMENT_TYPE,
                                               ARGUMENT_METHOD};
    CLEANUP(probe_plan_free) struct probe_plan plan = {.arch = ARCH_HOST};
    const uint32_t site =
        probe_plan_add_site(&plan,
                            (struct probe_site){.path = "subject-x86_64",
                                                .probe = probe_plan_name(&plan, PROBE_USDT, "a")},
                            0);
    for (size_t count = cursor_u8(choices) % MAX_PROBE_ARGUMENTS + 1U; count; count--) {
        const uint8_t form = cursor_u8(choices);
        struct value_place place = {
            .operand = {.kind = form & 1 ? OPERAND_MEMORY : OPERAND_REGISTER,
                        .size = (uint8_t)(1 << (form >> 1 & 3))},
            .indirections = form >> 3 & 3};
        place.operand.base = cursor_u8(choices) % 15;
        place.operand.index = choose_register(choices);
        place.operand.displacement = (int16_t)cursor_u16(choices);
        place.text_offset = (int8_t)cursor_u8(choices);
        probe_plan_add_value(&plan, site, place, kinds[form >> 6]);
    }
    uint64_t registers[64];
    const struct perf_event_attr attr = {.sample_regs_user = site_register_mask(&plan, site)};
    for (int i = 0; i < __builtin_popcountll(attr.sample_regs_user); i++)
        registers[i] =
            cursor_u8(choices) & 1 ? address_of(choose_offset(choices)) : cursor_u16(choices);
    const struct breakpoint_hit hit = {
        .attr = &attr,
        .sample = {.id.pid = getpid(),
                   .user_registers = {(const uint8_t *)registers,
                                      (size_t)__builtin_popcountll(attr.sample_regs_user) *
                                          sizeof *registers},
                   .user_stack = cursor_rest(choices)},
        .site = site};
    CLEANUP(value_reader_free)
    struct value_reader reader = {.plan = &plan, .kernel = running_kernel()};
    AUTO_BUFFER byte_buffer payload = {0};
    value_reader_append_payload(&reader, &hit, true, &payload);
    CHECK(payload.count < UINT16_MAX);
}
