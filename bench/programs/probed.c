/*
 * probed calls|checks|allocates: prints the CPU time of one call in nanoseconds, from the best of
 * several batches. On x86 the return of calls() has to be stepped, and that of checks() does not.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    BATCHES = 20,
    CALLS = 1000,
};

static void *volatile kept;
static volatile int sink;

__attribute__((noinline)) static void inner(int value)
{
    sink = value;
}

__attribute__((noinline)) void calls(int value)
{
    inner(value);
    sink = 0;
}

__attribute__((noinline)) void checks(int value)
{
    inner(value);
    if (sink < 0)
        abort();
}

__attribute__((noinline)) void allocates(int value)
{
    kept = malloc(16 + (size_t)value % 64);
    free(kept);
}

static uint64_t cpu_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    void (*const function)(int) = strcmp(name, "calls") == 0    ? calls
                                  : strcmp(name, "checks") == 0 ? checks
                                                                : allocates;
    uint64_t best_ns = UINT64_MAX;
    for (int batch = 0; batch < BATCHES; batch++) {
        const uint64_t start = cpu_time_ns();
        for (int i = 0; i < CALLS; i++)
            function(i);
        const uint64_t ns = cpu_time_ns() - start;
        best_ns = ns < best_ns ? ns : best_ns;
    }
    printf("%.1f\n", (double)best_ns / CALLS);
    return 0;
}
