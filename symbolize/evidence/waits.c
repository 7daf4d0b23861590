/*
 * The time that threads spent off the CPU, from a recording made with --off-cpu. A wait lasts from
 * a thread's switch out to its next switch in, and has the stack that was sampled for it.
 */
#include "core/base/text.h"
#include "formats/perf/sideband.h"
#include "formats/perf/switches.h"
#include "symbolize/evidence/sampled_stacks.h"
#include "symbolize/evidence/source.h"

#define BLOCKED_NAME "[blocked]"
#define PREEMPTED_NAME "[preempted]"
#define NO_STACK_NAME "[no stack]"

struct wait {
    enum switch_kind kind; /* SWITCH_NONE while the thread runs */
    uint32_t thread;
    struct stack_ticket stack;
    uint32_t stack_event; /* of the file */
    bool thread_has_ended;
    uint64_t from_ns;
    uint64_t to_ns;
};

struct waits {
    struct evidence *evidence;
    uint32_t switch_event; /* of the file */
    uint32_t stack_event;
    VEC(struct wait) current; /* one for each thread */
    struct id_map current_by_tid;
    VEC(struct wait) ended;
    uint64_t latest_ns;
    u32_vec unwound;
    struct sighted_stack sighted;
};

static void *open_waits(struct evidence *evidence)
{
    const struct perf_metadata *metadata = &evidence->file->metadata;
    struct waits waits = {.evidence = evidence, .switch_event = NO_ID, .stack_event = NO_ID};
    for (uint32_t i = 0; i < metadata->events.count; i++) {
        const struct perf_event_info *event = &metadata->events.items[i];
        if (event->attr.context_switch && text_equal(event->name, OFF_CPU_EVENT))
            waits.switch_event = i;
        if (text_equal(event->name, OFF_CPU_STACKS_EVENT))
            waits.stack_event = i;
    }
    return waits.switch_event == NO_ID ? NULL : xcopy(&waits, sizeof waits);
}

