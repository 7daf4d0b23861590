/*
 * Small BPF programs that run at a uprobe, before its events take their samples. A program gets the
 * thread's registers, and its result says whether those samples are to be taken.
 *
 * Functions that return a number fail with a negative errno.
 */
#pragma once

#include "sampler/events/counters.h"

#include <linux/bpf.h>

enum {
    THREAD_REGISTERS = BPF_REG_6, /* where a program keeps their address */
    OWN_FRAME = BPF_REG_10,
};

typedef VEC(struct bpf_insn) bpf_code;

void bpf_emit(bpf_code *program, int code, int destination, int source, int offset,
              int32_t immediate);
void bpf_set_number(bpf_code *program, int destination, int32_t value);
/* `meaning` is zero for a plain number, or such as BPF_PSEUDO_MAP_FD. */
void bpf_set_wide(bpf_code *program, int destination, int meaning, uint64_t value);
void bpf_set_sum(bpf_code *program, int destination, int source, int32_t addend);
void bpf_load_word(bpf_code *program, int destination, int base, int offset);
void bpf_store_word(bpf_code *program, int base, int offset, int source);
void bpf_call(bpf_code *program, enum bpf_func_id helper);
void bpf_return(bpf_code *program, int32_t result);

/* Emits a jump forwards, and adds it to those that bpf_land() is to give a target. */
void bpf_jump(bpf_code *program, int test, int left, int right, int32_t immediate, u32_vec *jumps);
/* Makes the next instruction their target, and frees the list. */
void bpf_land(bpf_code *program, u32_vec *jumps);

/* The descriptor. Frees the instructions. */
int bpf_load(bpf_code *program);

/* The descriptor of a map with 32-bit keys. */
int bpf_new_map(enum bpf_map_type type, uint32_t value_size, uint32_t count);
int bpf_set_element(int map_fd, uint32_t key, const void *value);

/* What keeps programs running. It owns its descriptors. Zero has none. */
struct bpf_attachments {
    struct kernel *kernel;
    VEC(int) fds;
};

/* Makes the program run at all the sites of an event of the set, which must be open. */
int bpf_attach(struct bpf_attachments *attachments, const struct counter_set *set,
               uint32_t event_index, int program_fd);
void bpf_attachments_close(struct bpf_attachments *attachments);
