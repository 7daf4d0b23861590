/* The architectures whose stacks tracer can unwind. Any other is read, but not unwound. */
#pragma once

enum arch {
    ARCH_OTHER,
    ARCH_X86_64,
    ARCH_ARM64,
    ARCH_X86_32, /* only for unwinding; to all else, such code is of another architecture */
};

#if defined(__x86_64__)
#define ARCH_HOST ARCH_X86_64
#elif defined(__aarch64__)
#define ARCH_HOST ARCH_ARM64
#else
#define ARCH_HOST ARCH_OTHER
#endif
