/* Serves 600 quick requests. One of them computes for 60 ms, and one sleeps for 300 ms, while
   another thread computes throughout the first of those. With an argument, it calls an
   empty function instead. */
#include "../spin.h"

#include <pthread.h>
#include <unistd.h>

KEEP static void rebuild_index(void)
{
    BURN(60);
}

KEEP static void await_disk(void)
{
    usleep(300000);
    STAY();
}

KEEP static void *bystander(void *unused)
{
    BURN(60);
    return unused;
}

KEEP void serve(int request)
{
    if (request == 200)
        rebuild_index();
    if (request == 400)
        await_disk();
    STAY();
}

KEEP void idle(void)
{
    /* Gives the entry and the return a place each. */
    volatile int unused = 0;
    (void)unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1) {
        for (int i = 0; i < 3000; i++)
            idle();
        rebuild_index();
        return 0;
    }
    pthread_t thread;
    for (int request = 0; request < 600; request++) {
        if (request == 200)
            pthread_create(&thread, NULL, bystander, NULL);
        serve(request);
        if (request % 20 == 0)
            usleep(2000); /* lets the recorder keep up */
    }
    return pthread_join(thread, NULL);
}
