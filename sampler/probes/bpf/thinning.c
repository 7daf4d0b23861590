#include "sampler/probes/bpf/thinning.h"

#include "core/base/file.h"

#include <math.h>

/* A thread's last allocation. The map has one for each TID modulo THREAD_SLOTS. */
struct last_allocation {
    uint64_t thread;
    uint64_t runtime_address;
    uint64_t cfa;
    uint64_t site_flags;
    uint64_t is_kept;
    uint64_t padding[3]; /* to a cache line */
};

enum {
    THREAD_SLOTS = 4096,
    /* A last slot starts with the bound below which a random number drops an allocation. It is zero
       until every program is in place, so that a failure leaves all of the choice to the drain. */
    BOUND_SLOT = THREAD_SLOTS,
    KEY_AT = -4, /* from the program's frame pointer */
    LAST = BPF_REG_7,
    THREAD = BPF_REG_8,
    BOUND = BPF_REG_9,
};

#define FIELD(name) ((int)offsetof(struct last_allocation, name))

/* Turns the key in register 0 into the address of its slot. */
static void emit_lookup(bpf_code *program, int map_fd, u32_vec *failures)
{
    bpf_emit(program, BPF_STX | BPF_MEM | BPF_W, OWN_FRAME, BPF_REG_0, KEY_AT, 0);
    bpf_set_wide(program, BPF_REG_1, BPF_PSEUDO_MAP_FD, (uint64_t)map_fd);
    bpf_set_sum(program, BPF_REG_2, OWN_FRAME, KEY_AT);
    bpf_call(program, BPF_FUNC_map_lookup_elem);
    bpf_jump(program, BPF_JEQ, BPF_REG_0, 0, 0, failures);
}

static void emit_place(bpf_code *program, enum arch arch, const struct probe_site *site,
                       int runtime_address, int cfa)
{
    bpf_load_word(program, runtime_address, THREAD_REGISTERS, 8 * program_counter_register(arch));
    bpf_load_word(program, cfa, THREAD_REGISTERS, 8 * stack_pointer_register(arch));
    bpf_emit(program, BPF_ALU64 | BPF_ADD, cfa, 0, 0, (int32_t)site->frame_size);
}

/* Jumps if the allocation goes with the last one, by the rule of the drain's shares_fate(). */
static void emit_fate_test(bpf_code *program, enum arch arch, const struct probe_site *site,
                           u32_vec *shared)
{
    u32_vec apart = {0};
    bpf_load_word(program, BPF_REG_1, LAST, FIELD(thread));
    bpf_jump(program, BPF_JNE | BPF_X, BPF_REG_1, THREAD, 0, &apart);
    bpf_load_word(program, BPF_REG_4, LAST, FIELD(site_flags));
    if (!(site->flags & SITE_IS_OF_BUFFER))
        bpf_jump(program, BPF_JSET, BPF_REG_4, 0, SITE_IS_OF_BUFFER, shared);
    emit_place(program, arch, site, BPF_REG_2, BPF_REG_3);
    bpf_load_word(program, BPF_REG_1, LAST, FIELD(runtime_address));
    bpf_jump(program, BPF_JEQ | BPF_X, BPF_REG_1, BPF_REG_2, 0, &apart);
    bpf_load_word(program, BPF_REG_1, LAST, FIELD(cfa));
    bpf_jump(program, BPF_JNE | BPF_X, BPF_REG_1, BPF_REG_3, 0, &apart);
    bpf_jump(program, BPF_JSET, BPF_REG_4, 0, SITE_MAY_TAIL_CALL, shared);
    bpf_land(program, &apart);
}

static void emit_draw(bpf_code *program)
{
    bpf_call(program, BPF_FUNC_get_prandom_u32);
    bpf_emit(program, BPF_ALU | BPF_MOV | BPF_X, BPF_REG_0, BPF_REG_0, 0, 0);
    bpf_set_number(program, BPF_REG_1, 0);
    u32_vec dropped = {0};
    bpf_jump(program, BPF_JGT | BPF_X, BOUND, BPF_REG_0, 0, &dropped);
    bpf_set_number(program, BPF_REG_1, 1);
    bpf_land(program, &dropped);
    bpf_store_word(program, LAST, FIELD(is_kept), BPF_REG_1);
}

static int load_program(enum arch arch, const struct probe_site *site, int map_fd)
{
    bpf_code program = {0};
    u32_vec failures = {0}, shared = {0};
    bpf_set_sum(&program, THREAD_REGISTERS, BPF_REG_1, 0);
    bpf_set_number(&program, BPF_REG_0, BOUND_SLOT);
    emit_lookup(&program, map_fd, &failures);
    bpf_load_word(&program, BOUND, BPF_REG_0, 0);
    bpf_call(&program, BPF_FUNC_get_current_pid_tgid);
    bpf_set_sum(&program, THREAD, BPF_REG_0, 0);
    bpf_emit(&program, BPF_ALU | BPF_AND, BPF_REG_0, 0, 0, THREAD_SLOTS - 1);
    emit_lookup(&program, map_fd, &failures);
    bpf_set_sum(&program, LAST, BPF_REG_0, 0);

    emit_fate_test(&program, arch, site, &shared);
    emit_draw(&program);
    bpf_land(&program, &shared);

    emit_place(&program, arch, site, BPF_REG_2, BPF_REG_3);
    bpf_set_number(&program, BPF_REG_4, site->flags);
    bpf_store_word(&program, LAST, FIELD(thread), THREAD);
    bpf_store_word(&program, LAST, FIELD(runtime_address), BPF_REG_2);
    bpf_store_word(&program, LAST, FIELD(cfa), BPF_REG_3);
    bpf_store_word(&program, LAST, FIELD(site_flags), BPF_REG_4);
    bpf_load_word(&program, BPF_REG_0, LAST, FIELD(is_kept));
    bpf_emit(&program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
    bpf_land(&program, &failures);
    bpf_return(&program, 1);
    return bpf_load(&program);
}

bool thinning_start(struct bpf_attachments *attachments, const struct probe_plan *plan,
                    const struct probe_events *events)
{
    const struct probe_definitions *definitions = &plan->definitions;
    if (!events->tracefs || definitions->allocation_rate >= 1)
        return false;
    AUTO_CLOSE const int map_fd =
        bpf_new_map(BPF_MAP_TYPE_ARRAY, sizeof(struct last_allocation), THREAD_SLOTS + 1);
    if (map_fd < 0)
        return false;
    CLEANUP(id_map_free) struct id_map served_events = {0};
    for (uint32_t i = 0; i < definitions->sites.count; i++) {
        const struct probe_site *site = &definitions->sites.items[i];
        const uint32_t event = events->event_of_site.items[i];
        if (!site_is_thinned(definitions, site) || id_map_get(&served_events, event) != NO_ID)
            continue;
        id_map_put(&served_events, event, i);
        AUTO_CLOSE const int fd = load_program(plan->arch, site, map_fd);
        if (fd < 0 || bpf_attach(attachments, &events->hit_counters, event, fd) < 0)
            return false;
    }
    const uint64_t bound[sizeof(struct last_allocation) / sizeof(uint64_t)] = {
        (uint64_t)llround((1 - definitions->allocation_rate) * 0x1p32)};
    return bpf_set_element(map_fd, BOUND_SLOT, bound) == 0;
}
