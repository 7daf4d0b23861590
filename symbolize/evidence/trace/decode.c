#include "symbolize/evidence/trace/decode.h"

#include "symbolize/evidence/trace/format.h"

#include <pthread.h>

enum {
    SEGMENTS_AHEAD_PER_JOB = 3
};

/* New code is slow to decode, and new stacks are slow to build. A lead evens that out. */
static const size_t BYTES_AHEAD = 1280 * KIB;

struct task {
    struct trace_segment segment;
    size_t sequence;     /* before sorting, which is the order within its buffer */
    uint64_t time_limit; /* when its buffer's next segment starts */
    struct decoded_segment *decoded;
    size_t next_stint;
    struct pipeline *pipeline;
    struct pool_task decoding;
};

/* What decoding needs besides a segment. There is one for each job. */
struct worker {
    struct follower *follower;
    void *workspace; /* the format's */
};

struct pipeline {
    const struct trace_recording *recording;
    struct code_graph *graph;
    const struct decode_options *options;
    VEC(struct task) tasks; /* by time */
    size_t started;         /* of the tasks */
    size_t bytes_ahead;     /* of those, but for the ones that have been awaited */

    pthread_mutex_t lock; /* guards the rest */
    VEC(struct worker *) idle;
    VEC(struct decoded_segment *) spare;
};

static int compare_tasks(const void *left, const void *right)
{
    const struct task *a = left;
    const struct task *b = right;
    return a->segment.order != b->segment.order ? COMPARE(a->segment.order, b->segment.order)
                                                : COMPARE(a->sequence, b->sequence);
}

static void plan(struct pipeline *pipeline, struct trace_recording *recording)
{
    trace_segments segments = {0};
    recording->format->split(recording, &segments);
    for (size_t i = 0; i < segments.count; i++) {
        const struct trace_segment *segment = &segments.items[i];
        const bool has_next = i + 1 < segments.count && segment[1].buffer == segment->buffer;
        vec_push(&pipeline->tasks,
                 (struct task){*segment, i, has_next ? segment[1].order : UINT64_MAX,
                               .pipeline = pipeline});
    }
    vec_free(&segments);
    vec_sort(&pipeline->tasks, compare_tasks);
}

static void decode_segment(void *context)
{
    struct task *task = context;
    struct pipeline *pipeline = task->pipeline;
    pthread_mutex_lock(&pipeline->lock);
    struct worker *worker = pipeline->idle.items[--pipeline->idle.count];
    struct decoded_segment *decoded = pipeline->spare.count
                                          ? pipeline->spare.items[--pipeline->spare.count]
                                          : xcalloc(1, sizeof *decoded);
    pthread_mutex_unlock(&pipeline->lock);
    follower_begin(worker->follower, &task->segment, decoded);
    pipeline->recording->format->decode(worker->follower, &worker->workspace,
                                        pipeline->options->pt_decoder);
    follower_end(worker->follower);
    task->decoded = decoded;
    pthread_mutex_lock(&pipeline->lock);
    vec_push(&pipeline->idle, worker);
    pthread_mutex_unlock(&pipeline->lock);
}

/* However small a segment is, it gets room for steps. */
static size_t size_of(const struct task *task)
{
    return MAX_OF(task->segment.size, 16 * KIB);
}

/* Rather than wait for a segment, the consumer's thread decodes a later one. */
static void await_task(struct pipeline *pipeline, size_t index)
{
    struct thread_pool *threads = pipeline->options->threads;
    struct task *tasks = pipeline->tasks.items;
    const size_t wanted = index + (size_t)thread_pool_jobs(threads) * SEGMENTS_AHEAD_PER_JOB;
    while (pipeline->started < pipeline->tasks.count &&
           (pipeline->started < wanted ||
            pipeline->bytes_ahead + size_of(&tasks[pipeline->started]) <= BYTES_AHEAD)) {
        struct task *task = &tasks[pipeline->started++];
        pipeline->bytes_ahead += size_of(task);
        task_start(threads, &task->decoding, decode_segment, task);
    }
    pipeline->bytes_ahead -= size_of(&tasks[index]);
    for (size_t i = index; i < pipeline->started && !task_is_finished(&tasks[index].decoding); i++)
        task_help(&tasks[i].decoding);
    task_finish(&tasks[index].decoding);
}

