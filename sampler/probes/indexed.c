#include "sampler/probes/indexed.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_TEXT = 256,
    VALUE_AT = -MAX_TEXT, /* from the program's frame pointer */
    HEADER_AT = VALUE_AT - (int)sizeof(struct sent_value_header),
    REGISTERS = BPF_REG_6, /* these two survive calls */
    ADDRESS = BPF_REG_7,
    FRAME = BPF_REG_10,
};

typedef VEC(struct bpf_insn) bpf_program;

static void emit(bpf_program *program, int code, int destination, int source, int offset,
                 int32_t immediate)
{
    vec_push(program, (struct bpf_insn){(uint8_t)code, (unsigned)destination & 0xfU,
                                        (unsigned)source & 0xfU, (int16_t)offset, immediate});
}

static void set_number(bpf_program *program, int destination, int32_t value)
{
    emit(program, BPF_ALU | BPF_MOV, destination, 0, 0, value);
}

static void set_wide(bpf_program *program, int destination, int meaning, uint64_t value)
{
    emit(program, BPF_DW, destination, meaning, 0, (int32_t)value);
    emit(program, 0, 0, 0, 0, (int32_t)(value >> 32));
}

static void set_sum(bpf_program *program, int destination, int source, int32_t addend)
{
    emit(program, BPF_ALU64 | BPF_MOV | BPF_X, destination, source, 0, 0);
    if (addend)
        emit(program, BPF_ALU64, destination, 0, 0, addend);
}

static void load_word(bpf_program *program, int destination, int base, int offset)
{
    emit(program, BPF_LDX | BPF_MEM | BPF_DW, destination, base, offset, 0);
}

static void emit_address(bpf_program *program, const struct operand *operand)
{
    load_word(program, ADDRESS, REGISTERS, 8 * operand->index);
    if (operand->index_width != INDEX_64) {
        emit(program, BPF_ALU64 | BPF_LSH, ADDRESS, 0, 0, 32);
        emit(program, BPF_ALU64 | (operand->index_width == INDEX_SIGNED_32 ? BPF_ARSH : BPF_RSH),
             ADDRESS, 0, 0, 32);
    }
    emit(program, BPF_ALU64 | BPF_LSH, ADDRESS, 0, 0, operand->shift);
    if (operand->base != NO_REGISTER) {
        load_word(program, BPF_REG_1, REGISTERS, 8 * operand->base);
        emit(program, BPF_ALU64 | BPF_X, ADDRESS, BPF_REG_1, 0, 0);
    }
    set_wide(program, BPF_REG_1, 0, (uint64_t)operand->displacement);
    emit(program, BPF_ALU64 | BPF_X, ADDRESS, BPF_REG_1, 0, 0);
}

/* Reads from ADDRESS into the value, and notes the jump that is taken if that fails. */
static void emit_read(bpf_program *program, int32_t helper, int32_t size, u32_vec *failures)
{
    set_sum(program, BPF_REG_1, FRAME, VALUE_AT);
    set_number(program, BPF_REG_2, size);
    set_sum(program, BPF_REG_3, ADDRESS, 0);
    emit(program, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
    vec_push(failures, (uint32_t)program->count);
    emit(program, BPF_JMP | BPF_JSLT, BPF_REG_0, 0, 0, 0);
}

static void emit_value(bpf_program *program, struct sent_value_header header,
                       const struct operand *operand, bool is_text, int map_fd)
{
    const int size = is_text ? MAX_TEXT : (int)sizeof(uint64_t);
    emit(program, BPF_ST | BPF_MEM, FRAME, 0, HEADER_AT, (int32_t)header.site);
    emit(program, BPF_ST | BPF_MEM, FRAME, 0, HEADER_AT + 4, (int32_t)header.index);
    for (int offset = 0; offset < size; offset += 8)
        emit(program, BPF_ST | BPF_MEM | BPF_DW, FRAME, 0, VALUE_AT + offset, 0);
    u32_vec failures = {0};
    emit_address(program, operand);
    emit_read(program, BPF_FUNC_probe_read_user, operand->size, &failures);
    if (is_text) {
        load_word(program, ADDRESS, FRAME, VALUE_AT);
        emit_read(program, BPF_FUNC_probe_read_user_str, size, &failures);
    }
    set_sum(program, BPF_REG_1, REGISTERS, 0);
    set_wide(program, BPF_REG_2, BPF_PSEUDO_MAP_FD, (uint64_t)map_fd);
    set_number(program, BPF_REG_3, (int32_t)BPF_F_CURRENT_CPU);
    set_sum(program, BPF_REG_4, FRAME, HEADER_AT);
    set_number(program, BPF_REG_5, (int32_t)sizeof header + size);
    emit(program, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_perf_event_output);
    vec_foreach (jump, &failures)
        program->items[*jump].off = (int16_t)(program->count - *jump - 1);
    vec_free(&failures);
}

/* The descriptor or other result, or a negative errno. `attr` must be zero beyond its fields. */
static int call_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
    const long result = syscall(SYS_bpf, command, attr, sizeof *attr);
    return result < 0 ? -errno : (int)result;
}

