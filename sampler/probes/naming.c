#include "sampler/probes/naming.h"

#include "sampler/runtimes/recorder.h"

enum {
    MAX_PROCESSES = 64 /* each holds its runtime's debug information open */
};

struct named_process {
    int32_t pid;
    uint64_t bias; /* of its runtime, which tells one program under that ID from the next */
    uint64_t first_time;
    uint64_t last_time;
    const struct object_namer *namer;
    void *state; /* the namer's */
    uint64_t collections;
    uint64_t collected_time; /* none has ended since, as of the last look */
    struct id_map seen;
    VEC(struct probe_argument) unnamed;
};

static bool is_named(enum argument_kind kind)
{
    return kind == ARGUMENT_TYPE || kind == ARGUMENT_METHOD;
}

bool sites_need_naming(const struct probe_definitions *definitions)
{
    vec_foreach (site, &definitions->sites)
        for (size_t i = 0; i < site->value_count; i++)
            if (is_named(site->values[i].kind))
                return true;
    return false;
}

static void process_destroy(struct named_process *process)
{
    process->namer->close(process->state);
    id_map_free(&process->seen);
    vec_free(&process->unnamed);
    free(process);
}

static void forget_idlest(struct hit_naming *naming)
{
    struct named_process **idlest = naming->processes.items;
    vec_foreach (process, &naming->processes)
        idlest = (*process)->last_time < (*idlest)->last_time ? process : idlest;
    process_destroy(*idlest);
    *idlest = naming->processes.items[--naming->processes.count];
}

static void look_for_collections(struct named_process *process)
{
    const uint64_t before = process->collections;
    if (!process->namer->count_collections(process->state, &process->collections) ||
        process->collections != before)
        process->collected_time = monotonic_ns();
}

/* NULL if the site is in no runtime that names anything. */
static struct named_process *process_of(struct hit_naming *naming, const struct perf_sample *sample,
                                        const struct probe_site *site)
{
    const uint64_t bias = sample->runtime_address - site->link_address;
    vec_foreach (process, &naming->processes)
        if ((*process)->pid == sample->id.pid && (*process)->bias == bias)
            return *process;
    const struct runtime_recorder *recorder = recorder_of_binary(known_recorders, site->path);
    if (!recorder || !recorder->namer)
        return NULL;
    struct named_process *process = xmalloc(sizeof *process);
    *process = (struct named_process){
        .pid = sample->id.pid, .bias = bias, .first_time = UINT64_MAX, .namer = recorder->namer};
    process->state = process->namer->open(process->pid, naming->notices);
    look_for_collections(process);
    vec_push(&naming->processes, process);
    return process;
}

static void want(struct named_process *process, struct probe_argument value, uint64_t time)
{
    const uint64_t key = hash_combine(value.kind, value.bits);
    process->first_time = MIN_OF(process->first_time, time);
    process->last_time = time;
    if (id_map_get(&process->seen, key) != NO_ID)
        return;
    id_map_put(&process->seen, key, 0);
    vec_push(&process->unnamed, value);
}

static bool is_read_late(const struct probe_plan *plan, uint32_t site, size_t value)
{
    const struct value_place *place = &plan->places.items[site].values[value];
    return plan->breakpoint_slots && place->indirections && !place->operand.is_link_address;
}

/* `record` is within `records`. */
static void take_hit(struct hit_naming *naming, struct bytes record, byte_buffer *records)
{
    const struct probe_definitions *definitions = naming->drain->definitions;
    const struct perf_event_attr *attr = probe_drain_attr(naming->drain, record);
    struct perf_sample sample;
    struct hit_payload payload;
    if (!attr || attr->pinned || !perf_sample_parse(attr, record, &sample) ||
        !hit_payload_parse(sample.raw, &payload) || payload.site >= definitions->sites.count)
        return;
    const struct probe_site *site = &definitions->sites.items[payload.site];
    struct named_process *process = NULL;
    size_t count = site->value_count;
    /* Sites with texts have nothing to name. */
    for (size_t i = 0; i < count && site->values[i].kind != ARGUMENT_TEXT; i++) {
        const struct probe_argument value = hit_payload_take(&payload, &site->values[i], NULL);
        count = site_values_in_use(site, i, value.bits, count);
        if (!is_named(value.kind) || (!process && !(process = process_of(naming, &sample, site))))
            continue;
        if (is_read_late(naming->plan, payload.site, i) &&
            sample.id.time <= process->collected_time)
            hit_payload_mark_unknown(records->items + (sample.raw.data - records->items),
                                     (uint16_t)(1U << i));
        else
            want(process, value, sample.id.time);
    }
}

static void name_value(const struct named_process *process, struct probe_argument value,
                       byte_buffer *batch)
{
    const struct object_namer *namer = process->namer;
    AUTO_BUFFER byte_buffer name = {0};
    AUTO_BUFFER byte_buffer element = {0};
    const bool is_type = value.kind == ARGUMENT_TYPE;
    if (is_type ? !namer->name_type(process->state, value.bits, &name, &element)
                : !namer->name_method(process->state, value.bits, &name))
        return;
    live_note_encode(&(struct live_note){is_type ? TYPE_TOPIC : METHOD_TOPIC, value.bits,
                                         process->first_time, buffer_bytes(&name)},
                     batch);
    if (element.count)
        live_note_encode(&(struct live_note){ELEMENT_TOPIC, value.bits, process->first_time,
                                             buffer_bytes(&element)},
                         batch);
}

static void name_new_values(const struct hit_naming *naming, struct named_process *process,
                            byte_buffer *records)
{
    process->namer->refresh(process->state);
    AUTO_BUFFER byte_buffer batch = {0};
    vec_foreach (value, &process->unnamed)
        name_value(process, *value, &batch);
    process->unnamed.count = 0;
    const struct counter *counter = naming->hit_counters->counters.items;
    live_notes_append(&naming->hit_counters->events->items[counter->event_index].attr, counter->id,
                      process->pid, buffer_bytes(&batch), records);
}

void hit_naming_run(struct hit_naming *naming, byte_buffer *records, size_t start)
{
    vec_foreach (process, &naming->processes)
        if (naming->plan->breakpoint_slots)
            look_for_collections(*process);
    struct cursor cursor = cursor_at(buffer_bytes(records), start);
    for (struct bytes record; (record = perf_record_next(&cursor)).size;)
        take_hit(naming, record, records);
    vec_foreach (process, &naming->processes)
        if ((*process)->unnamed.count)
            name_new_values(naming, *process, records);
    while (naming->processes.count > MAX_PROCESSES)
        forget_idlest(naming);
}

void hit_naming_free(struct hit_naming *naming)
{
    vec_foreach (process, &naming->processes)
        process_destroy(*process);
    vec_free(&naming->processes);
}
