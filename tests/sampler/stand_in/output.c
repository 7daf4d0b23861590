/* The records that the stand-in's CPUs write to their buffers. */
#include "formats/perf/sideband.h"
#include "tests/sampler/stand_in/parts.h"
#include "tests/support/shell.h"

enum {
    TICK_NS = 1000
};

bool stand_in_sees(const struct stand_in_event *event, int32_t cpu, int32_t tid)
{
    /* Any other thread counts as a descendant of the only program that is recorded. */
    const bool is_attached = event->tid == STAND_IN_PID || event->tid == STAND_IN_PID + 1;
    const bool is_inherited = event->attr.inherit && event->tid > 0 && !is_attached;
    return event->is_enabled && event->leader->is_enabled && event->output && event->cpu == cpu &&
           (event->tid == -1 || event->tid == tid || is_inherited);
}

struct perf_sample_id stand_in_id_now(struct stand_in *machine, const struct stand_in_event *event,
                                      int32_t tid)
{
    machine->time += TICK_NS;
    const int32_t pid = tid == STAND_IN_PID + 1 ? STAND_IN_PID : tid;
    return (struct perf_sample_id){pid, tid, event->cpu, machine->time, event->id};
}

void copy_circular(uint8_t *area, size_t size, uint64_t position, struct bytes bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        const size_t at = (position + done) % size;
        const size_t part = MIN_OF(bytes.size - done, size - at);
        memcpy(area + at, bytes.data + done, part);
        done += part;
    }
}

/* A loss is reported ahead of the next record that fits. */
static void deliver(struct stand_in_event *event, const struct perf_sample_id *id,
                    const byte_buffer *record)
{
    struct stand_in_buffer *buffer = &event->output->buffer;
    struct perf_event_mmap_page *control = buffer->control;
    AUTO_BUFFER byte_buffer out = {0};
    if (buffer->unreported_loss)
        perf_lost_append(&event->attr, id, buffer->unreported_loss, &out);
    buffer_append(&out, record->items, record->count);
    if (control->data_head - control->data_tail + out.count >= buffer->data_size) {
        buffer->unreported_loss++;
        event->lost++;
        return;
    }
    buffer->unreported_loss = 0;
    copy_circular((uint8_t *)control + control->data_offset, buffer->data_size, control->data_head,
                  buffer_bytes(&out));
    control->data_head += out.count;
}

void stand_in_deliver(struct stand_in_event *event, struct perf_sample_id id, uint32_t type,
                      uint16_t misc, const void *body, size_t size)
{
    AUTO_BUFFER byte_buffer record = {0};
    perf_record_begin(&record, type, misc);
    buffer_append(&record, body, size);
    perf_sample_id_append(&event->attr, &id, &record);
    perf_record_end(&record, 0);
    deliver(event, &id, &record);
}

/* Entry n leads from 16(n + 1) bytes after the address to 16n bytes after it. */
static void append_branches(uint64_t runtime_address, byte_buffer *out)
{
    buffer_append_u64(out, STAND_IN_BRANCH_DEPTH);
    for (uint64_t n = 0; n < STAND_IN_BRANCH_DEPTH; n++) {
        const struct perf_branch_entry entry = {
            .from = runtime_address + 16 * (n + 1), .to = runtime_address + 16 * n, .predicted = 1};
        buffer_append(out, &entry, sizeof entry);
    }
}

/* Each valid word of the dump is the sample's address. */
static void append_user_state(const struct stand_in_event *event, uint64_t runtime_address,
                              byte_buffer *out)
{
    const struct perf_event_attr *attr = &event->attr;
    buffer_append_u64(out, PERF_SAMPLE_REGS_ABI_64);
    for (int i = 0; i < __builtin_popcountll(attr->sample_regs_user); i++)
        buffer_append_u64(out, runtime_address);
    const size_t valid = MIN_OF(attr->sample_stack_user, event->stack_depth ?: 64);
    buffer_append_u64(out, attr->sample_stack_user);
    for (size_t at = 0; at < valid; at += 8)
        buffer_append_u64(out, runtime_address);
    buffer_append_zeros(out, attr->sample_stack_user - valid);
    buffer_append_u64(out, valid);
}

