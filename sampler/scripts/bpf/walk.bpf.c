/* The BPF program that walks a sampled thread's script frames. clang builds it for the kernel. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "sampler/scripts/bpf/shared.h"
#include "sampler/scripts/lua/walk.h"
#include "sampler/scripts/python/walk.h"

/* The kernel lends its helpers that read memory only to programs that say so. */
char compatibility[] SEC("license") = "Dual MIT/GPL";

const volatile struct walk_settings settings;

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1 << 12);
    __type(key, uint64_t); /* a process and a language */
    __type(value, struct interpreter);
} interpreters SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1 << 12);
    __type(key, uint64_t); /* a thread and a language */
    __type(value, struct walk_hint);
} hints SEC(".maps");

/* The code that the recorder has been woken for. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1 << 14);
    __type(key, uint64_t);
    __type(value, uint8_t);
} announced SEC(".maps");

enum {
    RECENT_ANNOUNCEMENTS = 1 << 10
};

/* Some of those keys, to spare most frames a call into the kernel. */
static uint64_t recently_announced[RECENT_ANNOUNCEMENTS];

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, uint32_t); /* a CPU; the loader says how many there are */
    __type(value, struct walk);
} walks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, WALK_RING_SIZE);
} results SEC(".maps");

/* Sets `found` if the code is new. */
static long identify_step(uint32_t turn, struct walk *const *context)
{
    struct walk *walk = *context;
    struct walked_frame *frame = walk_frame(walk, turn);
    const struct walked_frame *callee = walk_frame(walk, turn - 1);
    if (turn && frame->holder == callee->holder) {
        frame->code = callee->code;
        frame->fingerprint = callee->fingerprint;
        return WALK_GO_ON;
    }
    if (walk->result.interpreter.language == 0)
        python_identify(walk, frame);
    else
        lua_identify(walk, frame);
    const uint64_t key =
        walk_mix(walk_mix(frame->code, frame->fingerprint), (uint32_t)walk->result.pid);
    uint64_t *recent = &recently_announced[key % RECENT_ANNOUNCEMENTS];
    if (*recent == key)
        return WALK_GO_ON;
    *recent = key;
    if (!bpf_map_lookup_elem(&announced, &key)) {
        bpf_map_update_elem(&announced, &key, &(uint8_t){0}, BPF_ANY);
        walk->found = 1;
    }
    return WALK_GO_ON;
}

/* Zeros if the thread is in another namespace. */
static __always_inline struct bpf_pidns_info ids_in(uint64_t device, uint64_t inode)
{
    const uint64_t both = bpf_get_current_pid_tgid();
    struct bpf_pidns_info ids = {.pid = (uint32_t)both, .tgid = both >> 32};
    if (inode)
        bpf_get_ns_current_pid_tgid(device, inode, &ids, sizeof ids);
    return ids;
}

static __always_inline void walk_language(struct walk *walk, uint32_t language)
{
    struct walk_result *result = &walk->result;
    uint64_t key = (uint64_t)result->pid << 32 | language;
    const struct interpreter *interpreter = bpf_map_lookup_elem(&interpreters, &key);
    walk->is_known_process = interpreter != NULL;
    key = language;
    if (!interpreter && !(interpreter = bpf_map_lookup_elem(&interpreters, &key)))
        return;
    result->interpreter = *interpreter;
    walk->own_tid = interpreter->namespace_inode
                        ? ids_in(interpreter->namespace_device, interpreter->namespace_inode).pid
                        : (uint32_t)result->tid;
    key = (uint64_t)result->tid << 32 | language;
    struct walk_hint *hint = bpf_map_lookup_elem(&hints, &key);
    walk->hint = hint ? *hint : (struct walk_hint){0};
    if (language == 0)
        python_walk(walk);
    else
        lua_walk(walk);
    if (result->status == WALK_FOREIGN)
        return;
    if (hint)
        *hint = walk->hint;
    else
        bpf_map_update_elem(&hints, &key, &walk->hint, BPF_ANY);

    walk->found = bpf_ringbuf_query(&results, BPF_RB_AVAIL_DATA) > WALK_RING_SIZE / 2;
    WALK_REPEAT(result->frame_count, identify_step, walk);
    uint64_t count = result->frame_count;
    __asm__ volatile("" : "+r"(count));
    if (count <= WALK_MAX_FRAMES)
        bpf_ringbuf_output(&results, result,
                           offsetof(struct walk_result, frames) + count * sizeof *result->frames,
                           walk->found ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* Returns 1, so that the sample is taken as ever. */
SEC("perf_event")
int walk_sample(void *sample)
{
    (void)sample;
    const uint32_t cpu = bpf_get_smp_processor_id();
    struct walk *walk = bpf_map_lookup_elem(&walks, &cpu);
    const struct bpf_pidns_info ids = ids_in(settings.namespace_device, settings.namespace_inode);
    if (!walk || !ids.tgid)
        return 1;
    walk->result.time = bpf_ktime_get_ns();
    walk->result.pid = (int32_t)ids.tgid;
    walk->result.tid = (int32_t)ids.pid;
    uint64_t registers = (uint64_t)bpf_task_pt_regs(bpf_get_current_task_btf());
    bpf_probe_read_kernel(&walk->result.stack_pointer, sizeof(uint64_t),
                          (const char *)registers + settings.stack_pointer_offset);
    walk_language(walk, 0);
    walk_language(walk, 1);
    return 1;
}
