/* Burning CPU time for a known while, in a function that keeps its own frame. */
#pragma once

#include <time.h>

/* Neither inlined nor cloned. */
#if defined(__clang__)
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

/* After a call, keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static inline __attribute__((always_inline)) long thread_time_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Counts this thread's CPU time, so a busy machine does not change the result. */
#define BURN(milliseconds)                                                                    \
    for (const long end_ = thread_time_us() + (milliseconds)*1000L; thread_time_us() < end_;) \
        for (int round_ = 0; round_ < 300000; round_++)                                       \
    STAY()

KEEP __attribute__((unused)) static void spin(long milliseconds)
{
    BURN(milliseconds);
}
