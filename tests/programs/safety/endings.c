/*
 * Programs that end badly, or are hard on a recorder. Each calls touch() a known number of times,
 * and each call makes one page fault, so that traces and page-fault samples have known answers.
 */
#include "../spin.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_THREADS = 1000,
    LARGEST_PAGE = 65536,
};

static pthread_barrier_t everyone;

KEEP static void touch(volatile char *page)
{
    *page = 1; /* NOLINT: one caller means to crash */
}

KEEP static void work(long count)
{
    char *page =
        mmap(NULL, LARGEST_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < count; i++) {
        touch(page);
        madvise(page, LARGEST_PAGE, MADV_DONTNEED);
    }
    munmap(page, LARGEST_PAGE);
}

/* Says that it has got here, and waits for a line or the end of its input. */
static void pause_at(const char *place)
{
    puts(place);
    fflush(stdout);
    getchar();
}

static void *in_thread(void *unused)
{
    pthread_barrier_wait(&everyone);
    work(1);
    return unused;
}

static void run_threads(long count)
{
    static pthread_t threads[MAX_THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_barrier_init(&everyone, NULL, (unsigned)count + 1);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], &small, in_thread, NULL) != 0)
            exit(99);
    pause_at("started");
    pthread_barrier_wait(&everyone);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void run_processes(long count)
{
    for (long i = 0; i < count; i++) {
        if (vfork() == 0) { /* NOLINT: it is the cheapest process there is */
            work(1);        /* NOLINT */
            _exit(0);
        }
        wait(NULL);
    }
}

/* Returns in a grandchild, once its parent has gone. */
static void daemonize(void)
{
    int parents[2];
    char byte;
    if (pipe(parents) != 0 || fork() != 0)
        _exit(3);
    setsid();
    if (fork() != 0)
        _exit(0);
    close(parents[1]);
    if (read(parents[0], &byte, 1) != 0)
        _exit(99);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 2 ? argv[1] : "";
    const long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    alarm(150); /* so that a failed test leaves no process behind */
    if (strcmp(mode, "threads") == 0) {
        run_threads(count);
        return 0;
    }
    if (strcmp(mode, "processes") == 0) {
        run_processes(count);
        return 0;
    }
    if (strcmp(mode, "daemon") == 0)
        daemonize();
    if (getenv("MAP_CODE") && mmap(NULL, LARGEST_PAGE, PROT_READ | PROT_EXEC,
                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        return 99;
    work(count);
    if (strcmp(mode, "pause") == 0) {
        pause_at("paused");
        work(argc > 3 ? strtol(argv[3], NULL, 10) : 0);
    }
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    if (strcmp(mode, "crash") == 0)
        touch(NULL);
    if (strcmp(mode, "killed") == 0)
        raise(SIGKILL);
    if (strcmp(mode, "_exit") == 0)
        _exit(5);
    puts("done");
    return 0;
}
