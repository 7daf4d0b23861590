#include "cli/browser/job.h"

#include "cli/browser/pages/pages.h"
#include "cli/terminal/progress.h"

#include <stdatomic.h>
#include <time.h>

static struct {
    atomic_bool is_cancelled;
    atomic_bool has_begun; /* before that, the recording is being loaded in the open */
    const char *_Atomic activity;
    atomic_uint percent;
    uint64_t started_at;
} current;

static uint64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static void note_progress(const char *activity, uint64_t done, uint64_t total)
{
    if (!current.has_begun)
        progress_show(activity, done, total);
    current.percent = (unsigned)percent_of(done, total);
    current.activity = done < total ? activity : NULL;
}

void jobs_prepare(struct analyzer_options *options)
{
    options->progress = note_progress;
    options->is_cancelled = &current.is_cancelled;
}

static void *run_job(void *context)
{
    struct job *job = context;
    struct stage *stage = job->scene->stage;
    const struct profile *const shown = job->scene->base;
    if (job->filters)
        job->new_scene = scene_create(stage, job->filters, &job->error);
    struct scene *scene = job->filters ? job->new_scene : job->scene;
    if (scene && !current.is_cancelled)
        job->page = page_for(scene, &job->link, &job->error);
    if (!job->page) {
        scene_destroy(job->new_scene);
        job->new_scene = NULL;
    }
    const struct profile *const needed[] = {stage->whole, shown,
                                            job->new_scene ? job->new_scene->base : NULL};
    analyzer_keep_only(stage->analysis->analyzer, needed, ARRAY_COUNT(needed));
    return NULL;
}

void job_start(struct job *job)
{
    current.is_cancelled = false;
    current.has_begun = true;
    current.activity = NULL;
    current.started_at = now_ns(CLOCK_MONOTONIC);
    if (pthread_create(&job->thread, NULL, run_job, job) != 0) {
        job->thread = pthread_self();
        run_job(job);
    }
}

bool job_wait(struct job *job, unsigned milliseconds)
{
    const uint64_t end = now_ns(CLOCK_REALTIME) + milliseconds * (NS_PER_SECOND / 1000);
    const struct timespec deadline = {(time_t)(end / NS_PER_SECOND), (long)(end % NS_PER_SECOND)};
    return pthread_equal(job->thread, pthread_self()) ||
           pthread_timedjoin_np(job->thread, NULL, &deadline) == 0;
}

void job_cancel(void)
{
    current.is_cancelled = true;
}

void job_append_progress(byte_buffer *out)
{
    const char *activity = current.activity;
    buffer_printf(out, "Working for %.1f s",
                  (double)(now_ns(CLOCK_MONOTONIC) - current.started_at) / NS_PER_SECOND);
    if (activity)
        buffer_printf(out, "; %s: %u%%", activity, current.percent);
}
