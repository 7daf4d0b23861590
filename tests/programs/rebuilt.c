/*
 * Two dispatch sites whose counts are known: `run` makes CALLS calls on each, and `step` is inlined
 * into it. With -DREBUILT, lines and addresses move, and the first site changes its mix of targets.
 * The tests find the lines by their comments.
 */
#include "spin.h"

enum {
    CALLS = 1000
};

#ifdef REBUILT
#line 200
KEEP int padding(int x)
{
    return x * x * x;
}
#endif

static volatile int sink;

KEEP static void cheap(void)
{
    sink = 1;
}

KEEP static void costly(void)
{
    for (int i = 0; i < 100; i++)
        sink = i;
}

KEEP static void steady(void)
{
    sink = 2;
}

static inline __attribute__((always_inline)) void step(int i)
{
    sink = i; /* steps */
}

static void (*volatile choices[])(void) = {cheap, costly, steady};

KEEP static void run(int one_in)
{
    for (int i = 0; i < CALLS; i++) {
#ifdef REBUILT
#line 300
#endif
        choices[i % one_in == 0](); /* varies */
        choices[2]();               /* stays */
        step(i);
    }
}

int main(void)
{
#ifdef REBUILT
    run(2);
#else
    run(4);
#endif
    return 0;
}
