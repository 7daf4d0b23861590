/* A library, or a program, that works until the file `stop` exists. */
#include <unistd.h>

void spin(void);
void outer(void);

/* It has a page to itself, of any size. */
__attribute__((noinline, aligned(65536))) void spin(void)
{
    for (volatile long i = 0; i < 1000000; i++)
        ;
}

__attribute__((noinline, aligned(65536))) void outer(void)
{
    for (int rounds = 0; rounds < 30 || access("stop", F_OK) != 0; rounds++)
        spin();
}

#ifndef IS_LINKED_IN
int main(void)
{
    outer();
    return 0;
}
#endif