static void close_waits(void *state)
{
    struct waits *waits = state;
    vec_free(&waits->current);
    id_map_free(&waits->current_by_tid);
    vec_free(&waits->ended);
    vec_free(&waits->unwound);
    vec_free(&waits->sighted.frames);
    free(waits);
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

static bool take_record(void *state, const struct perf_timed_record *timed)
{
    struct waits *waits = state;
    const struct perf_sample_id *id = &timed->id;
    waits->latest_ns = MAX_OF(waits->latest_ns, id->time);
    follow_life(waits, &timed->record);
    const enum switch_kind kind = perf_switch_kind(timed->record.bytes);
    if (kind != SWITCH_NONE)
        evidence_note_time(waits->evidence, id->time);
    /* Thread 0 is the idle one. */
    if (kind == SWITCH_NONE || id->tid <= 0)
        return true;
    struct wait *wait = wait_of(waits, id->tid);
    if (kind == SWITCH_IN) {
        end_wait(waits, wait, id->time);
    } else if (!wait->thread_has_ended) {
        /* If a wait is still open, its end was lost, and it is dropped. */
        wait->kind = kind;
        wait->from_ns = id->time;
        wait->thread = machine_thread(&waits->evidence->machine, id->pid, id->tid);
    }
    return true;
}

/* Their samples only lend their stacks to waits. */
static bool owns_event(const void *state, uint32_t file_event)
{
    const struct waits *waits = state;
    return file_event == waits->switch_event || file_event == waits->stack_event;
}

/* Every wait ends in the scheduler's frames, so those say nothing. */
static void drop_kernel_frames(const struct locations *locations, u32_vec *unwound)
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

static bool take_sample(void *state, const struct taken_sample *taken)
{
    struct waits *waits = state;
    const struct perf_sample_id *id = &taken->unwinding.sample->id;
    unwind_and_sight(&taken->unwinding, &waits->unwound, &waits->sighted);
    drop_kernel_frames(taken->unwinding.locations, &waits->unwound);
    struct wait *wait = wait_of(waits, id->tid);
    wait->stack = evidence_offer_stack(waits->evidence,
                                       machine_thread(&waits->evidence->machine, id->pid, id->tid),
                                       &waits->unwound, &waits->sighted);
    wait->stack_event = taken->file_event;
    return true;
}

static void end_open_waits(void *state)
{
    struct waits *waits = state;
    vec_foreach (wait, &waits->current)
        end_wait(waits, wait, waits->latest_ns);
}

/* The part of a wait that the query asks about, with no weight if there is none. */
static struct profile_slice clip(const struct wait *wait, const struct draft *draft)
{
    const struct evidence *evidence = draft->evidence;
    const struct time_range range = draft->query->time;
    const uint64_t start_ns = MAX_OF(evidence_elapsed(evidence, wait->from_ns), range.from_ns);
    const uint64_t end_ns = MIN_OF(evidence_elapsed(evidence, wait->to_ns), time_range_end(range));
    return (struct profile_slice){.thread = wait->thread,
                                  .weight = end_ns - MIN_OF(start_ns, end_ns),
                                  .time = evidence->origin_ns + end_ns};
}

static void want_waits(void *state, struct draft *draft)
{
    vec_foreach (wait, &((const struct waits *)state)->ended)
        if (clip(wait, draft).weight)
            draft_want_stack(draft, evidence_final_stack(draft->evidence, wait->stack));
}

static uint32_t add_event(struct profile *profile, const char *name, enum time_kind time,
                          enum stack_evidence stacks)
{
    vec_push(&profile->events,
             (struct profile_event){.name = string_pool_intern(profile->strings, name),
                                    .unit = UNIT_NANOSECONDS,
                                    .time = time,
                                    .stacks = stacks});
    return (uint32_t)profile->events.count - 1;
}

static void add_events(struct profile *profile)
{
    const enum stack_evidence stacks = profile->events.items[0].stacks;
    vec_foreach (event, &profile->events) {
        if (text_equal(event->name, OFF_CPU_STACKS_EVENT))
            event->is_hidden = true;
        if (text_equal(event->name, OFF_CPU_EVENT))
            *event = (struct profile_event){.name = event->name,
                                            .unit = UNIT_NANOSECONDS,
                                            .time = TIME_BLOCKED,
                                            .stacks = stacks};
    }
    add_event(profile, "preempted", TIME_PREEMPTED, stacks);
}

/* Each wait goes between the samples that it ended between. */
static void add_waits(void *state, struct draft *draft)
{
    const struct waits *waits = state;
    struct profile *profile = draft->profile;
    add_events(profile);
    const uint32_t preempted_event = (uint32_t)profile->events.count - 1;
    typeof(profile->timeline) samples = profile->timeline;
    vec_forget(&profile->timeline);
    size_t next = 0;
    vec_foreach (wait, &waits->ended) {
        for (; next < samples.count && samples.items[next].time < wait->to_ns; next++)
            vec_push(&profile->timeline, samples.items[next]);
        struct profile_slice slice = clip(wait, draft);
        if (slice.weight == 0)
            continue;
        slice.event =
            wait->kind == SWITCH_BLOCKED ? draft->event_of[waits->switch_event] : preempted_event;
        draft_add_sampled(draft, slice, wait->stack, wait->stack_event);
    }
    for (; next < samples.count; next++)
        vec_push(&profile->timeline, samples.items[next]);
    vec_free(&samples);
}

static void name_missing_stacks(struct profile *profile)
{
    const uint32_t marker =
        stack_table_push(&profile->stacks, EMPTY_STACK, profile_add_marker(profile, NO_STACK_NAME));
    AUTO_FREE uint32_t *replacements = xcalloc(profile->stacks.nodes.count, sizeof *replacements);
    for (uint32_t stack = 0; stack < profile->stacks.nodes.count; stack++)
        replacements[stack] = stack == EMPTY_STACK ? marker : stack;
    profile_project(profile, &(struct projection){.stacks = replacements});
}

struct wall_clock {
    struct profile *profile;
    uint32_t cpu_event;
    uint32_t event;
    uint32_t blocked_frame;
    uint32_t preempted_frame;
};

/* Makes a stack of one of the three parts into one of the whole. False for any other event. */
static bool convert(const struct wall_clock *clock, uint32_t *event, uint32_t *stack)
{
    struct stack_table *stacks = &clock->profile->stacks;
    const enum time_kind time = clock->profile->events.items[*event].time;
    if (time == TIME_BLOCKED)
        *stack = stack_table_push(stacks, *stack, clock->blocked_frame);
    else if (time == TIME_PREEMPTED)
        *stack = stack_table_push(stacks, *stack, clock->preempted_frame);
    else if (*event != clock->cpu_event)
        return false;
    *event = clock->event;
    return true;
}

/* The event wall-clock has running and waiting together. */
static void add_wall_clock(void *state, struct profile *profile)
{
    (void)state;
    name_missing_stacks(profile);
    struct wall_clock clock = {.profile = profile};
    while (profile->events.items[clock.cpu_event].unit != UNIT_NANOSECONDS)
        clock.cpu_event++;
    /* Cycles do not add up with nanoseconds. */
    const struct profile_event on_cpu = profile->events.items[clock.cpu_event];
    if (on_cpu.time != TIME_ON_CPU)
        return;
    clock.event = add_event(profile, "wall-clock", TIME_WALL, on_cpu.stacks);
    vec_last(&profile->events)->is_user_only = on_cpu.is_user_only;
    clock.blocked_frame = profile_add_marker(profile, BLOCKED_NAME);
    clock.preempted_frame = profile_add_marker(profile, PREEMPTED_NAME);

    for (size_t i = 0, count = profile->costs.count; i < count; i++) {
        struct profile_cost cost = profile->costs.items[i];
        if (convert(&clock, &cost.event, &cost.stack))
            profile_add_cost(profile, &cost);
    }
    typeof(profile->timeline) parts = profile->timeline;
    vec_forget(&profile->timeline);
    vec_foreach (slice, &parts) {
        vec_push(&profile->timeline, *slice);
        if (convert(&clock, &slice->event, &slice->stack))
            vec_push(&profile->timeline, *slice);
    }
    vec_free(&parts);
}

const struct evidence_source wait_source = {
    .open = open_waits,
    .close = close_waits,
    .take_record = take_record,
    .take_sample = take_sample,
    .owns_event = owns_event,
    .end_reading = end_open_waits,
    .want = want_waits,
    .add = add_waits,
    .derive = add_wall_clock,
};
