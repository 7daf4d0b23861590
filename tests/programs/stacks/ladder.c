/* Works at each step down a recursion that is far deeper than a dump, and then long at its end. */
#include "../spin.h"

KEEP static void at_bottom(void)
{
    spin(100);
    STAY();
}

KEEP static void descend(long depth)
{
    char room[1024];
    spin(1);
    depth > 1 ? descend(depth - 1) : at_bottom();
    __asm__ volatile("" : : "r"(room) : "memory");
}

int main(void)
{
    descend(100);
    return 0;
}
