/*
 * Burns CPU in a thread, a forked child and the main thread, each under a function of its own.
 * With an argument, the thread waits for a byte on stdin after it has printed a line.
 */
#include "spin.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

KEEP static void *in_thread(void *waits)
{
    if (waits) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    spin(100);
    return NULL;
}

KEEP static void in_child(void)
{
    spin(100);
    _exit(0);
}

KEEP static void in_parent(void)
{
    spin(100);
    STAY();
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, argc > 1 ? argv : NULL);
    pthread_join(thread, NULL);
    if (fork() == 0)
        in_child();
    in_parent();
    wait(NULL);
    return 0;
}
