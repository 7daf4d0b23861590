#include "core/analysis/call_tree.h"
#include "core/analysis/spans.h"
#include "formats/export/depth.h"
#include "formats/json.h"

enum {
    FIRST_SPAN_FRAME = NO_ID / 2, /* one follows for each kind */
};

/* Numbers in the file, beyond which a browser needs long to open it. */
static const uint64_t COMFORTABLE_SIZE = 30 * 1000 * 1000;

/* A stack of functions, and the weight of the consecutive samples that had it. */
struct run {
    uint32_t stack;
    uint64_t weight;
};

struct thread_history {
    VEC(struct run) runs;
    uint64_t weight;
};

struct exporter {
    const struct profile *profile;
    const struct profile_event *event;
    struct json_writer json;
    struct grouped_stacks stacks;
    struct thread_history *threads;
    /* The viewer copies the frame table for each thread, so it holds only what is used. */
    struct id_map index_of_frame;
    u32_vec used_frames;
    struct probe_spans spans;
    uint64_t size;
};

static void split_by_thread(struct exporter *exporter, uint32_t event)
{
    vec_foreach (slice, &exporter->profile->timeline) {
        if (slice->event != event || slice->weight == 0)
            continue;
        struct thread_history *thread = &exporter->threads[slice->thread];
        const uint32_t stack = exporter->stacks.of_stack[slice->stack];
        if (thread->runs.count == 0 || vec_last(&thread->runs)->stack != stack)
            vec_push(&thread->runs, (struct run){.stack = stack});
        vec_last(&thread->runs)->weight += slice->weight;
        thread->weight += slice->weight;
    }
}

static uint32_t frame_index(struct exporter *exporter, uint32_t frame)
{
    uint32_t index = id_map_get(&exporter->index_of_frame, frame);
    if (index == NO_ID) {
        index = (uint32_t)exporter->used_frames.count;
        vec_push(&exporter->used_frames, frame);
        id_map_put(&exporter->index_of_frame, frame, index);
    }
    return index;
}

static void write_samples(struct exporter *exporter, const struct thread_history *history)
{
    struct json_writer *json = &exporter->json;
    u32_vec frames = {0};
    json_write_array_start(json, "samples");
    vec_foreach (run, &history->runs) {
        stack_table_items(&exporter->stacks.table, run->stack, &frames);
        json_write_array_start(json, NULL);
        vec_foreach (frame, &frames)
            json_write_u64(json, NULL, frame_index(exporter, *frame));
        json_write_array_end(json);
        exporter->size += frames.count;
    }
    json_write_array_end(json);
    vec_free(&frames);

    json_write_array_start(json, "weights");
    vec_foreach (run, &history->runs)
        json_write_u64(json, NULL, run->weight);
    json_write_array_end(json);
}

static void write_event(struct exporter *exporter, const char *type, uint32_t frame, uint64_t at)
{
    struct json_writer *json = &exporter->json;
    json_write_object_start(json, NULL);
    json_write_text(json, "type", type);
    json_write_u64(json, "frame", frame_index(exporter, frame));
    json_write_u64(json, "at", at);
    json_write_object_end(json);
    exporter->size += 10;
}

/* Closes the frames of one stack and opens those of the next, down to what they share. A
   caller's id is lower than its callee's. */
static void write_change(struct exporter *exporter, uint32_t from, uint32_t to, uint64_t at,
                         u32_vec *opening)
{
    const struct stack_node *nodes = exporter->stacks.table.nodes.items;
    while (from != to) {
        if (from > to) {
            write_event(exporter, "C", nodes[from].item, at);
            from = nodes[from].caller;
        } else {
            vec_push(opening, nodes[to].item);
            to = nodes[to].caller;
        }
    }
    while (opening->count)
        write_event(exporter, "O", opening->items[--opening->count], at);
}

static void write_events(struct exporter *exporter, const struct thread_history *history)
{
    u32_vec opening = {0};
    uint32_t stack = EMPTY_STACK;
    uint64_t at = 0;
    json_write_array_start(&exporter->json, "events");
    vec_foreach (run, &history->runs) {
        write_change(exporter, stack, run->stack, at, &opening);
        stack = run->stack;
        at += run->weight;
    }
    write_change(exporter, stack, EMPTY_STACK, at, &opening);
    json_write_array_end(&exporter->json);
    vec_free(&opening);
}

static void write_thread(struct exporter *exporter, size_t thread_id)
{
    struct json_writer *json = &exporter->json;
    const struct profile_thread *thread = &exporter->profile->threads.items[thread_id];
    const struct thread_history *history = &exporter->threads[thread_id];
    const bool is_traced = exporter->event->stacks == STACKS_TRACED;
    AUTO_FREE char *name = xasprintf(
        "%s (%d), %s%s", thread->name, thread->tid,
        is_traced && exporter->profile->trace.emulator ? "emulated " : "", exporter->event->name);
    json_write_object_start(json, NULL);
    json_write_text(json, "type", is_traced ? "evented" : "sampled");
    json_write_text(json, "name", name);
    json_write_text(json, "unit", weight_unit_name(exporter->event->unit, "none"));
    json_write_u64(json, "startValue", 0);
    json_write_u64(json, "endValue", history->weight);
    (is_traced ? write_events : write_samples)(exporter, history);
    json_write_object_end(json);
}

