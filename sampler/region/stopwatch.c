#include "sampler/region/stopwatch.h"

#include "formats/perf/switches.h"

enum {
    TRIGGER_PROBE = 0,
    MAX_OPEN_CALLS = 1024,       /* deeper ones are shorter than those around them */
    BACKTRACE_DELAY_NS = 200000, /* within which a hit's backtrace follows it */
};

static void forget_calls(struct stopwatch *watch)
{
    vec_foreach (thread, &watch->threads)
        vec_free(&thread->calls);
    vec_free(&watch->threads);
    id_map_free(&watch->thread_by_tid);
}

void stopwatch_free(struct stopwatch *watch)
{
    forget_calls(watch);
    vec_free(&watch->steps);
}

static struct timed_thread *thread_of(struct stopwatch *watch, int32_t tid)
{
    uint32_t index = id_map_get(&watch->thread_by_tid, (uint32_t)tid);
    if (index == NO_ID) {
        index = (uint32_t)watch->threads.count;
        vec_push(&watch->threads, (struct timed_thread){0});
        id_map_put(&watch->thread_by_tid, (uint32_t)tid, index);
    }
    return &watch->threads.items[index];
}

static void note_switch(struct stopwatch *watch, const struct stopwatch_step *step)
{
    if (id_map_get(&watch->thread_by_tid, (uint32_t)step->id.tid) == NO_ID)
        return;
    struct timed_thread *thread = thread_of(watch, step->id.tid);
    if (thread->preempted_since)
        thread->preempted_ns += step->id.time - MIN_OF(step->id.time, thread->preempted_since);
    thread->preempted_since =
        perf_switch_kind(step->record) == SWITCH_PREEMPTED ? step->id.time : 0;
}

/* A conditional or indirect jump is an exit only by its last value. */
static enum site_exit exit_taken(const struct probe_site *site, const struct perf_sample *sample,
                                 struct hit_payload *payload)
{
    if (site->exit == SITE_STAYS || !site->value_count)
        return site->exit;
    CLEANUP(string_pool_free) struct string_pool texts = {0};
    uint64_t value = 0;
    for (size_t i = 0; i < site->value_count; i++)
        value = hit_payload_take(payload, &site->values[i], &texts).bits;
    const uint64_t target = value - sample->runtime_address + site->link_address;
    const bool is_taken =
        site->condition != CONDITION_ALWAYS
            ? condition_holds(site->condition, value)
            : target <= site->function_link_address || target >= site->function_link_end;
    return is_taken ? site->exit : SITE_STAYS;
}

/* The open call in this frame, or NULL. Those further in were left by an exception or a jump. */
static struct timed_call *unwind_to(struct timed_thread *thread, uint64_t cfa)
{
    while (thread->calls.count && vec_last(&thread->calls)->cfa < cfa)
        thread->calls.count--;
    return thread->calls.count && vec_last(&thread->calls)->cfa == cfa ? vec_last(&thread->calls)
                                                                       : NULL;
}

static void enter(struct timed_thread *thread, uint64_t cfa, uint64_t time)
{
    struct timed_call *same = unwind_to(thread, cfa);
    if (same && same->is_looping) {
        same->is_looping = false;
        return;
    }
    thread->calls.count -= same != NULL;
    if (thread->calls.count < MAX_OPEN_CALLS)
        vec_push(&thread->calls, (struct timed_call){cfa, time, thread->preempted_ns, false});
}

/* Returns whether the hit fires, and then fills in the call. */
static bool note_hit(struct stopwatch *watch, const struct stopwatch_step *step,
                     struct extent_mark *mark)
{
    const struct probe_definitions *definitions = watch->drain->definitions;
    struct perf_sample sample;
    struct hit_payload payload;
    if (!perf_sample_parse(probe_drain_attr(watch->drain, step->record), step->record, &sample) ||
        !hit_payload_parse(sample.raw, &payload) || payload.site >= definitions->sites.count)
        return false;
    const struct probe_site *site = &definitions->sites.items[payload.site];
    const bool enters = (site->flags & SITE_COUNTS) && site->probe == TRIGGER_PROBE;
    mark->call_time = step->id.time;
    if (!watch->options->trigger_ns)
        return enters;

    struct timed_thread *thread = thread_of(watch, step->id.tid);
    const uint64_t cfa = payload.stack_pointer + site->frame_size;
    if (enters)
        enter(thread, cfa, step->id.time);
    const enum site_exit exit = exit_taken(site, &sample, &payload);
    const bool ends = exit == SITE_RETURNS || exit == SITE_LEAVES;
    struct timed_call *call = ends || exit == SITE_LOOPS ? unwind_to(thread, cfa) : NULL;
    if (call && !ends)
        call->is_looping = true;
    if (!call || !ends)
        return false;
    thread->calls.count--;
    mark->call_time = call->start_time;
    mark->call_ns = step->id.time - MIN_OF(step->id.time, call->start_time);
    const uint64_t preempted_ns = thread->preempted_ns - call->preempted_at_start_ns;
    const uint64_t own_ns = mark->call_ns - MIN_OF(mark->call_ns, preempted_ns);
    watch->longest_ns = MAX_OF(watch->longest_ns, own_ns);
    return own_ns > watch->options->trigger_ns;
}

static int compare_steps(const void *left, const void *right)
{
    const struct stopwatch_step *a = left, *b = right;
    return COMPARE(a->id.time, b->id.time) ?: COMPARE(a->record.data, b->record.data);
}

static void list_steps(struct stopwatch *watch, struct cursor records)
{
    watch->steps.count = 0;
    for (struct bytes record; (record = perf_record_next(&records)).size;) {
        const struct perf_event_attr *attr = probe_drain_attr(watch->drain, record);
        struct stopwatch_step step = {.record = record};
        if ((attr ? probe_event_role(attr) == EVENT_OF_HITS
                  : perf_switch_kind(record) ||
                        perf_record_header(record).type == PERF_RECORD_LOST) &&
            perf_sample_id_parse(watch->drain->attrs.items[0], record, &step.id))
            vec_push(&watch->steps, step);
    }
    vec_sort(&watch->steps, compare_steps);
}

void stopwatch_visit(struct stopwatch *watch, byte_buffer *round, size_t start)
{
    if (!watch->options || watch->has_fired)
        return;
    list_steps(watch, cursor_at(buffer_bytes(round), start));
    vec_foreach (step, &watch->steps) {
        struct extent_mark mark = {.kind = EXTENT_TRIGGERED, .function = watch->options->trigger};
        const uint32_t type = perf_record_header(step->record).type;
        const bool is_in_pause = watch->is_paused == (step->id.time >= watch->switch_time);
        if (type == PERF_RECORD_LOST || is_in_pause) {
            forget_calls(watch);
        } else if (type != PERF_RECORD_SAMPLE) {
            note_switch(watch, step);
        } else if (note_hit(watch, step, &mark)) {
            struct perf_sample_id id = step->id;
            id.event_id = watch->event->ids.items[0];
            id.time += mark.call_ns ? 0 : BACKTRACE_DELAY_NS;
            extent_mark_append(&watch->event->attr, &id, &mark, round);
            watch->has_fired = true;
            return;
        }
    }
    if (watch->is_paused)
        forget_calls(watch);
}
