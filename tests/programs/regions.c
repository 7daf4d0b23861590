/*
 * Phases whose names tell which part of a run a recording holds.
 *
 *   steer     asks through descriptors 8 and 9 to record only inside(), twice, and prints the time
 *             that it gave that. A second thread sleeps throughout.
 *   drift     runs early(), then loads a library and runs in that for five times as long
 *   serve N   handles requests, of which number N sleeps for 300 ms; then runs afterwards()
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))

static volatile long sink;

static long now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static inline __attribute__((always_inline)) void spin(long ms)
{
    for (const long end = now_ns(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000;
         now_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int i = 0; i < 100000; i++)
            sink += i;
}

#ifdef LIBRARY
void late(void);
void late(void)
{
    spin(300);
}
#else
#define PHASE(name, ms)         \
    KEEP static void name(void) \
    {                           \
        spin(ms);               \
        sink += __LINE__;       \
    }
PHASE(outside, 60)
PHASE(inside, 40)
PHASE(early, 60)
PHASE(afterwards, 60)

KEEP static void *doze(void *unused)
{
    pause();
    sink++;
    return unused;
}

static void ask(const char *command)
{
    char answer[5];
    if (write(8, command, strlen(command)) < 0 || read(9, answer, 5) != 5 ||
        memcmp(answer, "ack\n", 5) != 0)
        exit(3);
}

/* Each call spans an edge of a period. */
KEEP static void cross(const char *command, int sleep_us)
{
    ask(command);
    usleep(sleep_us);
    sink++;
}

static void steer(void)
{
    long recorded_ns = 0;
    for (int round = 0; round < 2; round++) {
        outside();
        const long start_ns = now_ns(CLOCK_MONOTONIC);
        cross("enable\n", 0);
        inside();
        cross("disable\n", 0);
        recorded_ns += now_ns(CLOCK_MONOTONIC) - start_ns;
        usleep(100000);
    }
    printf("%ld\n", recorded_ns);
}

KEEP static void flush_log(void)
{
    usleep(300000);
    sink++;
}

KEEP static void handle(int request, int slow_one)
{
    if (request == slow_one)
        flush_log();
    sink++;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_create(&thread, NULL, doze, NULL);
    if (strcmp(argv[1], "steer") == 0) {
        steer();
    } else if (strcmp(argv[1], "drift") == 0) {
        early();
        if (argc > 2)
            ask(argv[2]);
        outside();
        ((void (*)(void))dlsym(dlopen("./late.so", RTLD_NOW), "late"))();
    } else {
        usleep(200000); /* breakpoints come a little after the start */
        for (int request = 1; request <= 200; request++)
            handle(request, atoi(argv[2]));
        afterwards();
    }
    return 0;
}
#endif
