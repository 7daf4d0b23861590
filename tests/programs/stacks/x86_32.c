/* A 32-bit program that needs no C library. */
#include <stddef.h>

#define KEEP __attribute__((noipa))

KEEP static void spin(void)
{
    for (volatile int i = 0; i < 30000000; i++)
        continue;
}

KEEP static void variable_frame(size_t size)
{
    char room[size];
    spin();
    __asm__ volatile("" : : "r"(room) : "memory");
}

KEEP static void outer(void)
{
    variable_frame(100);
    __asm__ volatile("");
}

void _start(void);
void _start(void)
{
    outer();
    __asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
