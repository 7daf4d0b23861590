/*
 * A parent that works for about 10 ms between 1,000 calls of a short child, ten times over. It
 * prints the CPU time of one such parent in nanoseconds, which without probes is the true value.
 */
#include <stdint.h>
#include <stdio.h>
#include <time.h>

enum {
    PARENTS = 10,
    CHILDREN = 1000,
    STEPS_PER_CHILD = 8000,
};

static volatile uint64_t sink;

__attribute__((noinline)) void child(uint64_t value)
{
    sink = value;
}

__attribute__((noinline)) void parent(void)
{
    uint64_t value = sink;
    for (int i = 0; i < CHILDREN; i++) {
        for (int step = 0; step < STEPS_PER_CHILD; step++)
            value = value * UINT64_C(6364136223846793005) + 1;
        child(value);
    }
    sink = 0;
}

static uint64_t cpu_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int main(void)
{
    const uint64_t start = cpu_time_ns();
    for (int i = 0; i < PARENTS; i++)
        parent();
    printf("%llu\n", (unsigned long long)((cpu_time_ns() - start) / PARENTS));
    return 0;
}
