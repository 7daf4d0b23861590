#include "sampler/jit/covering_code.h"

#include "formats/jit/page_note.h"
#include "formats/perf/live_notes.h"
#include "sampler/kernel.h"
#include "sampler/runtimes/memory.h"

enum {
    MAX_PAGES = 1024 /* at a time */
};

void covering_pages_add(covering_pages *pages, struct generated_range range, uint64_t mapped_at)
{
    if (pages->count < MAX_PAGES)
        vec_push(pages, (struct covering_page){.runtime_address = page_note_address(
                                                   range.runtime_address, range.runtime_end),
                                               .mapped_at = mapped_at,
                                               .last_look_ns = monotonic_ns() + 5 * NS_PER_SECOND});
}

static void note_if_changed(struct covering_page *page, struct live_memory *memory,
                            byte_buffer *notes)
{
    static const uint8_t unwritten[NOTED_PAGE_SIZE];
    uint8_t bytes[NOTED_PAGE_SIZE];
    if (!live_read_fresh(memory, page->runtime_address, bytes, sizeof bytes) ||
        memcmp(bytes, unwritten, sizeof bytes) == 0)
        return;
    const uint32_t checksum = page_note_checksum(bytes);
    if (page->is_noted && checksum == page->checksum)
        return;
    page->is_noted = true;
    page->checksum = checksum;
    live_note_encode(&(struct live_note){.topic = PAGE_TOPIC,
                                         .key = page->runtime_address ^ page->mapped_at,
                                         .value = {(const uint8_t *)&checksum, sizeof checksum}},
                     notes);
}

void covering_pages_note(covering_pages *pages, int32_t pid, byte_buffer *notes)
{
    CLEANUP(live_memory_free) struct live_memory memory = {.pid = pid};
    size_t kept = 0;
    vec_foreach (page, pages) {
        note_if_changed(page, &memory, notes);
        if (monotonic_ns() < page->last_look_ns)
            pages->items[kept++] = *page;
    }
    pages->count = kept;
}
