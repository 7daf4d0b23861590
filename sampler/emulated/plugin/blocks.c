#include "sampler/emulated/plugin/blocks.h"

#include "core/base/hash.h"
#include "sampler/emulated/plugin/generated.h"
#include "sampler/emulated/plugin/guest.h"
#include "sampler/emulated/plugin/landmarks.h"

static VEC(struct block *) blocks;
static VEC(struct block *) generated_blocks;
static struct id_map newest_at;
static struct id_map handlers;
static struct id_map return_sites;

static struct block *newest_block_at(uint64_t runtime_address)
{
    const uint32_t index = id_map_get(&newest_at, runtime_address);
    return index == NO_ID ? NULL : blocks.items[index];
}

static void set_gate(struct block *block)
{
    const bool is_special = block->is_handler || block->needs_record || block->is_lone_step ||
                            block->is_trigger || block->is_return_site;
    block->gate = is_special ? UINT64_MAX : block->ready_time;
}

static void describe(const struct qemu_plugin_tb *tb, struct block *block)
{
    const size_t count = qemu_plugin_tb_n_insns(tb);
    const struct qemu_plugin_insn *last = qemu_plugin_tb_get_insn(tb, count - 1);
    const uint64_t last_start = qemu_plugin_insn_vaddr(last);
    /* x86's vsyscall page has no bytes behind it. */
    const size_t size = qemu_plugin_insn_haddr(last) ? qemu_plugin_insn_size(last) : 0;
    block->start = qemu_plugin_tb_vaddr(tb);
    block->end = last_start + size;
    /* QEMU 7 lists the start of an instruction that it put off because it crosses a page. */
    if (!branch_classify(guest.arch, last_start, (struct bytes){guest_pointer(last_start), size},
                         &block->branch)) {
        block->end = last_start;
        block->branch = (struct branch){BRANCH_NONE, last_start};
    }
    block->is_lone_step =
        count == 1 && block->branch.kind == BRANCH_NONE && block->branch.target == block->end;
}

static bool is_alike(const struct block *a, const struct block *b)
{
    return a->end == b->end && a->branch.kind == b->branch.kind &&
           a->branch.target == b->branch.target && a->is_generated == b->is_generated &&
           a->is_lone_step == b->is_lone_step;
}

static void record_code(struct thread *thread, struct block *block)
{
    const struct bytes code = {guest_pointer(block->start), block->end - block->start};
    block->ready_time = thread_record_code(thread, (struct perf_code){block->start, code});
}

static struct block *add(struct thread *thread, const struct block *description)
{
    struct block *block = xcopy(description, sizeof *description);
    block->is_handler = blocks_is_handler(block->start);
    block->is_return_site = id_map_get(&return_sites, block->start) != NO_ID;
    block->is_trigger = landmarks_has(block->start);
    if (block->is_generated) {
        record_code(thread, block);
        vec_push(&generated_blocks, block);
    }
    set_gate(block);
    id_map_put(&newest_at, block->start, (uint32_t)blocks.count);
    vec_push(&blocks, block);
    return block;
}

struct block *blocks_translate(struct thread *thread, const struct qemu_plugin_tb *tb)
{
    enum {
        REUSE_SEARCH_DEPTH = 4
    };
    struct block fresh = {0};
    describe(tb, &fresh);
    const struct address_range range = {fresh.start, fresh.end};
    uint64_t ready_time = 1;
    if (range.start < range.end) {
        const struct code_origin origin = mappings_find_code(thread, range);
        fresh.is_generated = !origin.is_in_file || generated_covers(range);
        const uint64_t change_time = fresh.is_generated ? generated_update(range) : 0;
        ready_time = MAX_OF(origin.time, change_time);
    }
    fresh.ready_time = ready_time;
    fresh.older = newest_block_at(fresh.start);
    struct block *old = fresh.older;
    for (int depth = 0; old && depth < REUSE_SEARCH_DEPTH; depth++, old = old->older)
        if (is_alike(old, &fresh) && old->ready_time >= ready_time)
            return old;
    return add(thread, &fresh);
}

void blocks_note_handler(uint64_t runtime_address)
{
    id_map_put(&handlers, runtime_address, 0);
    for (struct block *block = newest_block_at(runtime_address); block; block = block->older) {
        block->is_handler = true;
        set_gate(block);
    }
}

bool blocks_is_handler(uint64_t runtime_address)
{
    return id_map_get(&handlers, runtime_address) != NO_ID;
}

void blocks_note_return_site(uint64_t runtime_address)
{
    if (id_map_get(&return_sites, runtime_address) != NO_ID)
        return;
    id_map_put(&return_sites, runtime_address, 0);
    for (struct block *block = newest_block_at(runtime_address); block; block = block->older) {
        block->is_return_site = true;
        set_gate(block);
    }
}

void blocks_note_fork(void)
{
    vec_foreach (block, &generated_blocks) {
        (*block)->needs_record = true;
        set_gate(*block);
    }
}

void blocks_record_again(struct thread *thread, struct block *block)
{
    if (!block->needs_record)
        return;
    record_code(thread, block);
    block->needs_record = false;
    set_gate(block);
}