/* Writes the spans of one thread and kind as a profile, and returns the first of the next. */
static const struct probe_span *write_span_track(struct exporter *exporter,
                                                 const struct probe_span *first)
{
    struct json_writer *json = &exporter->json;
    const struct profile_thread *thread = &exporter->profile->threads.items[first->thread];
    const uint64_t origin = exporter->profile->probes.hits.items[0].time;
    const uint32_t frame = FIRST_SPAN_FRAME + first->kind;
    AUTO_FREE char *name = xasprintf("%s (%d), spans of %s", thread->name, thread->tid,
                                     exporter->spans.kinds.items[first->kind].name);
    json_write_object_start(json, NULL);
    json_write_text(json, "type", "evented");
    json_write_text(json, "name", name);
    json_write_text(json, "unit", "nanoseconds");
    json_write_u64(json, "startValue", 0);
    json_write_u64(json, "endValue", vec_last(&exporter->profile->probes.hits)->time - origin);
    json_write_array_start(json, "events");
    u64_vec ends = {0};
    const struct probe_span *span = first;
    for (; span <= vec_last(&exporter->spans.spans) && spans_share_track(first, span); span++) {
        const uint64_t start = span->start_time - origin;
        while (ends.count && *vec_last(&ends) <= start)
            write_event(exporter, "C", frame, ends.items[--ends.count]);
        write_event(exporter, "O", frame, start);
        vec_push(&ends, start + span->duration_ns);
    }
    while (ends.count)
        write_event(exporter, "C", frame, ends.items[--ends.count]);
    vec_free(&ends);
    json_write_array_end(json);
    json_write_object_end(json);
    return span;
}

/* The viewer opens on the heaviest thread. */
static void write_threads(struct exporter *exporter)
{
    size_t written = 0;
    size_t heaviest = 0;
    uint64_t heaviest_weight = 0;
    json_write_array_start(&exporter->json, "profiles");
    for (size_t i = 0; i < exporter->profile->threads.count; i++) {
        if (exporter->threads[i].weight == 0)
            continue;
        if (exporter->threads[i].weight > heaviest_weight) {
            heaviest_weight = exporter->threads[i].weight;
            heaviest = written;
        }
        write_thread(exporter, i);
        written++;
    }
    probe_spans_sort_by_track(&exporter->spans);
    for (const struct probe_span *span = exporter->spans.spans.items;
         exporter->spans.spans.count && span <= vec_last(&exporter->spans.spans);)
        span = write_span_track(exporter, span);
    json_write_array_end(&exporter->json);
    json_write_u64(&exporter->json, "activeProfileIndex", heaviest);
}

static struct profile_function function_of(const struct exporter *exporter, uint32_t frame)
{
    if (frame < FIRST_SPAN_FRAME)
        return *profile_function_of(exporter->profile, frame);
    return (struct profile_function){
        .shown_name = exporter->spans.kinds.items[frame - FIRST_SPAN_FRAME].name, .module = ""};
}

static void write_frames(struct exporter *exporter)
{
    struct json_writer *json = &exporter->json;
    json_write_object_start(json, "shared");
    json_write_array_start(json, "frames");
    vec_foreach (frame, &exporter->used_frames) {
        const struct profile_function function = function_of(exporter, *frame);
        json_write_object_start(json, NULL);
        json_write_text(json, "name", function.shown_name);
        if (function.file || *function.module)
            json_write_text(json, "file", function.file ? function.file : function.module);
        if (function.line)
            json_write_u64(json, "line", function.line);
        json_write_object_end(json);
    }
    json_write_array_end(json);
    json_write_object_end(json);
}

void export_speedscope(const struct export_request *request)
{
    CLEANUP(profile_free) struct profile capped;
    profile_derive_capped(&capped, request);
    const struct profile *profile = &capped;
    struct exporter exporter = {
        .profile = profile,
        .event = &profile->events.items[request->event],
        .json = {.out = request->out},
        .threads = xcalloc(profile->threads.count, sizeof *exporter.threads),
        .spans = probe_spans_find(&profile->probes),
    };
    grouped_stacks_init(&exporter.stacks, profile, GROUP_BY_FUNCTION);
    split_by_thread(&exporter, request->event);

    struct json_writer *json = &exporter.json;
    json_write_object_start(json, NULL);
    json_write_text(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_write_text(json, "exporter", "tracer " TRACER_VERSION);
    json_write_text(json, "name", profile->target ? profile->target : exporter.event->name);
    write_threads(&exporter);
    write_frames(&exporter);
    json_write_object_end(json);
    fputc('\n', request->out);
    if (exporter.size > COMFORTABLE_SIZE)
        notices_add(request->notices, "the export is large, and a browser may be slow to open it; "
                                      "--thread, --time and --outline make it smaller");

    for (size_t i = 0; i < profile->threads.count; i++)
        vec_free(&exporter.threads[i].runs);
    free(exporter.threads);
    probe_spans_free(&exporter.spans);
    grouped_stacks_free(&exporter.stacks);
    id_map_free(&exporter.index_of_frame);
    vec_free(&exporter.used_frames);
}
