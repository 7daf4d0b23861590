/* Serves 600 quick requests. One of them computes for 60 ms, and one sleeps for 300 ms, while
   another thread computes throughout the first of those. */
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

int main(void)
{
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
