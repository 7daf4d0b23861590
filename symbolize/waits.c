#include "symbolize/waits.h"

#include "core/text.h"

void waits_init(struct waits *waits, struct machine *machine, const struct perf_metadata *metadata)
{
    *waits = (struct waits){.machine = machine, .switch_event = NO_ID, .stack_event = NO_ID};
    for (uint32_t i = 0; i < metadata->events.count; i++) {
        const struct perf_event_info *event = &metadata->events.items[i];
        if (event->attr.context_switch && text_equal(event->name, OFF_CPU_EVENT))
            waits->switch_event = i;
        if (text_equal(event->name, OFF_CPU_STACKS_EVENT))
            waits->stack_event = i;
    }
}

void waits_free(struct waits *waits)
{
    vec_free(&waits->current);
    id_map_free(&waits->current_by_tid);
    vec_free(&waits->ended);
}

static struct wait *wait_of(struct waits *waits, int32_t tid)
{
    uint32_t index = id_map_get(&waits->current_by_tid, (uint32_t)tid);
    if (index == NO_ID) {
        index = (uint32_t)waits->current.count;
        vec_push(&waits->current, (struct wait){0});
        id_map_put(&waits->current_by_tid, (uint32_t)tid, index);
    }
    return &waits->current.items[index];
}

static void end_wait(struct waits *waits, struct wait *wait, uint64_t time)
{
    wait->to_ns = time;
    wait->timeline_index = waits->machine->profile->timeline.count;
    if (wait->kind != SWITCH_NONE)
        vec_push(&waits->ended, *wait);
    *wait = (struct wait){.thread_has_ended = wait->thread_has_ended};
}

/* With -a, a thread leaves the CPU once more after its exit, never to come back. */
static void follow_life(struct waits *waits, const struct perf_record *record)
{
    struct perf_task task;
    struct perf_comm comm;
    if ((record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) &&
        perf_task_parse(record->bytes, &task))
        *wait_of(waits, task.tid) =
            (struct wait){.thread_has_ended = record->type == PERF_RECORD_EXIT};
    else if (record->type == PERF_RECORD_COMM && perf_comm_parse(record->bytes, &comm))
        wait_of(waits, comm.tid)->thread_has_ended = false;
}

bool waits_follow(struct waits *waits, const struct perf_timed_record *timed)
{
    if (waits->switch_event == NO_ID)
        return false;
    const struct perf_sample_id *id = &timed->id;
    waits->latest_ns = MAX_OF(waits->latest_ns, id->time);
    follow_life(waits, &timed->record);
    const enum switch_kind kind = perf_switch_kind(timed->record.bytes);
    /* Thread 0 is the idle one. */
    if (kind == SWITCH_NONE || id->tid <= 0)
        return kind != SWITCH_NONE;
    struct wait *wait = wait_of(waits, id->tid);
    if (kind == SWITCH_IN) {
        end_wait(waits, wait, id->time);
    } else if (!wait->thread_has_ended) {
        /* If a wait is still open, its end was lost, and it is dropped. */
        wait->kind = kind;
        wait->from_ns = id->time;
        wait->thread = machine_thread(waits->machine, id->pid, id->tid);
    }
    return true;
}

bool waits_take_event(const struct waits *waits, uint32_t event)
{
    return waits->switch_event != NO_ID &&
           (event == waits->switch_event || event == waits->stack_event);
}

void waits_trim_stack(const struct locations *locations, u32_vec *unwound)
{
    size_t count = 0;
    while (count < unwound->count &&
           locations->all.items[unwound->items[count]].module == locations->machine->kernel)
        count++;
    /* A thread of the kernel's own has no other frames. */
    if (count == unwound->count)
        return;
    unwound->count -= count;
    memmove(unwound->items, unwound->items + count, unwound->count * sizeof *unwound->items);
}

void waits_set_stack(struct waits *waits, int32_t tid, uint32_t stack)
{
    wait_of(waits, tid)->stack = stack;
}

static uint32_t add_event(struct profile *profile, const char *name, enum time_kind time,
                          enum stack_evidence stacks)
{
    vec_push(&profile->events,
             (struct profile_event){.name = string_pool_intern(&profile->strings, name),
                                    .unit = UNIT_NANOSECONDS,
                                    .time = time,
                                    .stacks = stacks});
    return (uint32_t)profile->events.count - 1;
}

static void add_events(struct waits *waits)
{
    struct profile *profile = waits->machine->profile;
    const enum stack_evidence stacks = profile->events.items[0].stacks;
    vec_foreach (event, &profile->events) {
        if (text_equal(event->name, OFF_CPU_STACKS_EVENT))
            event->is_hidden = true;
        if (!text_equal(event->name, OFF_CPU_EVENT))
            continue;
        *event = (struct profile_event){
            .name = event->name, .unit = UNIT_NANOSECONDS, .time = TIME_BLOCKED, .stacks = stacks};
        waits->blocked_event = (uint32_t)(event - profile->events.items);
    }
    waits->preempted_event = add_event(profile, "preempted", TIME_PREEMPTED, stacks);
}