static void recycle(struct pipeline *pipeline, struct task *task)
{
    pthread_mutex_lock(&pipeline->lock);
    if (task->decoded)
        vec_push(&pipeline->spare, task->decoded);
    task->decoded = NULL;
    pthread_mutex_unlock(&pipeline->lock);
}

static uint64_t next_time(const struct task *task)
{
    return MIN_OF(task->decoded->stints.items[task->next_stint].order.time, task->time_limit);
}

static bool deliver_stint(struct task *task, struct step_consumer consumer)
{
    const struct decoded_segment *decoded = task->decoded;
    const struct stint *stint = &decoded->stints.items[task->next_stint++];
    return stint->step_count == 0 ||
           consumer.take(consumer.context, stint, decoded->steps.items + stint->first_step,
                         stint->step_count);
}

/* Threads move between CPUs, so the buffers' stints are merged by time. */
static void consume(struct pipeline *pipeline, struct step_consumer consumer)
{
    VEC(struct task *) open = {0};
    size_t opened = 0;
    for (bool goes_on = true; goes_on && (open.count || opened < pipeline->tasks.count);) {
        size_t earliest = 0;
        for (size_t i = 1; i < open.count; i++)
            if (next_time(open.items[i]) < next_time(open.items[earliest]))
                earliest = i;
        if (opened < pipeline->tasks.count &&
            (open.count == 0 ||
             pipeline->tasks.items[opened].segment.order < next_time(open.items[earliest]))) {
            await_task(pipeline, opened);
            vec_push(&open, &pipeline->tasks.items[opened++]);
            if (pipeline->options->progress)
                pipeline->options->progress("decoding the trace", opened, pipeline->tasks.count);
            continue;
        }
        struct task *task = open.items[earliest];
        goes_on = deliver_stint(task, consumer);
        if (task->next_stint == task->decoded->stints.count) {
            recycle(pipeline, task);
            memmove(open.items + earliest, open.items + earliest + 1,
                    (--open.count - earliest) * sizeof *open.items);
        }
    }
    vec_free(&open);
}

static void free_pipeline(struct pipeline *pipeline)
{
    vec_foreach (task, &pipeline->tasks)
        recycle(pipeline, task);
    vec_foreach (decoded, &pipeline->spare) {
        vec_free(&(*decoded)->steps);
        vec_free(&(*decoded)->stints);
        free(*decoded);
    }
    vec_free(&pipeline->spare);
    vec_free(&pipeline->idle);
    vec_free(&pipeline->tasks);
}

void trace_decode(struct trace_recording *recording, struct code_graph *graph,
                  const struct decode_options *options, struct step_consumer consumer)
{
    struct pipeline pipeline = {.recording = recording,
                                .graph = graph,
                                .options = options,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    plan(&pipeline, recording);
    const size_t worker_count =
        MIN_OF(thread_pool_jobs(options->threads), MAX_OF(pipeline.tasks.count, 1));
    AUTO_FREE struct worker *workers = xcalloc(worker_count, sizeof *workers);
    for (size_t i = 0; i < worker_count; i++) {
        workers[i].follower = follower_create(recording, graph, options->marks_bias);
        vec_push(&pipeline.idle, &workers[i]);
    }

    consume(&pipeline, consumer);

    /* From the last, so that no thread begins one while this waits for another. */
    while (pipeline.started)
        task_cancel(&pipeline.tasks.items[--pipeline.started].decoding);
    for (size_t i = 0; i < worker_count; i++) {
        free(workers[i].follower);
        if (workers[i].workspace)
            recording->format->free_workspace(workers[i].workspace);
    }
    free_pipeline(&pipeline);
}
