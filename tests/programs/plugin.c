/* A shared library. -DWORKER=NAME names the function that spins. */
#include "spin.h"

#ifndef WORKER
#define WORKER worker
#endif

KEEP static void WORKER(void)
{
    spin(100);
    STAY();
}

void plugin_run(void)
{
    WORKER();
    STAY();
}

void plugin_nothing(void)
{
}
