#include "sampler/emulated/session.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct session *session_map(int fd)
{
    struct session *session =
        mmap(NULL, sizeof *session, PROT_READ | PROT_WRITE, MAP_SHARED, fd, SESSION_FILE_OFFSET);
    if (session == MAP_FAILED)
        return NULL;
    madvise(session, sizeof *session, MADV_DONTDUMP);
    return session;
}

void session_unmap(struct session *session)
{
    if (session)
        munmap(session, sizeof *session);
}

struct channel *session_reserve_channel(struct session *session)
{
    for (uint32_t index = 0; index < MAX_CHANNELS; index++) {
        struct channel *channel = &session->channels[index];
        uint32_t state = CHANNEL_FREE;
        if (!atomic_compare_exchange_strong(&channel->state, &state, CHANNEL_RESERVED))
            continue;
        uint32_t count = session->channel_count;
        while (count <= index &&
               !atomic_compare_exchange_weak(&session->channel_count, &count, index + 1))
            continue;
        life_sign_init(&channel->alive);
        return channel;
    }
    return NULL;
}

void life_sign_init(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

bool life_sign_has_ended(pthread_mutex_t *mutex)
{
    const int result = pthread_mutex_trylock(mutex);
    if (result == 0 || result == EOWNERDEAD)
        pthread_mutex_unlock(mutex);
    return result == EOWNERDEAD;
}

void futex_wait(_Atomic uint32_t *futex, uint32_t seen, uint32_t timeout_ms)
{
    const struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    syscall(SYS_futex, futex, FUTEX_WAIT, seen, &timeout, NULL, 0);
}

void futex_bump(_Atomic uint32_t *futex)
{
    atomic_fetch_add(futex, 1);
    syscall(SYS_futex, futex, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

uint64_t session_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}