static int load_program(const struct probe_plan *plan, uint32_t site, int map_fd)
{
    const struct probe_site *defined = &plan->definitions.sites.items[site];
    bpf_program program = {0};
    set_sum(&program, REGISTERS, BPF_REG_1, 0);
    for (uint32_t i = 0; i < defined->value_count; i++)
        if (defined->values[i].source == VALUE_SENT_AHEAD)
            emit_value(&program, (struct sent_value_header){site, i},
                       &plan->places.items[site].values[i].operand,
                       defined->values[i].kind == ARGUMENT_TEXT, map_fd);
    set_number(&program, BPF_REG_0, 1); /* lets the hit go on to its events */
    emit(&program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);

    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.prog_type = BPF_PROG_TYPE_KPROBE;
    attr.insns = (uintptr_t)program.items;
    attr.insn_cnt = (uint32_t)program.count;
    attr.license = (uintptr_t) "Dual MIT/GPL"; /* the kernel keeps these helpers for such code */
    const int fd = call_bpf(BPF_PROG_LOAD, &attr);
    vec_free(&program);
    return fd;
}

static bool keep(struct indexed_reader *reader, int fd, struct error *error)
{
    if (fd < 0)
        return error_set_errno(error, -fd, "the kernel refuses BPF");
    vec_push(&reader->fds, fd);
    return true;
}

/* The map is the reader's first descriptor. */
static bool open_output(struct indexed_reader *reader, const struct probe_events *events,
                        struct error *error)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.map_type = BPF_MAP_TYPE_PERF_EVENT_ARRAY;
    attr.key_size = attr.value_size = sizeof(uint32_t);
    attr.max_entries = *vec_last(&events->support->pmus->online_cpus) + 1;
    if (!keep(reader, call_bpf(BPF_MAP_CREATE, &attr), error))
        return false;

    /* It has to be a CPU's event, but only these programs write to it, for their own hits. */
    struct event event = probe_event_create(events->support, "indexed-values", PERF_TYPE_SOFTWARE,
                                            PERF_COUNT_SW_BPF_OUTPUT);
    event.attr.inherit = event.attr.disabled = false;
    vec_push(&reader->output, event);
    reader->counters = (struct counter_set){
        .support = events->support, .events = &reader->output, .rings = events->hit_counters.rings};
    if (!counter_set_open_thread(&reader->counters, TID_ALL, TID_ALL, error))
        return false;
    vec_foreach (counter, &reader->counters.counters) {
        memset(&attr, 0, sizeof attr);
        attr.map_fd = (uint32_t)reader->fds.items[0];
        attr.key = (uintptr_t)&counter->cpu;
        attr.value = (uintptr_t)&counter->fd;
        const int result = call_bpf(BPF_MAP_UPDATE_ELEM, &attr);
        if (result < 0)
            return keep(reader, result, error);
    }
    return true;
}

/* A program belongs to the tracepoint, so attaching it through one counter serves all. */
static bool attach(struct indexed_reader *reader, const struct probe_plan *plan,
                   const struct probe_events *events, uint32_t site, struct error *error)
{
    if ((!reader->fds.count && !open_output(reader, events, error)) ||
        !keep(reader, load_program(plan, site, reader->fds.items[0]), error))
        return false;
    struct kernel *kernel = events->tracefs->kernel;
    vec_foreach (counter, &events->hit_counters.counters) {
        if (counter->event_index != events->event_of_site.items[site])
            continue;
        const int result = kernel->ioctl(kernel, counter->fd, PERF_EVENT_IOC_SET_BPF,
                                         (uintptr_t)*vec_last(&reader->fds));
        return result == 0 || keep(reader, result, error);
    }
    return true;
}

static bool needs_program(const struct probe_site *site)
{
    for (size_t i = 0; i < site->value_count; i++)
        if (site->values[i].source == VALUE_SENT_AHEAD)
            return true;
    return false;
}

bool indexed_reader_open(struct indexed_reader *reader, const struct probe_plan *plan,
                         const struct probe_events *events, struct error *error)
{
    for (uint32_t site = 0; site < plan->places.count; site++) {
        if (needs_program(&plan->definitions.sites.items[site]) &&
            !attach(reader, plan, events, site, error)) {
            indexed_reader_close(reader);
            return false;
        }
    }
    return true;
}

void indexed_reader_close(struct indexed_reader *reader)
{
    vec_foreach (fd, &reader->fds)
        close(*fd);
    vec_free(&reader->fds);
    counter_set_close(&reader->counters);
    event_list_free(&reader->output);
}
