/*
 * The threads of an analysis. A pool of N jobs has N - 1 threads, as its owner's thread works too,
 * however deeply tasks start other tasks. A task that no thread has begun is run by whoever needs
 * it, so results never depend on the number of jobs. NULL is a pool of one job.
 */
#pragma once

#include "core/base/base.h"

#include <sys/queue.h>

struct thread_pool;

/* The caller owns it. Zero is a finished task. It must not move between starting and finishing. */
struct pool_task {
    void (*run)(void *context);
    void *context;
    struct thread_pool *pool;
    uint64_t id;
    uint64_t parent_id; /* of the task that started it, or zero */
    TAILQ_ENTRY(pool_task) in_queue;
    enum {
        TASK_FINISHED,
        TASK_WAITING,
        TASK_RUNNING
    } state;
};

/* The CPUs that this process may use. */
unsigned thread_pool_default_jobs(void);

/* Threads start only once there is work for them. All tasks must be finished before the end. */
struct thread_pool *thread_pool_create(unsigned jobs);
void thread_pool_destroy(struct thread_pool *pool);

unsigned thread_pool_jobs(const struct thread_pool *pool);

/* Calls `run` once for each index below `count`, starting them in order, and waits for all. */
void thread_pool_for(struct thread_pool *pool, size_t count,
                     void (*run)(void *context, size_t index), void *context);

/* The same in pieces, for items that are too small to be handed out one by one. */
void thread_pool_for_ranges(struct thread_pool *pool, size_t count, size_t piece_size,
                            void (*run)(void *context, size_t first, size_t end), void *context);

/* Free threads take tasks in the order of these calls. Tasks may call everything below. */
void task_start(struct thread_pool *pool, struct pool_task *task, void (*run)(void *context),
                void *context);

bool task_is_finished(const struct pool_task *task);

/* Runs the task here unless another thread has begun it. Does not wait. */
void task_help(struct pool_task *task);

/* Afterwards the task has run. While another thread runs it, this one runs what it starts. */
void task_finish(struct pool_task *task);

/* The same, except that a task which has not begun never will. */
void task_cancel(struct pool_task *task);
