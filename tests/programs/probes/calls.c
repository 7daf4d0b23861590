/* Functions whose calls are known by construction. The first argument picks a scene. */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

static volatile long sink;

APART static long leaf(long value)
{
    sink = value;
    return value + 1;
}

APART static long recurse(long depth)
{
    if (depth)
        sink = recurse(depth - 1);
    return sink;
}

APART static void from_first(void)
{
    for (int i = 0; i < 30; i++)
        sink = recurse(4);
}

APART static void from_second(void)
{
    for (int i = 0; i < 10; i++)
        sink = recurse(0);
}

static void *call_leaf(void *count)
{
    for (long i = 0; i < *(const long *)count; i++)
        leaf(i);
    return NULL;
}

/* 1,000 calls: by this thread, and by three threads that start and end one after the other. */
static void use_threads(void)
{
    long count = 250;
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, call_leaf, &count);
        pthread_join(thread, NULL);
    }
    call_leaf(&count);
}

/* 1,000 calls in each of 2^depth processes. */
static void use_processes(int depth)
{
    if (!depth) {
        use_threads();
        return;
    }
    if (fork() == 0) {
        use_processes(depth - 1);
        _exit(0);
    }
    wait(NULL);
    use_processes(depth - 1);
}

static void *wait_then_call(void *barrier)
{
    pthread_barrier_wait(barrier);
    return call_leaf(&(long){500});
}

/* 2,500 calls once the file "go" exists: by an old thread, new threads and a new process. */
static void await_tracer(void)
{
    pthread_barrier_t barrier;
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, wait_then_call, &barrier);
    (void)fclose(fopen("ready", "w"));
    for (int i = 0; i < 10000 && access("go", F_OK) != 0; i++)
        usleep(10000);
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
    use_processes(1);
    (void)fclose(fopen("done", "w"));
}

APART static int nap(void)
{
    return usleep(20000); /* a tail call through the PLT */
}

APART static int forward(void)
{
    return nap();
}

/* Its loop starts at its first instruction. */
APART static void count_down(volatile int *left)
{
    while (--*left)
        ;
}

static jmp_buf escape;

APART static void jumper(void)
{
    usleep(1000);
    longjmp(escape, 1);
}

APART static void deeper(void)
{
    volatile unsigned char room[512] = {0};
    jumper();
    sink = room[0];
}

static void use_longjmp(void)
{
    for (volatile int i = 0; i < 10; i++)
        if (!setjmp(escape))
            (i % 2 ? deeper : jumper)();
}

static ucontext_t scheduler, coroutines[2];

APART static void yielder(int which)
{
    swapcontext(&coroutines[which], &scheduler);
    sink++;
}

static void run_coroutine(int which)
{
    for (int i = 0; i < 10; i++)
        yielder(which);
}

static void use_coroutines(void)
{
    static char stacks[2][65536];
    for (int i = 0; i < 2; i++) {
        getcontext(&coroutines[i]);
        coroutines[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        coroutines[i].uc_link = &scheduler;
        makecontext(&coroutines[i], (void (*)(void))run_coroutine, 1, i);
    }
    for (int i = 0; i < 22; i++)
        swapcontext(&scheduler, &coroutines[i % 2]);
    printf("%ld\n", sink);
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    if (strcmp(scene, "nested") == 0) {
        from_first();
        from_second();
    } else if (strcmp(scene, "family") == 0) {
        use_processes(3);
    } else if (strcmp(scene, "attached") == 0) {
        await_tracer();
    } else if (strcmp(scene, "tails") == 0) {
        for (int i = 0; i < 3; i++) {
            sink = forward();
            count_down(&(volatile int){20});
        }
    } else if (strcmp(scene, "longjmp") == 0) {
        use_longjmp();
    } else if (strcmp(scene, "coroutines") == 0) {
        use_coroutines();
    }
    return 0;
}
