/* Spins in an assembly function whose symbol has no size and no type, and no unwind rules. */
#include "spin.h"

void count_down(long count);

#if defined(__x86_64__)
#define COUNT_DOWN "1: dec %rdi\n jnz 1b\n ret\n"
#else
#define COUNT_DOWN "1: subs x0, x0, #1\n b.ne 1b\n ret\n"
#endif

__asm__(".text\n.balign 16\ncount_down:\n nop\n" COUNT_DOWN "next_symbol:\n ret\n");

KEEP static void caller(void)
{
    for (const long end = thread_time_us() + 50000; thread_time_us() < end;)
        count_down(1000000);
}

int main(void)
{
    caller();
    return 0;
}
