/*
 * Scenes that leave functions by other means than returning. After each round a scene calls
 * landmark(), whose stack shows whether the depth has come back. Usage: control SCENE
 */
#include "../spin.h"

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    ROUNDS = 1000,
    STACK_SIZE = 1 << 16
};

static volatile long sink;
static sigjmp_buf back;

KEEP static void landmark(void)
{
    sink++;
}

KEEP static void descend(int depth)
{
    if (depth == 0 && sink >= 0)
        siglongjmp(back, 1);
    if (depth > 0)
        descend(depth - 1);
    STAY();
}

KEEP static void jumps(void)
{
    for (volatile int round = 0; round < ROUNDS; round++) {
        if (!sigsetjmp(back, 0))
            descend(4);
        landmark();
    }
}

/* Only the outermost of its frames calls setjmp. */
KEEP static void nested(int depth)
{
    if (depth == 3 && sink >= 0)
        siglongjmp(back, 1);
    for (volatile int round = 0; depth < 3 && round < ROUNDS; round++) {
        if (depth > 0 || !sigsetjmp(back, 0))
            nested(depth + 1);
        landmark();
    }
}

KEEP static void nested_jumps(void)
{
    nested(0);
    STAY();
}

static volatile int handled;

KEEP static void within_handler(void)
{
    handled++;
}

KEEP static void handler(int number)
{
    within_handler();
    if (number == SIGUSR2)
        siglongjmp(back, 1);
}

KEEP static void signals(void)
{
    signal(SIGUSR1, handler);
    signal(SIGUSR2, handler);
    for (volatile int round = 0; round < ROUNDS; round++) {
        if (!sigsetjmp(back, 1))
            raise(round % 2 ? SIGUSR1 : SIGUSR2);
        landmark();
    }
}

/* Exits with the number of signals that it handled. */
KEEP static void timer(void)
{
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    do
        landmark();
    while (handled < 20);
    signal(SIGALRM, SIG_IGN);
    _exit(handled);
}

KEEP static long is_odd(long number);

KEEP static long is_even(long number)
{
    return number == 0 ? 1 : is_odd(number - 1);
}

KEEP static long is_odd(long number)
{
    return number == 0 ? 0 : is_even(number - 1);
}

KEEP static long last(long number)
{
    return number * sink;
}

KEEP static long middle(long number)
{
    return last(number + 1);
}

KEEP static long first(long number)
{
    return middle(number * 3);
}

KEEP static void tails(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        sink = is_even(100) + first(round);
        landmark();
        STAY();
    }
}

static ucontext_t contexts[3];

KEEP static void yield_to(int from, int to)
{
    swapcontext(&contexts[from], &contexts[to]);
    STAY();
}

KEEP static void produce(void)
{
    sink++;
}

KEEP static void consume(void)
{
    sink--;
}

KEEP static void producer(void)
{
    for (;;) {
        produce();
        yield_to(1, 2);
    }
}

KEEP static void consumer(void)
{
    for (;;) {
        consume();
        yield_to(2, 0);
    }
}

KEEP static void coroutines(void)
{
    static char stacks[3][STACK_SIZE];
    for (volatile int i = 1; i <= 2; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = STACK_SIZE};
        makecontext(&contexts[i], i == 1 ? producer : consumer, 0);
    }
    for (int round = 0; round < ROUNDS; round++) {
        yield_to(0, 1);
        landmark();
        STAY();
    }
}

KEEP static void forks(void)
{
    for (int round = 0; round < 10; round++) {
        if (fork() == 0) {
            landmark();
            _exit(0);
        }
        wait(NULL);
    }
}

KEEP static long fibonacci(long n)
{
    if (n < 2)
        return n;
    const long sum = fibonacci(n - 1) + fibonacci(n - 2);
    STAY();
    return sum;
}

KEEP static void tree(void)
{
    sink = fibonacci(27);
}

KEEP static void dive(long depth)
{
    if (depth > 1)
        dive(depth - 1);
    else
        landmark();
    STAY();
}

KEEP static void deep(void)
{
    dive(20000);
    STAY();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {
        {"jumps", jumps}, {"nested_jumps", nested_jumps}, {"signals", signals}, {"timer", timer},
        {"tails", tails}, {"coroutines", coroutines},     {"forks", forks},     {"tree", tree},
        {"deep", deep}};
    for (int word = 1; word < argc; word++)
        for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
            if (strcmp(argv[word], scenes[i].name) == 0)
                scenes[i].run();
    return 0;
}
