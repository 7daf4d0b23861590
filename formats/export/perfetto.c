/* The JSON Trace Event format: a track for each thread, on which stacks are nested slices. */
#include "core/analysis/call_tree.h"
#include "core/analysis/spans.h"
#include "formats/export/depth.h"
#include "formats/json.h"

struct track {
    uint32_t stack; /* of the open slices */
    uint64_t end;   /* of what is written so far */
    bool is_named;
};

struct exporter {
    const struct profile *profile;
    uint32_t event;
    struct json_writer json;
    struct grouped_stacks stacks;
    struct track *tracks; /* by thread */
    struct id_map named_processes;
    bool has_times;
    uint64_t usual_interval; /* between a thread's samples, where weights are not times */
    uint64_t origin;         /* on the recording's clock, and modulo 2^64 */
    u32_vec opening;
    struct probe_spans spans;
};

static int compare_u64(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static uint64_t median_interval(const struct exporter *exporter)
{
    AUTO_FREE uint64_t *previous = xcalloc(exporter->profile->threads.count, sizeof *previous);
    u64_vec intervals = {0};
    vec_foreach (slice, &exporter->profile->timeline) {
        if (slice->event != exporter->event)
            continue;
        if (previous[slice->thread] && slice->time > previous[slice->thread])
            vec_push(&intervals, slice->time - previous[slice->thread]);
        previous[slice->thread] = slice->time;
    }
    vec_sort(&intervals, compare_u64);
    const uint64_t median = intervals.count ? intervals.items[intervals.count / 2] : 1000;
    vec_free(&intervals);
    return median;
}

/* A sample stands for the time before it. */
static uint64_t slice_length(const struct exporter *exporter, const struct profile_slice *slice)
{
    return exporter->usual_interval ? exporter->usual_interval : slice->weight;
}

static void measure_timeline(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    vec_foreach (slice, &profile->timeline)
        exporter->has_times |= slice->event == exporter->event && slice->time;
    if (!exporter->has_times)
        return;
    if (profile->events.items[exporter->event].unit != UNIT_NANOSECONDS)
        exporter->usual_interval = median_interval(exporter);
    int64_t earliest = INT64_MAX;
    vec_foreach (slice, &profile->timeline)
        if (slice->event == exporter->event)
            earliest = MIN_OF(earliest, (int64_t)(slice->time - slice_length(exporter, slice)));
    if (exporter->spans.spans.count)
        earliest = MIN_OF(earliest, (int64_t)exporter->spans.spans.items[0].start_time);
    exporter->origin = (uint64_t)earliest;
}

static void start_event(struct exporter *exporter, const char *phase, uint32_t thread_id)
{
    const struct profile_thread *thread = &exporter->profile->threads.items[thread_id];
    json_write_object_start(&exporter->json, NULL);
    json_write_text(&exporter->json, "ph", phase);
    json_write_u64(&exporter->json, "pid", (uint64_t)MAX_OF(thread->pid, 0));
    json_write_u64(&exporter->json, "tid", (uint64_t)MAX_OF(thread->tid, 0));
}

static void write_name(struct exporter *exporter, const char *kind, uint32_t thread)
{
    struct json_writer *json = &exporter->json;
    start_event(exporter, "M", thread);
    json_write_text(json, "name", kind);
    json_write_object_start(json, "args");
    json_write_text(json, "name", exporter->profile->threads.items[thread].name);
    json_write_object_end(json);
    json_write_object_end(json);
}

static void name_track(struct exporter *exporter, uint32_t thread_id)
{
    const struct profile_thread *thread = &exporter->profile->threads.items[thread_id];
    if (thread->pid == thread->tid ||
        id_map_get(&exporter->named_processes, (uint32_t)thread->pid) == NO_ID)
        write_name(exporter, "process_name", thread_id);
    id_map_put(&exporter->named_processes, (uint32_t)thread->pid, 0);
    write_name(exporter, "thread_name", thread_id);
}

static void write_edge(struct exporter *exporter, const char *phase, uint32_t thread,
                       uint32_t frame, uint64_t time)
{
    const struct profile_function *function = profile_function_of(exporter->profile, frame);
    start_event(exporter, phase, thread);
    json_write_thousandths(&exporter->json, "ts", time);
    json_write_text(&exporter->json, "name", function->shown_name);
    json_write_text(&exporter->json, "cat", function->module);
    json_write_object_end(&exporter->json);
}

/* Closes and opens slices at the track's end. A caller's id is lower than its callee's. */
static void change_stack(struct exporter *exporter, uint32_t thread, uint32_t stack)
{
    const struct stack_node *nodes = exporter->stacks.table.nodes.items;
    struct track *track = &exporter->tracks[thread];
    for (uint32_t from = track->stack, to = stack; from != to;) {
        if (from > to) {
            write_edge(exporter, "E", thread, nodes[from].item, track->end);
            from = nodes[from].caller;
        } else {
            vec_push(&exporter->opening, nodes[to].item);
            to = nodes[to].caller;
        }
    }
    while (exporter->opening.count)
        write_edge(exporter, "B", thread, exporter->opening.items[--exporter->opening.count],
                   track->end);
    track->stack = stack;
}

/* The longest gap before a slice that is only a timer's lateness. Waits are measured exactly. */
static uint64_t slack(const struct exporter *exporter, uint64_t length)
{
    const enum time_kind kind = exporter->profile->events.items[exporter->event].time;
    if (kind == TIME_WALL)
        return MIN_OF(length / 2, NS_PER_SECOND / 1000);
    return kind == TIME_ON_CPU ? length / 2 : 0;
}

static void write_slice(struct exporter *exporter, const struct profile_slice *slice)
{
    struct track *track = &exporter->tracks[slice->thread];
    const uint64_t length = slice_length(exporter, slice);
    const uint64_t end = exporter->has_times ? slice->time - exporter->origin : track->end + length;
    if (!track->is_named || end - MIN_OF(end, track->end) > length + slack(exporter, length)) {
        change_stack(exporter, slice->thread, EMPTY_STACK);
        track->end = MAX_OF(track->end, end - length);
    }
    if (!track->is_named)
        name_track(exporter, slice->thread);
    track->is_named = true;
    change_stack(exporter, slice->thread, exporter->stacks.of_stack[slice->stack]);
    track->end = MAX_OF(track->end, end);
}

/* After an exec, another thread of the profile goes on with the same track. */
static void write_slices(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    CLEANUP(id_map_free) struct id_map latest_by_tid = {0};
    vec_foreach (slice, &profile->timeline) {
        if (slice->event != exporter->event || slice->weight == 0)
            continue;
        const uint32_t tid = (uint32_t)profile->threads.items[slice->thread].tid;
        const uint32_t latest = id_map_get(&latest_by_tid, tid);
        if (latest != slice->thread)
            id_map_put(&latest_by_tid, tid, slice->thread);
        if (latest != slice->thread && latest != NO_ID) {
            change_stack(exporter, latest, EMPTY_STACK);
            exporter->tracks[slice->thread].end = exporter->tracks[latest].end;
        }
        write_slice(exporter, slice);
    }
    for (uint32_t thread = 0; thread < profile->threads.count; thread++)
        change_stack(exporter, thread, EMPTY_STACK);
}

static void start_span_event(struct exporter *exporter, const char *phase,
                             const struct probe_span *span, uint64_t track)
{
    const int32_t pid = exporter->profile->threads.items[span->thread].pid;
    json_write_object_start(&exporter->json, NULL);
    json_write_text(&exporter->json, "ph", phase);
    json_write_u64(&exporter->json, "pid", (uint64_t)MAX_OF(pid, 0));
    json_write_u64(&exporter->json, "tid", track);
}

static void name_span_track(struct exporter *exporter, const struct probe_span *span,
                            uint64_t track)
{
    const struct profile_thread *thread = &exporter->profile->threads.items[span->thread];
    AUTO_FREE char *name = xasprintf("%s (%d), %s", thread->name, thread->tid,
                                     exporter->spans.kinds.items[span->kind].name);
    start_span_event(exporter, "M", span, track);
    json_write_text(&exporter->json, "name", "thread_name");
    json_write_object_start(&exporter->json, "args");
    json_write_text(&exporter->json, "name", name);
    json_write_object_end(&exporter->json);
    json_write_object_end(&exporter->json);
}

/* Spans do not nest with stacks or with other kinds, so each kind gets tracks of its own. */
static void write_spans(struct exporter *exporter)
{
    enum {
        BEYOND_THREAD_IDS = 1 << 22
    };
    const struct probe_log *log = &exporter->profile->probes;
    struct json_writer *json = &exporter->json;
    uint64_t track = BEYOND_THREAD_IDS;
    probe_spans_sort_by_track(&exporter->spans);
    vec_foreach (span, &exporter->spans.spans) {
        if (span == exporter->spans.spans.items || !spans_share_track(span - 1, span))
            name_span_track(exporter, span, ++track);
        AUTO_BUFFER byte_buffer arguments = {0};
        probe_hit_append_arguments(log, &log->hits.items[span->first_hit], &arguments);
        start_span_event(exporter, "X", span, track);
        json_write_thousandths(json, "ts", span->start_time - exporter->origin);
        json_write_thousandths(json, "dur", span->duration_ns);
        json_write_text(json, "name", exporter->spans.kinds.items[span->kind].name);
        json_write_text(json, "cat", "span");
        json_write_object_start(json, "args");
        json_write_text(json, "arguments", buffer_text(&arguments));
        json_write_object_end(json);
        json_write_object_end(json);
    }
}

void export_perfetto(const struct export_request *request)
{
    CLEANUP(profile_free) struct profile capped;
    profile_derive_capped(&capped, request);
    const struct profile *profile = &capped;
    const struct profile_event *event = &profile->events.items[request->event];
    struct exporter exporter = {
        .profile = profile,
        .event = request->event,
        .json = {.out = request->out},
        .tracks = xcalloc(profile->threads.count, sizeof *exporter.tracks),
        .spans = probe_spans_find(&profile->probes),
    };
    grouped_stacks_init(&exporter.stacks, profile, GROUP_BY_FUNCTION);
    measure_timeline(&exporter);
    if (!exporter.has_times && event->unit != UNIT_NANOSECONDS)
        notices_add(request->notices, "%s have no times, so each is drawn as a nanosecond",
                    event->name);

    struct json_writer *json = &exporter.json;
    json_write_object_start(json, NULL);
    json_write_array_start(json, "traceEvents");
    write_slices(&exporter);
    write_spans(&exporter);
    json_write_array_end(json);
    json_write_text(json, "displayTimeUnit", "ns");
    json_write_object_start(json, "otherData");
    json_write_text(json, "version", "tracer " TRACER_VERSION);
    json_write_text(json, "target", profile->target ? profile->target : "");
    json_write_text(json, "event", event->name);
    json_write_object_end(json);
    json_write_object_end(json);
    fputc('\n', request->out);

    free(exporter.tracks);
    probe_spans_free(&exporter.spans);
    grouped_stacks_free(&exporter.stacks);
    id_map_free(&exporter.named_processes);
    vec_free(&exporter.opening);
}
