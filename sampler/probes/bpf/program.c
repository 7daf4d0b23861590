#include "sampler/probes/bpf/program.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

void bpf_emit(bpf_code *program, int code, int destination, int source, int offset,
              int32_t immediate)
{
    vec_push(program, (struct bpf_insn){(uint8_t)code, (unsigned)destination & 0xfU,
                                        (unsigned)source & 0xfU, (int16_t)offset, immediate});
}

void bpf_set_number(bpf_code *program, int destination, int32_t value)
{
    bpf_emit(program, BPF_ALU | BPF_MOV, destination, 0, 0, value);
}

void bpf_set_wide(bpf_code *program, int destination, int meaning, uint64_t value)
{
    bpf_emit(program, BPF_DW, destination, meaning, 0, (int32_t)value);
    bpf_emit(program, 0, 0, 0, 0, (int32_t)(value >> 32));
}

void bpf_set_sum(bpf_code *program, int destination, int source, int32_t addend)
{
    bpf_emit(program, BPF_ALU64 | BPF_MOV | BPF_X, destination, source, 0, 0);
    if (addend)
        bpf_emit(program, BPF_ALU64, destination, 0, 0, addend);
}

void bpf_load_word(bpf_code *program, int destination, int base, int offset)
{
    bpf_emit(program, BPF_LDX | BPF_MEM | BPF_DW, destination, base, offset, 0);
}

void bpf_store_word(bpf_code *program, int base, int offset, int source)
{
    bpf_emit(program, BPF_STX | BPF_MEM | BPF_DW, base, source, offset, 0);
}

void bpf_call(bpf_code *program, enum bpf_func_id helper)
{
    bpf_emit(program, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper);
}

void bpf_return(bpf_code *program, int32_t result)
{
    bpf_set_number(program, BPF_REG_0, result);
    bpf_emit(program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

void bpf_jump(bpf_code *program, int test, int left, int right, int32_t immediate, u32_vec *jumps)
{
    vec_push(jumps, (uint32_t)program->count);
    bpf_emit(program, BPF_JMP | test, left, right, 0, immediate);
}

void bpf_land(bpf_code *program, u32_vec *jumps)
{
    vec_foreach (jump, jumps)
        program->items[*jump].off = (int16_t)(program->count - *jump - 1);
    vec_free(jumps);
}

/* `attr` must be zero beyond its fields. */
static int call_kernel(enum bpf_cmd command, union bpf_attr *attr)
{
    const long result = syscall(SYS_bpf, command, attr, sizeof *attr);
    return result < 0 ? -errno : (int)result;
}

int bpf_load(bpf_code *program)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.prog_type = BPF_PROG_TYPE_KPROBE;
    attr.insns = (uintptr_t)program->items;
    attr.insn_cnt = (uint32_t)program->count;
    attr.license = (uintptr_t) "Dual MIT/GPL"; /* the kernel keeps some helpers for such code */
    const int fd = call_kernel(BPF_PROG_LOAD, &attr);
    vec_free(program);
    return fd;
}

int bpf_new_map(enum bpf_map_type type, uint32_t value_size, uint32_t count)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.map_type = type;
    attr.key_size = sizeof(uint32_t);
    attr.value_size = value_size;
    attr.max_entries = count;
    return call_kernel(BPF_MAP_CREATE, &attr);
}

int bpf_set_element(int map_fd, uint32_t key, const void *value)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.map_fd = (uint32_t)map_fd;
    attr.key = (uintptr_t)&key;
    attr.value = (uintptr_t)value;
    return call_kernel(BPF_MAP_UPDATE_ELEM, &attr);
}

/*
 * A program belongs to the tracepoint, so one counter serves all. It must be one that is not
 * inherited: the kernel takes the program off as soon as any heir of its counter ends.
 */
int bpf_attach(struct bpf_attachments *attachments, const struct counter_set *set,
               uint32_t event_index, int program_fd)
{
    struct kernel *kernel = attachments->kernel = set->rings->kernel;
    struct perf_event_attr attr = idle_event_attr();
    attr.type = PERF_TYPE_TRACEPOINT;
    attr.config = set->events->items[event_index].attr.config;
    int fd = -ESRCH;
    vec_foreach (counter, &set->counters)
        if (counter->event_index == event_index && fd == -ESRCH)
            fd = kernel->open_event(kernel, &attr, (struct perf_attr_tail){0}, counter->pid,
                                    (int32_t)counter->cpu, -1);
    if (fd < 0)
        return fd;
    vec_push(&attachments->fds, fd);
    return kernel->ioctl(kernel, fd, PERF_EVENT_IOC_SET_BPF, (uintptr_t)program_fd);
}

void bpf_attachments_close(struct bpf_attachments *attachments)
{
    vec_foreach (fd, &attachments->fds)
        attachments->kernel->close(attachments->kernel, *fd);
    vec_free(&attachments->fds);
}
