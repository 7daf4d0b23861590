/* Calls `outer` 500 times, `inner` 1,500 times and then `finish` once. */
#include "spin.h"

static volatile int sink;

KEEP static void inner(void)
{
    sink++;
}

KEEP static void outer(void)
{
    for (volatile int i = 0; i < 3; i++)
        inner();
}

KEEP static void finish(void)
{
    sink = 0;
}

int main(void)
{
    for (int i = 0; i < 500; i++)
        outer();
    finish();
    return sink;
}
