/* At the bottom of a deep stack, two functions keep jumping into each other's middle. */
#include <stdlib.h>

void ping(long rounds);

#if defined(__x86_64__)
__asm__(
    ".text; .globl ping; .type ping, @function\n"
    "ping: lea 1f(%rip),%rax; lea 2f(%rip),%rcx; lea 3f(%rip),%rdx; jmp *%rax; .size ping, .-ping\n"
    ".type one, @function; one: nop; 1: jmp *%rcx; .size one, .-one\n"
    ".type two, @function; two: nop; 2: jmp *%rdx; .size two, .-two\n"
    ".type three, @function; three: nop; 3: dec %rdi; jz 4f; jmp *%rax; 4: ret\n"
    ".size three, .-three\n");
#else
__asm__(".text; .globl ping; .type ping, %function\n"
        "ping: adr x1, 1f; adr x2, 2f; adr x3, 3f; br x1; .size ping, .-ping\n"
        ".type one, %function; one: nop; 1: br x2; .size one, .-one\n"
        ".type two, %function; two: nop; 2: br x3; .size two, .-two\n"
        ".type three, %function; three: nop; 3: subs x0, x0, #1; b.eq 4f; br x1; 4: ret\n"
        ".size three, .-three\n");
#endif

__attribute__((noinline)) static void dive(long depth, long rounds)
{
    if (depth)
        dive(depth - 1, rounds);
    else
        ping(rounds);
    __asm__ volatile("" ::: "memory");
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    dive(strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10));
    return 0;
}
