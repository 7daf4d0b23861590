/*
 * Sleeps and works for known times, and prints how long each wait really took.
 *
 *     sleeps          short_nap 3 x 50 ms, long_nap 300 ms, 100 ms of work, and a thread that waits
 *     sleeps attach   says "ready", then waits in await_input until its input ends
 */
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define DISTINCT __attribute__((noinline))

static const long MS = 1000000;
static int channel[2];

static long now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

DISTINCT static long nap(long ms)
{
    const long start = now_ns(CLOCK_MONOTONIC);
    nanosleep(&(struct timespec){.tv_nsec = ms * MS}, NULL);
    return now_ns(CLOCK_MONOTONIC) - start;
}

DISTINCT static void short_nap(void)
{
    long total = 0;
    for (int i = 0; i < 3; i++)
        total += nap(50);
    printf("\"short_nap\": %ld, ", total);
}

DISTINCT static void long_nap(void)
{
    printf("\"long_nap\": %ld, ", nap(300));
}

DISTINCT static void work(void)
{
    const long end = now_ns(CLOCK_THREAD_CPUTIME_ID) + 100 * MS;
    while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

DISTINCT static long await_input(int fd)
{
    const long start = now_ns(CLOCK_MONOTONIC);
    char byte;
    return read(fd, &byte, 1) < 0 ? 0 : now_ns(CLOCK_MONOTONIC) - start;
}

static void *listener(void *result)
{
    *(long *)result = await_input(channel[0]);
    return NULL;
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1) {
        puts("ready");
        fflush(stdout);
        return await_input(STDIN_FILENO) == 0;
    }
    const long start = now_ns(CLOCK_MONOTONIC);
    long listened;
    pthread_t thread;
    if (pipe(channel) != 0 || pthread_create(&thread, NULL, listener, &listened) != 0)
        return 1;
    printf("{");
    short_nap();
    work();
    long_nap();
    close(channel[1]);
    pthread_join(thread, NULL);
    printf("\"await_input\": %ld, \"main\": %ld}\n", listened, now_ns(CLOCK_MONOTONIC) - start);
    return 0;
}
