/*
 * Every kind of branch, the same way on each run. It has no libc, so that an emulator's log of it
 * can be compared with a trace instruction by instruction. ROUNDS sets its length.
 */
#include "../spin.h"

#include <stdint.h>

#ifndef ROUNDS
#define ROUNDS 10000
#endif

static volatile uint32_t sink;

KEEP static uint32_t recurse(uint32_t depth)
{
    if (depth == 0)
        return 1;
    const uint32_t below = recurse(depth - 1);
    sink = below;
    return below + 1;
}

/* Far apart, so that their addresses compress in different ways. */
KEEP static uint32_t near(uint32_t value)
{
    return value + 1;
}

KEEP __attribute__((aligned(1024))) static uint32_t farther(uint32_t value)
{
    return value & 4 ? value * 3 : near(value);
}

KEEP __attribute__((aligned(1 << 18))) static uint32_t farthest(uint32_t value)
{
    return value ^ 0x55;
}

static void odd_instructions(void)
{
#ifdef __x86_64__
    char bytes[16], *at = bytes;
    uint64_t count = sizeof bytes;
    __asm__ volatile("sub $128, %%rsp\n"
                     "rep stosb\n"
                     "rep stosb\n"
                     "call 1f\n"
                     "1: pop %%rax\n"
                     "mov $3, %%ecx\n"
                     "2: dec %%eax\n"
                     "loop 2b\n"
                     "jrcxz 3f\n"
                     "nop\n"
                     "3: call 4f\n" /* returns elsewhere, as a retpoline does */
                     "ud2\n"
                     "4: lea 5f(%%rip), %%rax\n"
                     "mov %%rax, (%%rsp)\n"
                     "ret\n"
                     ".balign 4096\n"
                     ".skip 4092\n"
                     "5: nop\n"
                     "%{disp32%} jmp 6f\n" /* across the end of a page */
                     "ud2\n"
                     "6: add $128, %%rsp\n"
                     : "+D"(at), "+c"(count)
                     :
                     : "rax", "memory");
#else
    __asm__ volatile("isb\n"
                     "mov x9, #3\n"
                     "1: sub x9, x9, #1\n"
                     "tbnz x9, #1, 1b\n"
                     "cbnz x9, 1b\n"
                     "b 2f\n"
                     ".balign 4096\n"
                     ".skip 4092\n"
                     "2: nop\n" /* runs off the end of a page */
                     "nop\n"
                     :
                     :
                     : "x9");
#endif
}

static void system_call(long x86_number, long arm64_number)
{
#ifdef __x86_64__
    (void)arm64_number;
    __asm__ volatile("syscall" : "+a"(x86_number) : "D"(0) : "rcx", "r11");
#else
    (void)x86_number;
    __asm__ volatile("mov x8, %0; mov x0, #0; svc #0" : : "r"(arm64_number) : "x0", "x8");
#endif
}

void _start(void);

void _start(void)
{
    static uint32_t (*const volatile targets[])(uint32_t) = {near, farther, farthest, farther};
    uint32_t random = 1;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        random = random * 1664525 + 1013904223;
        sink = targets[random >> 30](random >> 8);
        if (round % 4096 == 0) {
            sink = recurse(100); /* deeper than Intel PT's return stack */
            odd_instructions();
            system_call(39, 172); /* getpid */
        }
    }
    system_call(231, 94); /* exit_group */
}
