#include "sampler/output/spool.h"

#include "sampler/kernel.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

static const uint64_t IDLE_INTERVAL_NS = NS_PER_SECOND / 4;

struct spool {
    struct spool_consumer consumer;
    size_t limit;
    pthread_t thread;
    atomic_bool has_failed;
    struct error error; /* the thread's, until it is joined */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    byte_buffer waiting;
    bool is_finishing;
};

/* Swaps the waiting records for `batch`'s storage. False when there will be no more. */
static bool take_batch(struct spool *spool, byte_buffer *batch)
{
    const uint64_t until_ns = monotonic_ns() + IDLE_INTERVAL_NS;
    const struct timespec until = {(time_t)(until_ns / NS_PER_SECOND),
                                   (long)(until_ns % NS_PER_SECOND)};
    pthread_mutex_lock(&spool->lock);
    while (spool->waiting.count == 0 && !spool->is_finishing &&
           pthread_cond_clockwait(&spool->changed, &spool->lock, CLOCK_MONOTONIC, &until) !=
               ETIMEDOUT)
        continue;
    const bool goes_on = spool->waiting.count > 0 || !spool->is_finishing;
    const byte_buffer taken = spool->waiting;
    spool->waiting = *batch;
    spool->waiting.count = 0;
    pthread_mutex_unlock(&spool->lock);
    *batch = taken;
    return goes_on;
}

static void *consume(void *argument)
{
    struct spool *spool = argument;
    const struct spool_consumer *consumer = &spool->consumer;
    AUTO_BUFFER byte_buffer batch = {0};
    bool succeeded = consumer->begin(consumer->context, &spool->error);
    while (succeeded && take_batch(spool, &batch))
        succeeded = consumer->store(consumer->context, buffer_bytes(&batch), &spool->error);
    spool->has_failed = !succeeded;
    return NULL;
}

struct spool *spool_start(struct spool_consumer consumer, size_t limit, struct error *error)
{
    struct spool *spool = xmalloc(sizeof *spool);
    *spool = (struct spool){.consumer = consumer,
                            .limit = limit,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};
    const int failure = pthread_create(&spool->thread, NULL, consume, spool);
    if (!failure)
        return spool;
    free(spool);
    error_set_errno(error, failure, "cannot start a thread");
    return NULL;
}

bool spool_finish(struct spool *spool, struct error *error)
{
    pthread_mutex_lock(&spool->lock);
    spool->is_finishing = true;
    pthread_mutex_unlock(&spool->lock);
    pthread_cond_signal(&spool->changed);
    pthread_join(spool->thread, NULL);

    const bool succeeded = !spool->has_failed;
    if (!succeeded)
        *error = spool->error;
    buffer_free(&spool->waiting);
    free(spool);
    return succeeded;
}

byte_buffer *spool_begin_round(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    return &spool->waiting;
}

void spool_end_round(struct spool *spool)
{
    const bool has_records = spool->waiting.count > 0;
    pthread_mutex_unlock(&spool->lock);
    if (has_records)
        pthread_cond_signal(&spool->changed);
}

bool spool_is_full(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    const bool is_full = spool->waiting.count >= spool->limit;
    pthread_mutex_unlock(&spool->lock);
    return is_full;
}

bool spool_has_failed(const struct spool *spool)
{
    return spool->has_failed;
}
