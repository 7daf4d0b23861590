#include "sampler/emulated/plugin/generated.h"

#include "core/base/hash.h"
#include "sampler/emulated/plugin/guest.h"

enum {
    PAGE_BYTES = 4096,
    IS_COPIED = 0x100,
};

struct page {
    uint64_t number;
    uint64_t change_time;
    uint16_t *bytes; /* each is zero, or a byte of code with IS_COPIED; NULL if all are zero */
};

static VEC(struct page) pages;
static struct id_map page_of_number;

bool generated_covers(struct address_range range)
{
    for (uint64_t number = range.start / PAGE_BYTES; number <= (range.end - 1) / PAGE_BYTES;
         number++) {
        const uint32_t index = id_map_get(&page_of_number, number);
        if (index != NO_ID && pages.items[index].bytes)
            return true;
    }
    return false;
}

static struct page *page_at(uint64_t runtime_address)
{
    const uint64_t number = runtime_address / PAGE_BYTES;
    if (id_map_get(&page_of_number, number) == NO_ID) {
        id_map_put(&page_of_number, number, (uint32_t)pages.count);
        vec_push(&pages, (struct page){.number = number});
    }
    struct page *page = &pages.items[id_map_get(&page_of_number, number)];
    if (!page->bytes)
        page->bytes = xcalloc(PAGE_BYTES, sizeof *page->bytes);
    return page;
}

uint64_t generated_update(struct address_range range)
{
    uint64_t change_time = 0;
    for (uint64_t at = range.start; at < range.end;) {
        struct page *page = page_at(at);
        bool has_changed = false;
        do {
            uint16_t *copy = &page->bytes[at % PAGE_BYTES];
            const uint16_t present = *guest_pointer(at) | IS_COPIED;
            has_changed = has_changed || (*copy && *copy != present);
            *copy = present;
        } while (++at < range.end && at % PAGE_BYTES);
        if (has_changed)
            page->change_time = session_time();
        change_time = MAX_OF(change_time, page->change_time);
    }
    return change_time;
}

static void clear(struct page *page)
{
    free(page->bytes);
    page->bytes = NULL;
}

/* It looks at the range's pages or at all pages, whichever are fewer. */
void generated_forget(struct address_range range)
{
    const uint64_t first = range.start / PAGE_BYTES, end = range.end / PAGE_BYTES;
    if (end - first > pages.count) {
        vec_foreach (page, &pages)
            if (page->number >= first && page->number < end)
                clear(page);
        return;
    }
    for (uint64_t number = first; number < end; number++)
        if (id_map_get(&page_of_number, number) != NO_ID)
            clear(&pages.items[id_map_get(&page_of_number, number)]);
}
