#include "core/call_tree.h"
#include "formats/export.h"
#include "formats/json.h"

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
    }
    json_write_array_end(json);
    vec_free(&frames);

    json_write_array_start(json, "weights");
    vec_foreach (run, &history->runs)
        json_write_u64(json, NULL, run->weight);
    json_write_array_end(json);
}

static void write_thread(struct exporter *exporter, size_t thread_id)
{
    struct json_writer *json = &exporter->json;
    const struct profile_thread *thread = &exporter->profile->threads.items[thread_id];
    const struct thread_history *history = &exporter->threads[thread_id];
    AUTO_FREE char *name =
        xasprintf("%s (%d), %s", thread->name, thread->tid, exporter->event->name);
    json_write_object_start(json, NULL);
    json_write_text(json, "type", "sampled");
    json_write_text(json, "name", name);
    json_write_text(json, "unit",
                    exporter->event->unit == UNIT_NANOSECONDS ? "nanoseconds" : "none");
    json_write_u64(json, "startValue", 0);
    json_write_u64(json, "endValue", history->weight);
    write_samples(exporter, history);
    json_write_object_end(json);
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
    json_write_array_end(&exporter->json);
    json_write_u64(&exporter->json, "activeProfileIndex", heaviest);
}

static void write_frames(struct exporter *exporter)
{
    struct json_writer *json = &exporter->json;
    json_write_object_start(json, "shared");
    json_write_array_start(json, "frames");
    vec_foreach (frame, &exporter->used_frames) {
        const struct profile_function *function = profile_function_of(exporter->profile, *frame);
        json_write_object_start(json, NULL);
        json_write_text(json, "name", function->name);
        if (function->file || *function->module)
            json_write_text(json, "file", function->file ? function->file : function->module);
        if (function->line)
            json_write_u64(json, "line", function->line);
        json_write_object_end(json);
    }
    json_write_array_end(json);
    json_write_object_end(json);
}

void export_speedscope(const struct export_request *request)
{
    const struct profile *profile = request->profile;
    struct exporter exporter = {
        .profile = profile,
        .event = &profile->events.items[request->event],
        .json = {.out = request->out},
        .threads = xcalloc(profile->threads.count, sizeof *exporter.threads),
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

    for (size_t i = 0; i < profile->threads.count; i++)
        vec_free(&exporter.threads[i].runs);
    free(exporter.threads);
    grouped_stacks_free(&exporter.stacks);
    id_map_free(&exporter.index_of_frame);
    vec_free(&exporter.used_frames);
}
