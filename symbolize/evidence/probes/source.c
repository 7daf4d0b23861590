/* From the samples of probes to hits, each with its values and its backtrace. */
#include "symbolize/evidence/probes/hits.h"

#include "core/base/text.h"
#include "formats/perf/sideband.h"
#include "symbolize/evidence/probes/meaning.h"
#include "symbolize/runtimes/runtime.h"

#include <math.h>

/*
 * What calibration cannot see, as a fraction of a hit's cost. The program's hits meet colder
 * caches, the interrupts of sampling, and a CPU whose speed has drifted since.
 */
static const double UNCALIBRATED_SHARE = 0.2;
static const double MOST_LOST_SHARE = 100; /* keeps damaged counts in range */

static void close_reader(void *state)
{
    struct probe_reader *reader = state;
    probe_definitions_free(&reader->definitions);
    probe_log_free(&reader->log);
    vec_free(&reader->hits);
    vec_free(&reader->methods);
    id_map_free(&reader->method_by_note);
    vec_foreach (thread, &reader->threads)
        vec_free(&thread->locations);
    vec_free(&reader->threads);
    id_map_free(&reader->thread_by_tid);
    vec_free(&reader->roles);
    free(reader);
}

/* Zero unless the event's samples come at even steps of CPU time. */
static uint64_t sample_interval_ns(const struct perf_event_attr *attr)
{
    const bool is_clock =
        attr->type == PERF_TYPE_SOFTWARE &&
        (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
    /* Cycles keep to a frequency only roughly, and not at all after a sleep. */
    if (!is_clock || !attr->sample_period)
        return 0;
    return attr->freq ? NS_PER_SECOND / attr->sample_freq : attr->sample_period;
}

static void find_timer_event(struct probe_reader *reader)
{
    const struct perf_metadata *metadata = &reader->evidence->file->metadata;
    reader->timer_event = NO_ID;
    for (uint32_t i = 0; i < metadata->events.count && reader->timer_event == NO_ID; i++)
        if ((reader->log.sample_interval_ns = sample_interval_ns(&metadata->events.items[i].attr)))
            reader->timer_event = i;
}

/* Without the step if every return has its probe on a jump. On arm64 no return has a frame size. */
static uint64_t call_cost_ns(const struct probe_definitions *definitions)
{
    bool has_jumps = false, has_steps = false;
    vec_foreach (site, &definitions->sites) {
        has_jumps |= site->exit == SITE_RETURNS && site->frame_size;
        has_steps |= site->exit == SITE_RETURNS && (site->flags & SITE_IS_STEPPED);
    }
    struct probe_costs costs = definitions->costs;
    if (has_jumps && !has_steps)
        costs.step_ns = 0;
    return (uint64_t)usual_call_cost_ns(&costs);
}

static void *open_reader(struct evidence *evidence)
{
    const struct perf_file *file = evidence->file;
    if (!file->metadata.probes.count)
        return NULL;
    struct probe_reader *reader = xcalloc(1, sizeof *reader);
    reader->evidence = evidence;
    if (!probe_definitions_decode(&reader->definitions, buffer_bytes(&file->metadata.probes))) {
        notices_add(evidence->notices,
                    "%s: the definitions of its probes are damaged, so their hits are "
                    "only samples",
                    file->name);
        close_reader(reader);
        return NULL;
    }
    struct probe_log *log = &reader->log;
    vec_foreach (probe, &reader->definitions.probes) {
        vec_push(&log->probes, *probe);
        vec_last(&log->probes)->name = string_pool_intern(&evidence->machine.strings, probe->name);
    }
    vec_foreach (site, &reader->definitions.sites) {
        const struct runtime *runtime = runtime_owning(site->path);
        if ((site->flags & SITE_COUNTS) && runtime && runtime->heap)
            log->probes.items[site->probe].is_in_runtime = true;
    }
    log->allocation_rate = reader->definitions.allocation_rate;
    log->call_cost_ns = call_cost_ns(&reader->definitions);
    find_timer_event(reader);
    log->breakpoints = reader->definitions.breakpoints;
    return reader;
}

static bool owns_event(const void *state, uint32_t file_event)
{
    const struct probe_reader *reader = state;
    const struct perf_event_info *event =
        &reader->evidence->file->metadata.events.items[file_event];
    return reader->definitions.sites.count && probe_event_role(&event->attr) != EVENT_NOT_A_PROBE;
}

static struct probed_thread *find_thread(const struct probe_reader *reader, int32_t tid)
{
    const uint32_t index = id_map_get(&reader->thread_by_tid, (uint32_t)tid);
    return index < reader->threads.count ? &reader->threads.items[index] : NULL;
}

static struct probed_thread *thread_of(struct probe_reader *reader, int32_t tid)
{
    struct probed_thread *known = find_thread(reader, tid);
    if (known)
        return known;
    id_map_put(&reader->thread_by_tid, (uint32_t)tid, (uint32_t)reader->threads.count);
    vec_push(&reader->threads, (struct probed_thread){.sent_site = NO_ID});
    return vec_last(&reader->threads);
}

static void complete(struct probe_reader *reader, struct probed_thread *thread)
{
    if (thread->waiting.site)
        hit_interpret(reader, thread);
    thread->waiting.site = NULL;
}

static void read_values(struct probe_reader *reader, struct probed_thread *thread,
                        struct hit_payload *payload)
{
    const struct probe_site *site = thread->waiting.site;
    for (size_t i = 0; i < site->value_count; i++)
        thread->waiting.values[i] =
            site->values[i].source == VALUE_SENT_AHEAD && thread->sent_site == payload->site
                ? thread->sent[i]
                : hit_payload_take(payload, &site->values[i], &reader->evidence->machine.strings);
    thread->sent_site = NO_ID;
}

static bool takes_exit(const struct waiting_hit *waiting, uint64_t runtime_address)
{
    const struct probe_site *site = waiting->site;
    if (site->exit == SITE_STAYS || !site->value_count)
        return true;
    const uint64_t value = waiting->values[site->value_count - 1].bits;
    if (site->condition != CONDITION_ALWAYS)
        return condition_holds(site->condition, value);
    const uint64_t target = value - runtime_address + site->link_address;
    return target <= site->function_link_address || target >= site->function_link_end;
}

static bool take_hit(struct probe_reader *reader, struct probed_thread *thread,
                     const struct unwind_request *request)
{
    const struct perf_sample *sample = request->sample;
    complete(reader, thread);
    struct hit_payload payload;
    if (!hit_payload_parse(sample->raw, &payload) ||
        payload.site >= reader->definitions.sites.count)
        return false;
    const struct probe_site *site = &reader->definitions.sites.items[payload.site];
    struct waiting_hit *waiting = &thread->waiting;
    reader->hit_count++;
    *waiting =
        (struct waiting_hit){.site = site,
                             .process = jit_process_at(request->view.space, request->view.time),
                             .raw.hit = {.time = sample->id.time,
                                         .probe = site->probe,
                                         .thread = machine_thread(&reader->evidence->machine,
                                                                  sample->id.pid, sample->id.tid),
                                         .call = NO_ID},
                             .stack_pointer = payload.stack_pointer};
    read_values(reader, thread, &payload);
    waiting->is_taken = takes_exit(waiting, sample->runtime_address);
    thread->locations.count = 0;
    if (!(site->flags & SITE_COUNTS))
        return true;
    unwind_sample(request, &thread->locations);
    if (reader->definitions.probes.items[site->probe].kind == PROBE_DISPATCH)
        waiting->target = waiting->values[0].kind == ARGUMENT_UNKNOWN
                              ? locations_unknown(&reader->evidence->locations)
                              : locations_user(&reader->evidence->locations, request->view,
                                               waiting->values[0].bits, false);
    return true;
}

static bool take_backtrace(struct probe_reader *reader, struct probed_thread *thread,
                           const struct unwind_request *request)
{
    struct waiting_hit *waiting = &thread->waiting;
    struct hit_payload payload;
    if (!hit_payload_parse(request->sample->raw, &payload))
        return false;
    if (!waiting->site || waiting->site - reader->definitions.sites.items != payload.site ||
        waiting->stack_pointer != payload.stack_pointer)
        return true;
    unwind_sample(request, &thread->locations);
    waiting->raw.has_backtrace = true;
    waiting->dump_size = request->sample->user_stack.size;
    complete(reader, thread);
    return true;
}

static bool take_sent_value(struct probe_reader *reader, struct probed_thread *thread,
                            struct bytes raw)
{
    struct cursor cursor = cursor_over(raw);
    struct sent_value_header header;
    cursor_copy(&cursor, &header, sizeof header);
    if (cursor.failed || header.site >= reader->definitions.sites.count ||
        header.index >= reader->definitions.sites.items[header.site].value_count)
        return false;
    if (thread->sent_site != header.site)
        memset(thread->sent, 0, sizeof thread->sent);
    thread->sent_site = header.site;
    thread->sent[header.index] = sent_value_decode(
        cursor_rest(&cursor), &reader->definitions.sites.items[header.site].values[header.index],
        &reader->evidence->machine.strings);
    return true;
}

static bool take_sample(void *state, const struct taken_sample *taken)
{
    struct probe_reader *reader = state;
    const struct unwind_request *request = &taken->unwinding;
    struct probed_thread *thread = thread_of(reader, request->sample->id.tid);
    reader->latest_time = MAX_OF(reader->latest_time, request->sample->id.time);
    switch (probe_event_role(request->attr)) {
    case EVENT_OF_BACKTRACES:
        return take_backtrace(reader, thread, request);
    case EVENT_OF_VALUES:
        return take_sent_value(reader, thread, request->sample->raw);
    default:
        return take_hit(reader, thread, request);
    }
}

static void end_thread(struct probe_reader *reader, struct probed_thread *thread, uint64_t time)
{
    complete(reader, thread);
    timer_finish(&thread->timer, time, &reader->log);
    thread->last_allocator = NULL;
}

/* The kernel takes a hit's two samples without letting another thread in between. */
static void take_switch(struct probe_reader *reader, struct probed_thread *thread,
                        const struct perf_timed_record *timed)
{
    const uint16_t misc = perf_record_header(timed->record.bytes).misc;
    complete(reader, thread);
    if (misc & PERF_RECORD_MISC_SWITCH_OUT)
        timer_switch_out(&thread->timer, timed->id.time,
                         misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
    else
        timer_switch_in(&thread->timer, timed->id.time);
}

static bool take_record(void *state, const struct perf_timed_record *timed)
{
    struct probe_reader *reader = state;
    if (!reader->definitions.sites.count || timed->event == NO_ID)
        return true;
    const uint32_t type = timed->record.type;
    reader->latest_time = MAX_OF(reader->latest_time, timed->id.time);
    if (type == PERF_RECORD_LOST && owns_event(reader, timed->event))
        reader->lost_in_rings += perf_lost_count(timed->record.bytes);
    struct probed_thread *thread = find_thread(reader, timed->id.tid);
    struct perf_comm comm;
    if (!thread)
        return true;
    if (type == PERF_RECORD_SAMPLE)
        thread->timer.samples += timed->event == reader->timer_event;
    else if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE)
        take_switch(reader, thread, timed);
    else if (type == PERF_RECORD_EXIT ||
             (type == PERF_RECORD_COMM && perf_comm_parse(timed->record.bytes, &comm) &&
              comm.is_exec))
        end_thread(reader, thread, timed->id.time);
    return true;
}

static int compare_hits(const void *left, const void *right)
{
    const struct probe_hit *a = &((const struct raw_hit *)left)->hit;
    const struct probe_hit *b = &((const struct raw_hit *)right)->hit;
    return COMPARE(a->time, b->time) ?: COMPARE(a->first_argument, b->first_argument)
                                        ?: COMPARE(a->call, b->call);
}

/* Calls that are still open are unfinished, just as if their threads had ended. */
static void end_period(void *state)
{
    struct probe_reader *reader = state;
    vec_foreach (thread, &reader->threads)
        end_thread(reader, thread, reader->latest_time);
}

static void end_reading(void *state)
{
    struct probe_reader *reader = state;
    end_period(reader);
    vec_sort(&reader->hits, compare_hits);
    reader->log.origin_time = reader->evidence->origin_ns;
    reader->log.lost_hits = MAX_OF(reader->lost_in_rings, reader->definitions.lost_hits);
    /* The cost of a hit that was lost stays in the times. */
    reader->log.cost_uncertainty =
        reader->definitions.costs.uncertainty + UNCALIBRATED_SHARE +
        fmin((double)reader->log.lost_hits / (double)MAX_OF(reader->hit_count, 1), MOST_LOST_SHARE);
    reader->evidence->lost = MAX_OF(reader->evidence->lost, reader->log.lost_hits);
}

const struct evidence_source probe_source = {
    .open = open_reader,
    .close = close_reader,
    .take_record = take_record,
    .take_sample = take_sample,
    .owns_event = owns_event,
    .end_period = end_period,
    .end_reading = end_reading,
    .want = probes_want,
    .add = probes_add,
    .derive = probes_publish,
};
