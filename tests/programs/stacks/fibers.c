/* Runs on a stack of its own, which it enters as some library would. Usage: fibers WAY */
#include "../spin.h"

#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum {
    STACK_SIZE = 64 * 1024
};

void start_fiber(void *top, void (*function)(void));
void jump_to_fiber(void *top, void (*function)(void), void (*link)(void));

static volatile int goes_on = 1;

KEEP static void work(void)
{
    spin(40);
    if (goes_on)
        exit(0);
}

KEEP static void fiber(void)
{
    work();
    STAY();
}

KEEP static void after_fiber(void)
{
    abort();
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    /* What lies beyond the stack is other data, and not zero. */
    char *stack = memset(malloc(2 * STACK_SIZE), 0x5a, 2 * STACK_SIZE);
    static ucontext_t context;
    if (strcmp(way, "context") == 0 && getcontext(&context) == 0) {
        context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
        makecontext(&context, fiber, 0);
        setcontext(&context);
    } else if (strcmp(way, "stub") == 0) {
        start_fiber(stack + STACK_SIZE, fiber);
    } else {
        jump_to_fiber(stack + STACK_SIZE, fiber, strcmp(way, "planted") == 0 ? after_fiber : NULL);
    }
    return 2;
}
