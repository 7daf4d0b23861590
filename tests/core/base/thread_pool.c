#include "core/base/thread_pool.h"

#include <criterion/criterion.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

/* A pool that is wrong often hangs. */
TestSuite(thread_pool, .timeout = 120);

enum {
    WIDTH = 12
};

struct nest {
    struct thread_pool *pool;
    atomic_uint threads_seen;
    unsigned visits[WIDTH][WIDTH]; /* plain, for ThreadSanitizer to watch */
};

struct row {
    struct nest *nest;
    size_t index;
};

static void visit_cell(void *context, size_t index)
{
    static _Thread_local const struct thread_pool *counted_for;
    const struct row *row = context;
    row->nest->threads_seen += counted_for != row->nest->pool;
    counted_for = row->nest->pool;
    row->nest->visits[row->index][index]++;
    usleep(500);
}

static void visit_row(void *context, size_t index)
{
    struct row row = {context, index};
    thread_pool_for(row.nest->pool, WIDTH, visit_cell, &row);
}

Test(thread_pool, nested_loops_do_everything_once_on_no_more_threads_than_jobs)
{
    struct nest nest = {.pool = thread_pool_create(3)};
    thread_pool_for(nest.pool, WIDTH, visit_row, &nest);
    thread_pool_for(nest.pool, 0, visit_row, &nest);
    for (size_t i = 0; i < (size_t)WIDTH * WIDTH; i++)
        cr_assert_eq(nest.visits[i / WIDTH][i % WIDTH], 1);
    cr_assert_leq(nest.threads_seen, 3);
    thread_pool_destroy(nest.pool);
}

/* A task that notes when and where it ran. */
struct witness {
    struct pool_task task;
    unsigned turn; /* from 1 */
    pid_t tid;
};

static atomic_uint turns;

static void bear_witness(void *context)
{
    struct witness *witness = context;
    witness->turn = ++turns;
    witness->tid = gettid();
}

static void start_witness(struct thread_pool *pool, struct witness *witness)
{
    task_start(pool, &witness->task, bear_witness, witness);
}

/* A pool of two jobs whose only thread is busy until `release` is posted. */
struct busy_pool {
    struct thread_pool *pool;
    struct pool_task task;
    sem_t has_begun;
    sem_t release;
    bool has_ended;
};

static void stay_busy(void *context)
{
    struct busy_pool *busy = context;
    sem_post(&busy->has_begun);
    sem_wait(&busy->release);
    usleep(10000);
    busy->has_ended = true;
}

static void occupy(struct busy_pool *busy, void (*run)(void *context))
{
    *busy = (struct busy_pool){.pool = thread_pool_create(2)};
    sem_init(&busy->has_begun, 0, 0);
    sem_init(&busy->release, 0, 0);
    task_start(busy->pool, &busy->task, run, busy);
    sem_wait(&busy->has_begun);
}

Test(thread_pool, tasks_run_in_order_unless_needed_sooner_or_cancelled)
{
    struct busy_pool busy;
    occupy(&busy, stay_busy);
    struct witness first = {0}, cancelled = {0}, needed = {0}, last = {0};
    start_witness(busy.pool, &first);
    start_witness(busy.pool, &cancelled);
    start_witness(busy.pool, &needed);
    start_witness(busy.pool, &last);
    task_cancel(&cancelled.task);
    task_finish(&cancelled.task);
    task_finish(&needed.task);
    sem_post(&busy.release);
    while (!task_is_finished(&last.task))
        usleep(1000);
    thread_pool_destroy(busy.pool);
    cr_assert(needed.turn == 1 && first.turn == 2 && last.turn == 3 && cancelled.turn == 0);
    cr_assert(needed.tid == gettid() && first.tid != gettid());
}

Test(thread_pool, cancelling_waits_for_a_running_task_and_helping_does_not)
{
    struct busy_pool busy;
    occupy(&busy, stay_busy);
    task_help(&busy.task);
    cr_assert(!task_is_finished(&busy.task));
    sem_post(&busy.release);
    task_cancel(&busy.task);
    cr_assert(busy.has_ended);
    thread_pool_destroy(busy.pool);
}

static void release_parent(void *context)
{
    struct busy_pool *busy = context;
    sem_post(&busy->release);
}

static void depend_on_child(void *context)
{
    struct busy_pool *busy = context;
    struct pool_task child;
    sem_post(&busy->has_begun);
    usleep(10000);
    task_start(busy->pool, &child, release_parent, busy);
    sem_wait(&busy->release);
    task_finish(&child);
}

Test(thread_pool, a_waiting_thread_runs_the_children_of_its_task_and_no_others)
{
    struct busy_pool busy;
    occupy(&busy, depend_on_child);
    struct witness stranger = {0};
    start_witness(busy.pool, &stranger);
    task_finish(&busy.task);
    task_cancel(&stranger.task);
    cr_assert_neq(stranger.tid, gettid());
    thread_pool_destroy(busy.pool);
}

static void witness_at(void *context, size_t index)
{
    bear_witness((struct witness *)context + index);
}

Test(thread_pool, one_job_runs_only_what_is_needed_in_order_on_the_callers_thread)
{
    struct thread_pool *pool = thread_pool_create(1);
    struct witness looped[WIDTH] = {0}, needed = {0}, cancelled = {0};
    start_witness(pool, &cancelled);
    start_witness(pool, &needed);
    thread_pool_for(pool, WIDTH, witness_at, looped);
    task_cancel(&cancelled.task);
    task_finish(&needed.task);
    task_finish(&needed.task);
    for (unsigned i = 0; i < WIDTH; i++)
        cr_assert(looped[i].turn == i + 1 && looped[i].tid == gettid());
    cr_assert(needed.turn == WIDTH + 1 && needed.tid == gettid() && cancelled.turn == 0);
    thread_pool_destroy(pool);
}

static void visit_range(void *visits, size_t first, size_t end)
{
    cr_assert(first < end && end - first <= WIDTH);
    for (size_t i = first; i < end; i++)
        ((unsigned *)visits)[i]++;
}

Test(thread_pool, ranges_cover_each_item_once)
{
    struct thread_pool *pool = thread_pool_create(3);
    for (size_t count = 0; count < 3 * (size_t)WIDTH; count++) {
        unsigned visits[4 * WIDTH] = {0};
        thread_pool_for_ranges(pool, count, WIDTH, visit_range, visits);
        for (size_t i = 0; i < ARRAY_COUNT(visits); i++)
            cr_assert_eq(visits[i], i < count);
    }
    thread_pool_destroy(pool);
}
