/*
 * Making a page, and first a scene if the filters change, on a thread of its own. Only that thread
 * uses the analyzer meanwhile, so there is one job at a time.
 */
#pragma once

#include "cli/browser/page.h"
#include "cli/browser/scene.h"

#include <pthread.h>

struct job {
    struct scene *scene;           /* borrowed */
    const struct filters *filters; /* borrowed; NULL to keep the scene's */
    struct link link;

    /* The results, which are the caller's. After a failure there are none. */
    struct scene *new_scene;
    struct page *page;
    struct error error;

    pthread_t thread;
};

/* Lets jobs see the analyzer's progress, and stop it. Before it is opened. */
void jobs_prepare(struct analyzer_options *options);

/* The job must not move until it has ended. */
void job_start(struct job *job);

/* Returns whether it has ended, after which it must not be waited for again. */
bool job_wait(struct job *job, unsigned milliseconds);

/* It may go on for a moment, and may still have results. */
void job_cancel(void);

/* Such as "decoding the trace: 40%, 2 s". */
void job_append_progress(byte_buffer *out);
