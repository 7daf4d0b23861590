/* A library whose `enter` calls the function that MARK names, COUNT times. */
#include "../spin.h"

#ifndef MARK
#define MARK mark
#define COUNT 1
#endif

void enter(void);

KEEP static void MARK(void)
{
    __asm__ volatile("");
}

void enter(void)
{
    for (int i = 0; i < COUNT; i++)
        MARK();
}
