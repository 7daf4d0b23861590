/*
 * Prints its registers and stack as a sample would hold them, from within a known chain of calls.
 * It needs no perf events, so it runs under an emulator too.
 */
#include "spin.h"

#include <alloca.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *stack_top;

KEEP static void snapshot(void)
{
    /* In the kernel's order. Only those that unwinding can need are filled. */
#if defined(__x86_64__)
    static uint64_t registers[20];
    const size_t stack_pointer = 7;
    __asm__ volatile("mov %%rbx, 8(%0); mov %%rbp, 48(%0); mov %%rsp, 56(%0);"
                     "lea 0(%%rip), %%rax; mov %%rax, 64(%0)"
                     :
                     : "D"(registers)
                     : "rax", "memory");
#else
    static uint64_t registers[33];
    const size_t stack_pointer = 31;
    __asm__ volatile("stp x29, x30, [%0, 232]; mov x9, sp; adr x10, .; stp x9, x10, [%0, 248]"
                     :
                     : "r"(registers)
                     : "x9", "x10", "memory");
#endif
    const char *stack = (const char *)registers[stack_pointer];
    const uint64_t size = (uint64_t)(stack_top - stack) & ~UINT64_C(7);
    const uint64_t abi_64 = 2;
    fwrite(&abi_64, sizeof abi_64, 1, stdout);
    fwrite(registers, sizeof registers, 1, stdout);
    fwrite(&size, sizeof size, 1, stdout);
    fwrite(stack, size, 1, stdout);
    fwrite(&size, sizeof size, 1, stdout);
    exit(0);
}

KEEP static int compare(const void *left, const void *right)
{
    snapshot();
    return left != right;
}

KEEP static void variable_frame(size_t count)
{
    int *numbers = alloca(count * sizeof *numbers);
    memset(numbers, 0, count * sizeof *numbers);
    qsort(numbers, count, sizeof *numbers, compare);
    STAY();
}

KEEP static void recurse(size_t depth)
{
    depth > 1 ? recurse(depth - 1) : variable_frame(2);
    STAY();
}

int main(int argc, char **argv)
{
    stack_top = (const char *)argv;
    recurse((size_t)argc + 2);
    return 0;
}
