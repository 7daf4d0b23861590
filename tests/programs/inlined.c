/* Spins two levels of inlining deep. The tests find the lines by their comments. */
#include "spin.h"

static inline __attribute__((always_inline)) void inner(void) /* defines inner */
{
    BURN(50); /* burns */
}

static inline __attribute__((always_inline)) void middle(void)
{
    inner(); /* calls inner */
}

KEEP static void outer(void)
{
    middle(); /* calls middle */
}

int main(void)
{
    outer(); /* calls outer */
    return 0;
}
