/* Stacks that are hard to unwind. Usage: stack_shapes SHAPE [DEPTH] */
#include "spin.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MILLISECONDS = 50
};

KEEP static void descend_small(long depth)
{
    depth > 1 ? descend_small(depth - 1) : spin(MILLISECONDS);
    STAY();
}

KEEP static void descend_1k(long depth)
{
    char room[1024];
    depth > 1 ? descend_1k(depth - 1) : spin(MILLISECONDS);
    __asm__ volatile("" : : "r"(room) : "memory");
}

KEEP static void huge_frame(void)
{
    char room[128 * 1024];
    spin(MILLISECONDS);
    __asm__ volatile("" : : "r"(room) : "memory");
}

KEEP static void read_clock(void)
{
    struct timespec now;
    for (const long end = thread_time_us() + MILLISECONDS * 1000L; thread_time_us() < end;)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
}

static volatile sig_atomic_t is_handled;

KEEP static void handler(int number)
{
    spin(MILLISECONDS);
    is_handled = number;
}

/* The timer counts only user time, and nearly all of that passes in the loop. */
KEEP static void interrupted(int flags)
{
    static char other_stack[256 * 1024];
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 5000}, NULL);
    while (!is_handled)
        continue;
}

KEEP static void in_child(void)
{
    spin(MILLISECONDS);
    _exit(0);
}

KEEP static void fork_twice(const char *self)
{
    if (fork() == 0)
        in_child();
    if (fork() == 0)
        _exit(execl(self, self, "small", "1", NULL));
    while (wait(NULL) > 0)
        continue;
}

static void *do_nothing(void *argument)
{
    return argument;
}

KEEP static void start_threads(void)
{
    for (int i = 0; i < 500; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, do_nothing, NULL) == 0)
            pthread_join(thread, NULL);
    }
}

int main(int argc, char **argv)
{
    const char *shape = argc > 1 ? argv[1] : "";
    const long depth = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    if (strcmp(shape, "small") == 0)
        descend_small(depth);
    else if (strcmp(shape, "1k") == 0)
        descend_1k(depth);
    else if (strcmp(shape, "huge") == 0)
        huge_frame();
    else if (strcmp(shape, "clock") == 0)
        read_clock();
    else if (strcmp(shape, "signal") == 0)
        interrupted(0);
    else if (strcmp(shape, "altstack") == 0)
        interrupted(SA_ONSTACK);
    else if (strcmp(shape, "fork") == 0)
        fork_twice(argv[0]);
    else if (strcmp(shape, "threads") == 0)
        start_threads();
    else
        return 2;
    return 0;
}
