#include "sampler/scripts/remote_walk.h"

#include <string.h>
#include <sys/uio.h>

enum {
    COMPARED_STACK_SIZE = 1024
};

static struct iovec remote_range(uint64_t runtime_address, size_t size)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process
    return (struct iovec){(void *)(uintptr_t)runtime_address, size};
}

void remote_walk_forget(struct remote_walk *remote)
{
    remote->stack = (struct bytes){0};
    remote->held.count = 0;
    remote->used = 0;
}

bool remote_walk_begin(struct remote_walk *remote, struct bytes stack,
                       const struct page_list *likely)
{
    const struct walk_result *result = &remote->walk.result;
    uint8_t top[COMPARED_STACK_SIZE];
    const size_t top_size = MIN_OF(stack.size, sizeof top);
    const struct iovec into[] = {{top, top_size},
                                 {remote->pages, (size_t)likely->count * REMOTE_PAGE_SIZE}};
    struct iovec from[1 + REMOTE_MAX_PAGES] = {remote_range(result->stack_pointer, top_size)};
    for (uint32_t i = 0; i < likely->count; i++)
        from[1 + i] = remote_range(likely->runtime_addresses[i], REMOTE_PAGE_SIZE);
    const ssize_t size = process_vm_readv(result->pid, into, 2, from, 1 + likely->count, 0);
    remote_walk_forget(remote);
    if (size < (ssize_t)top_size)
        return false;
    remote->stack = stack;
    remote->held = *likely;
    remote->held.count = (uint32_t)(((size_t)size - top_size) / REMOTE_PAGE_SIZE);
    return top_size == 0 || memcmp(top, stack.data, top_size) == 0;
}

void remote_walk_list_used(const struct remote_walk *remote, struct page_list *used)
{
    used->count = 0;
    for (uint32_t i = 0; i < remote->held.count; i++)
        if (remote->used >> i & 1)
            used->runtime_addresses[used->count++] = remote->held.runtime_addresses[i];
}

bool walk_probe(struct walk *walk, uint64_t runtime_address, void *data, uint32_t size)
{
    const struct iovec from = remote_range(runtime_address, size);
    if (process_vm_readv(walk->result.pid, &(struct iovec){data, size}, 1, &from, 1, 0) == size)
        return true;
    memset(data, 0, size);
    return false;
}

/* NULL if it cannot be read. */
static const uint8_t *find_page(struct remote_walk *remote, uint64_t runtime_address)
{
    struct page_list *held = &remote->held;
    uint32_t slot = 0;
    while (slot < held->count && held->runtime_addresses[slot] != runtime_address)
        slot++;
    if (slot == held->count) {
        if (slot == REMOTE_MAX_PAGES)
            slot = remote->next_victim++ % REMOTE_MAX_PAGES;
        const bool is_read =
            walk_probe(&remote->walk, runtime_address, remote->pages[slot], REMOTE_PAGE_SIZE);
        held->runtime_addresses[slot] = is_read ? runtime_address : 0;
        if (!is_read)
            return NULL;
        held->count = MAX_OF(held->count, slot + 1);
    }
    remote->used |= UINT64_C(1) << slot;
    return remote->pages[slot];
}

bool walk_read(struct walk *walk, uint64_t runtime_address, void *data, uint32_t size)
{
    struct remote_walk *remote = (struct remote_walk *)walk;
    const uint64_t depth = runtime_address - walk->result.stack_pointer;
    if (depth < remote->stack.size && size <= remote->stack.size - depth) {
        memcpy(data, remote->stack.data + depth, size);
        return true;
    }
    for (uint32_t done = 0, part; done < size; done += part) {
        const uint64_t offset = (runtime_address + done) % REMOTE_PAGE_SIZE;
        const uint64_t start = runtime_address + done - offset;
        const uint8_t *page = start ? find_page(remote, start) : NULL;
        if (!page) {
            memset(data, 0, size);
            return false;
        }
        part = MIN_OF(size - done, (uint32_t)(REMOTE_PAGE_SIZE - offset));
        memcpy((uint8_t *)data + done, page + offset, part);
    }
    return true;
}
