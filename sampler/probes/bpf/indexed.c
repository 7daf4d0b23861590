#include "sampler/probes/bpf/indexed.h"

#include <unistd.h>

enum {
    MAX_TEXT = 256,
    VALUE_AT = -MAX_TEXT, /* from the program's frame pointer */
    HEADER_AT = VALUE_AT - (int)sizeof(struct sent_value_header),
    ADDRESS = BPF_REG_7,
};

static void emit_address(bpf_code *program, const struct operand *operand)
{
    bpf_load_word(program, ADDRESS, THREAD_REGISTERS, 8 * operand->index);
    if (operand->index_width != INDEX_64) {
        bpf_emit(program, BPF_ALU64 | BPF_LSH, ADDRESS, 0, 0, 32);
        bpf_emit(program,
                 BPF_ALU64 | (operand->index_width == INDEX_SIGNED_32 ? BPF_ARSH : BPF_RSH),
                 ADDRESS, 0, 0, 32);
    }
    bpf_emit(program, BPF_ALU64 | BPF_LSH, ADDRESS, 0, 0, operand->shift);
    if (operand->base != NO_REGISTER) {
        bpf_load_word(program, BPF_REG_1, THREAD_REGISTERS, 8 * operand->base);
        bpf_emit(program, BPF_ALU64 | BPF_X, ADDRESS, BPF_REG_1, 0, 0);
    }
    bpf_set_wide(program, BPF_REG_1, 0, (uint64_t)operand->displacement);
    bpf_emit(program, BPF_ALU64 | BPF_X, ADDRESS, BPF_REG_1, 0, 0);
}

/* Reads from ADDRESS into the value, and notes the jump that is taken if that fails. */
static void emit_read(bpf_code *program, enum bpf_func_id helper, int32_t size, u32_vec *failures)
{
    bpf_set_sum(program, BPF_REG_1, OWN_FRAME, VALUE_AT);
    bpf_set_number(program, BPF_REG_2, size);
    bpf_set_sum(program, BPF_REG_3, ADDRESS, 0);
    bpf_call(program, helper);
    bpf_jump(program, BPF_JSLT, BPF_REG_0, 0, 0, failures);
}

static void emit_value(bpf_code *program, struct sent_value_header header,
                       const struct operand *operand, bool is_text, int map_fd)
{
    const int size = is_text ? MAX_TEXT : (int)sizeof(uint64_t);
    bpf_emit(program, BPF_ST | BPF_MEM, OWN_FRAME, 0, HEADER_AT, (int32_t)header.site);
    bpf_emit(program, BPF_ST | BPF_MEM, OWN_FRAME, 0, HEADER_AT + 4, (int32_t)header.index);
    for (int offset = 0; offset < size; offset += 8)
        bpf_emit(program, BPF_ST | BPF_MEM | BPF_DW, OWN_FRAME, 0, VALUE_AT + offset, 0);
    u32_vec failures = {0};
    emit_address(program, operand);
    emit_read(program, BPF_FUNC_probe_read_user, operand->size, &failures);
    if (is_text) {
        bpf_load_word(program, ADDRESS, OWN_FRAME, VALUE_AT);
        emit_read(program, BPF_FUNC_probe_read_user_str, size, &failures);
    }
    bpf_set_sum(program, BPF_REG_1, THREAD_REGISTERS, 0);
    bpf_set_wide(program, BPF_REG_2, BPF_PSEUDO_MAP_FD, (uint64_t)map_fd);
    bpf_set_number(program, BPF_REG_3, (int32_t)BPF_F_CURRENT_CPU);
    bpf_set_sum(program, BPF_REG_4, OWN_FRAME, HEADER_AT);
    bpf_set_number(program, BPF_REG_5, (int32_t)sizeof header + size);
    bpf_call(program, BPF_FUNC_perf_event_output);
    bpf_land(program, &failures);
}

static int load_program(const struct probe_plan *plan, uint32_t site, int map_fd)
{
    const struct probe_site *defined = &plan->definitions.sites.items[site];
    bpf_code program = {0};
    bpf_set_sum(&program, THREAD_REGISTERS, BPF_REG_1, 0);
    for (uint32_t i = 0; i < defined->value_count; i++)
        if (defined->values[i].source == VALUE_SENT_AHEAD)
            emit_value(&program, (struct sent_value_header){site, i},
                       &plan->places.items[site].values[i].operand,
                       defined->values[i].kind == ARGUMENT_TEXT, map_fd);
    bpf_return(&program, 1);
    return bpf_load(&program);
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
    const uint32_t cpus = *vec_last(&events->support->pmus->online_cpus) + 1;
    if (!keep(reader, bpf_new_map(BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(int), cpus), error))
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
        const int result = bpf_set_element(reader->fds.items[0], counter->cpu, &counter->fd);
        if (result < 0)
            return keep(reader, result, error);
    }
    return true;
}

static bool attach(struct indexed_reader *reader, const struct probe_plan *plan,
                   const struct probe_events *events, uint32_t site, struct error *error)
{
    if ((!reader->fds.count && !open_output(reader, events, error)) ||
        !keep(reader, load_program(plan, site, reader->fds.items[0]), error))
        return false;
    const int result = bpf_attach(&reader->attachments, &events->hit_counters,
                                  events->event_of_site.items[site], *vec_last(&reader->fds));
    return result == 0 || keep(reader, result, error);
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
    bpf_attachments_close(&reader->attachments);
    vec_foreach (fd, &reader->fds)
        close(*fd);
    vec_free(&reader->fds);
    counter_set_close(&reader->counters);
    event_list_free(&reader->output);
}
