/*
 * The ./prog of the manual's examples. It does a fixed amount of work; given a number of seconds,
 * it goes on in short bursts for that long.
 */
#include "spin.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#if __has_include(<sys/sdt.h>)
#include <sys/sdt.h>
#else
#define STAP_PROBE1(provider, name, argument)
#endif

static void *volatile kept;

KEEP static void parse(void)
{
    for (size_t size = 1; size < 2000; size++) {
        kept = malloc(size);
        free(kept);
    }
}

KEEP static void count(void)
{
    for (int i = 0; i < 20000; i++)
        STAY();
}

static void (*volatile steps[])(void) = {parse, count};

KEEP static void eval(void)
{
    for (int i = 0; i < 8; i++) {
        STAP_PROBE1(prog, step, i);
        steps[i % 2]();
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *work(void *seconds)
{
    prctl(PR_SET_NAME, "worker-1");
    const double end = now() + *(const double *)seconds;
    for (int i = 0; i < 20; i++)
        eval();
    while (now() < end) {
        eval();
        usleep(3000);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 0;
    pthread_t worker;
    return pthread_create(&worker, NULL, work, &seconds) || pthread_join(worker, NULL);
}