static void add_cost(const struct waits *waits, const struct wait *wait,
                     const struct load_options *options, uint64_t origin_ns)
{
    const uint64_t from_ns = wait->from_ns - MIN_OF(wait->from_ns, origin_ns);
    const uint64_t to_ns = wait->to_ns - MIN_OF(wait->to_ns, origin_ns);
    const uint64_t start_ns = MAX_OF(from_ns, options->from_ns);
    const uint64_t end_ns = MIN_OF(to_ns, options->to_ns);
    if (start_ns >= end_ns)
        return;
    profile_add_sample(
        waits->machine->profile,
        &(struct profile_slice){
            .stack = wait->stack,
            .thread = wait->thread,
            .event = wait->kind == SWITCH_BLOCKED ? waits->blocked_event : waits->preempted_event,
            .weight = end_ns - start_ns,
            .time = origin_ns + end_ns,
        });
}

void waits_add_costs(struct waits *waits, const struct load_options *options, uint64_t origin_ns)
{
    if (waits->switch_event == NO_ID)
        return;
    vec_foreach (wait, &waits->current)
        end_wait(waits, wait, waits->latest_ns);
    add_events(waits);

    struct profile *profile = waits->machine->profile;
    typeof(profile->timeline) samples = profile->timeline;
    profile->timeline = (typeof(samples)){0};
    const struct wait *next = waits->ended.items;
    size_t left = waits->ended.count;
    for (size_t i = 0; i <= samples.count; i++) {
        for (; left && next->timeline_index == i; next++, left--)
            add_cost(waits, next, options, origin_ns);
        if (i < samples.count)
            vec_push(&profile->timeline, samples.items[i]);
    }
    vec_free(&samples);
}

static uint32_t add_marker(struct profile *profile, const char *name)
{
    const struct profile_function function = {.name = name, .module = ""};
    vec_push(&profile->frames,
             (struct profile_frame){.function = profile_intern_function(profile, function)});
    return (uint32_t)profile->frames.count - 1;
}

static void name_missing_stacks(struct profile *profile)
{
    const uint32_t marker =
        stack_table_push(&profile->stacks, EMPTY_STACK, add_marker(profile, NO_STACK_NAME));
    AUTO_FREE uint32_t *replacements = xcalloc(profile->stacks.nodes.count, sizeof *replacements);
    for (uint32_t stack = 0; stack < profile->stacks.nodes.count; stack++)
        replacements[stack] = stack == EMPTY_STACK ? marker : stack;
    profile_replace_stacks(profile, replacements);
}

struct wall_clock {
    const struct waits *waits;
    uint32_t cpu_event;
    uint32_t event;
    uint32_t blocked_frame;
    uint32_t preempted_frame;
};

/* Makes a stack of one of the three parts into one of the whole. False for any other event. */
static bool convert(const struct wall_clock *clock, uint32_t *event, uint32_t *stack)
{
    struct stack_table *stacks = &clock->waits->machine->profile->stacks;
    if (*event == clock->waits->blocked_event)
        *stack = stack_table_push(stacks, *stack, clock->blocked_frame);
    else if (*event == clock->waits->preempted_event)
        *stack = stack_table_push(stacks, *stack, clock->preempted_frame);
    else if (*event != clock->cpu_event)
        return false;
    *event = clock->event;
    return true;
}

void waits_add_wall_clock(const struct waits *waits)
{
    if (waits->switch_event == NO_ID)
        return;
    struct profile *profile = waits->machine->profile;
    name_missing_stacks(profile);
    struct wall_clock clock = {.waits = waits};
    while (profile->events.items[clock.cpu_event].unit != UNIT_NANOSECONDS)
        clock.cpu_event++;
    /* Cycles do not add up with nanoseconds. */
    const struct profile_event on_cpu = profile->events.items[clock.cpu_event];
    if (on_cpu.time != TIME_ON_CPU)
        return;
    clock.event = add_event(profile, "wall-clock", TIME_WALL, on_cpu.stacks);
    vec_last(&profile->events)->is_user_only = on_cpu.is_user_only;
    clock.blocked_frame = add_marker(profile, BLOCKED_NAME);
    clock.preempted_frame = add_marker(profile, PREEMPTED_NAME);

    for (size_t i = 0, count = profile->costs.count; i < count; i++) {
        struct profile_cost cost = profile->costs.items[i];
        if (convert(&clock, &cost.event, &cost.stack))
            profile_add_cost(profile, &cost);
    }
    typeof(profile->timeline) parts = profile->timeline;
    profile->timeline = (typeof(parts)){0};
    vec_foreach (slice, &parts) {
        vec_push(&profile->timeline, *slice);
        if (convert(&clock, &slice->event, &slice->stack))
            vec_push(&profile->timeline, *slice);
    }
    vec_free(&parts);
}
