/* Spends its time in a function that calls nothing, and so needs no frame. */
#include "spin.h"

KEEP static void leaf(void)
{
    for (int round = 0; round < 20000000; round++)
        STAY();
}

KEEP static void caller(void)
{
    leaf();
    STAY();
}

int main(void)
{
    caller();
    return 0;
}
