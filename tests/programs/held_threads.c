/* To be preloaded. A new thread does not begin for as long as there is a file named "hold". */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct start {
    void *(*routine)(void *);
    void *argument;
};

static void *begin(void *context)
{
    const struct start start = *(const struct start *)context;
    free(context);
    while (access("hold", F_OK) == 0)
        usleep(1000);
    return start.routine(start.argument);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                   void *argument)
{
    typeof(&pthread_create) const create = dlsym(RTLD_NEXT, "pthread_create");
    struct start *start = malloc(sizeof *start);
    if (!start)
        abort();
    *start = (struct start){routine, argument};
    return create(thread, attributes, begin, start);
}
