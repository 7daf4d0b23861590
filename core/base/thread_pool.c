#include "core/base/thread_pool.h"

#include "core/base/vec.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct thread_pool {
    unsigned jobs;
    pthread_mutex_t lock;    /* guards the rest, and the states of its tasks */
    pthread_cond_t has_work; /* for threads without a task */
    pthread_cond_t changed;  /* for those that wait for one to finish */
    TAILQ_HEAD(, pool_task) queue;
    uint64_t last_id;
    VEC(pthread_t) threads;
    bool is_ending;
};

struct loop {
    atomic_size_t next;
    size_t count;
    void (*run)(void *context, size_t index);
    void *context;
};

static _Thread_local uint64_t running_task_id;

unsigned thread_pool_default_jobs(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : 1;
}

struct thread_pool *thread_pool_create(unsigned jobs)
{
    if (jobs <= 1)
        return NULL;
    struct thread_pool *pool = xmalloc(sizeof *pool);
    *pool = (struct thread_pool){.jobs = jobs,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .has_work = PTHREAD_COND_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&pool->queue);
    return pool;
}

void thread_pool_destroy(struct thread_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_ending = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    vec_foreach (thread, &pool->threads)
        pthread_join(*thread, NULL);
    vec_free(&pool->threads);
    free(pool);
}

unsigned thread_pool_jobs(const struct thread_pool *pool)
{
    return pool ? pool->jobs : 1;
}

/* It is called, and returns, with the lock held. */
static void run_waiting(struct thread_pool *pool, struct pool_task *task)
{
    TAILQ_REMOVE(&pool->queue, task, in_queue);
    task->state = TASK_RUNNING;
    const uint64_t outer_id = running_task_id;
    running_task_id = task->id;
    pthread_mutex_unlock(&pool->lock);
    task->run(task->context);
    pthread_mutex_lock(&pool->lock);
    running_task_id = outer_id;
    task->state = TASK_FINISHED;
    pthread_cond_broadcast(&pool->changed);
}

static void *serve(void *argument)
{
    struct thread_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_ending) {
        if (TAILQ_EMPTY(&pool->queue))
            pthread_cond_wait(&pool->has_work, &pool->lock);
        else
            run_waiting(pool, TAILQ_FIRST(&pool->queue));
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

void task_start(struct thread_pool *pool, struct pool_task *task, void (*run)(void *context),
                void *context)
{
    *task =
        (struct pool_task){run, context, pool, .parent_id = running_task_id, .state = TASK_WAITING};
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    task->id = ++pool->last_id;
    TAILQ_INSERT_TAIL(&pool->queue, task, in_queue);
    /* A thread that cannot be started only leaves more for the others. */
    pthread_t thread;
    if (pool->threads.count < pool->jobs - 1 && pthread_create(&thread, NULL, serve, pool) == 0)
        vec_push(&pool->threads, thread);
    pthread_cond_signal(&pool->has_work);
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}

bool task_is_finished(const struct pool_task *task)
{
    if (!task->pool)
        return task->state == TASK_FINISHED;
    pthread_mutex_lock(&task->pool->lock);
    const bool is_finished = task->state == TASK_FINISHED;
    pthread_mutex_unlock(&task->pool->lock);
    return is_finished;
}

/* Any other task might need a lock that this thread holds, or a task that it is in the midst of. */
static void wait_and_run_children(struct thread_pool *pool, const struct pool_task *task)
{
    while (task->state == TASK_RUNNING) {
        struct pool_task *child = TAILQ_FIRST(&pool->queue);
        while (child && child->parent_id != task->id)
            child = TAILQ_NEXT(child, in_queue);
        if (child)
            run_waiting(pool, child);
        else
            pthread_cond_wait(&pool->changed, &pool->lock);
    }
}

static void settle(struct pool_task *task, bool runs, bool waits)
{
    struct thread_pool *pool = task->pool;
    if (!pool) {
        if (task->state == TASK_WAITING && runs)
            task->run(task->context);
        task->state = TASK_FINISHED;
        return;
    }
    pthread_mutex_lock(&pool->lock);
    if (task->state == TASK_WAITING && runs) {
        run_waiting(pool, task);
    } else if (task->state == TASK_WAITING) {
        TAILQ_REMOVE(&pool->queue, task, in_queue);
        task->state = TASK_FINISHED;
    } else if (waits) {
        wait_and_run_children(pool, task);
    }
    pthread_mutex_unlock(&pool->lock);
}

void task_help(struct pool_task *task)
{
    settle(task, true, false);
}

void task_finish(struct pool_task *task)
{
    settle(task, true, true);
}

void task_cancel(struct pool_task *task)
{
    settle(task, false, true);
}

static void run_indices(void *context)
{
    struct loop *loop = context;
    for (size_t index; (index = loop->next++) < loop->count;)
        loop->run(loop->context, index);
}

void thread_pool_for(struct thread_pool *pool, size_t count,
                     void (*run)(void *context, size_t index), void *context)
{
    if (count == 0)
        return;
    struct loop loop = {.count = count, .run = run, .context = context};
    const size_t width = MIN_OF(count, thread_pool_jobs(pool));
    AUTO_FREE struct pool_task *shares = xcalloc(width, sizeof *shares);
    for (size_t i = 1; i < width; i++)
        task_start(pool, &shares[i], run_indices, &loop);
    run_indices(&loop);
    for (size_t i = 1; i < width; i++)
        task_cancel(&shares[i]);
}

struct ranges {
    size_t count;
    size_t piece_size;
    void (*run)(void *context, size_t first, size_t end);
    void *context;
};

static void run_range(void *context, size_t piece)
{
    const struct ranges *ranges = context;
    const size_t first = piece * ranges->piece_size;
    ranges->run(ranges->context, first, MIN_OF(first + ranges->piece_size, ranges->count));
}

void thread_pool_for_ranges(struct thread_pool *pool, size_t count, size_t piece_size,
                            void (*run)(void *context, size_t first, size_t end), void *context)
{
    thread_pool_for(pool, (count + piece_size - 1) / piece_size, run_range,
                    &(struct ranges){count, piece_size, run, context});
}
