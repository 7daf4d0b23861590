/*
 * Many threads or processes, as the first argument says.
 *
 *   brief   600 processes, one after the other, each of which works for 0.5 ms in blink(); then
 *           works for 300 ms in steady()
 *   naps    200 threads that each sleep 20 times
 */
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))

static volatile long sink;

static long cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000L + now.tv_nsec / 1000;
}

KEEP static void work(long us)
{
    for (const long end = cpu_us() + us; cpu_us() < end;)
        for (int i = 0; i < 10000; i++)
            sink += i;
}

KEEP static void blink(void)
{
    work(500);
    sink += 1;
}

KEEP static void steady(void)
{
    work(300000);
    sink += 2;
}

static void *nap(void *unused)
{
    for (int i = 0; i < 20; i++)
        usleep(1000);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "brief") == 0) {
        for (int i = 0; i < 600; i++) {
            if (fork() == 0) {
                blink();
                _exit(0);
            }
            wait(NULL);
        }
        steady();
        return 0;
    }
    pthread_t threads[200];
    for (int i = 0; i < 200; i++)
        pthread_create(&threads[i], NULL, nap, NULL);
    for (int i = 0; i < 200; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