static void deliver_sample(struct stand_in_event *event, struct perf_sample_id id,
                           uint64_t runtime_address, uint32_t site)
{
    const uint64_t type = event->attr.sample_type;
    const bool in_kernel = runtime_address >> 63;
    AUTO_BUFFER byte_buffer out = {0};
    perf_record_begin(&out, PERF_RECORD_SAMPLE,
                      in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
    const struct {
        uint64_t field, value;
    } words[] = {
        {PERF_SAMPLE_IDENTIFIER, id.event_id},
        {PERF_SAMPLE_IP, runtime_address},
        {PERF_SAMPLE_TID, id_pair((uint32_t)id.tid, (uint32_t)id.pid)},
        {PERF_SAMPLE_TIME, id.time},
        {PERF_SAMPLE_CPU, (uint64_t)id.cpu},
        {PERF_SAMPLE_PERIOD, 1000},
        {PERF_SAMPLE_CALLCHAIN, 2},
        {PERF_SAMPLE_CALLCHAIN, (uint64_t)(in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER)},
        {PERF_SAMPLE_CALLCHAIN, runtime_address},
    };
    for (size_t i = 0; i < ARRAY_COUNT(words); i++)
        if (type & words[i].field)
            buffer_append_u64(&out, words[i].value);
    /* Its size, the fields of any uprobe, and those of tracer's: the site and the stack pointer. */
    const uint32_t raw[] = {28, STAND_IN_UPROBE_ID, 0, 0, 0, site, 0x7000, 0};
    if (type & PERF_SAMPLE_RAW)
        buffer_append(&out, raw, sizeof raw);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        append_branches(runtime_address, &out);
    if (type & PERF_SAMPLE_STACK_USER)
        append_user_state(event, runtime_address, &out);
    perf_record_end(&out, 0);
    deliver(event, &id, &out);
}

static bool counts_work(const struct perf_event_attr *attr)
{
    return attr->type != TYPE_TRACE && attr->type != PERF_TYPE_TRACEPOINT &&
           !(attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY);
}

void stand_in_sample(struct stand_in *machine, int32_t cpu, int32_t tid, uint64_t runtime_address)
{
    vec_foreach (event, &machine->events) {
        const struct perf_event_attr *attr = &(*event)->attr;
        const bool is_excluded = runtime_address >> 63 ? attr->exclude_kernel : attr->exclude_user;
        if (stand_in_sees(*event, cpu, tid) && counts_work(attr) && !is_excluded)
            deliver_sample(*event, stand_in_id_now(machine, *event, tid), runtime_address, 0);
    }
}

void stand_in_hit_uprobe(struct stand_in *machine, int32_t cpu, int32_t tid, uint32_t site)
{
    vec_foreach (event, &machine->events)
        if (stand_in_sees(*event, cpu, tid) && (*event)->attr.type == PERF_TYPE_TRACEPOINT)
            deliver_sample(*event, stand_in_id_now(machine, *event, tid), 0, site);
}

void stand_in_throttle(struct stand_in *machine, int32_t cpu, int32_t tid)
{
    vec_foreach (event, &machine->events) {
        if (!stand_in_sees(*event, cpu, tid) || !counts_work(&(*event)->attr))
            continue;
        const uint64_t body[] = {machine->time, (*event)->id, (*event)->id};
        for (uint32_t type = PERF_RECORD_THROTTLE; type <= PERF_RECORD_UNTHROTTLE; type++)
            stand_in_deliver(*event, stand_in_id_now(machine, *event, tid), type, 0, body,
                             sizeof body);
    }
}

void stand_in_switch(struct stand_in *machine, int32_t cpu, int32_t tid, bool is_out)
{
    const uint64_t idle_task = 0;
    vec_foreach (event, &machine->events) {
        const bool is_cpu_wide = (*event)->tid == -1;
        if (stand_in_sees(*event, cpu, tid) && (*event)->attr.context_switch)
            stand_in_deliver(*event, stand_in_id_now(machine, *event, tid),
                             is_cpu_wide ? PERF_RECORD_SWITCH_CPU_WIDE : PERF_RECORD_SWITCH,
                             is_out ? PERF_RECORD_MISC_SWITCH_OUT : 0, &idle_task,
                             is_cpu_wide ? sizeof idle_task : 0);
    }
}

void stand_in_track(struct stand_in *machine, struct perf_sample_id id, struct bytes record)
{
    const struct perf_event_header header = perf_record_header(record);
    vec_foreach (event, &machine->events) {
        id.event_id = (*event)->id;
        if (stand_in_sees(*event, id.cpu, id.tid) && (*event)->attr.mmap2)
            stand_in_deliver(*event, id, header.type, header.misc, record.data + sizeof header,
                             record.size - sizeof header);
    }
}
