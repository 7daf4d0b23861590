/* For arm64, without a C library: it runs exactly 2 * 0x1000000 + 4 instructions. */
#ifdef __aarch64__
__asm__(".globl _start\n"
        ".type _start, %function\n"
        "_start: mov x1, #0x1000000\n"
        "1:      subs x1, x1, #1\n"
        "        b.ne 1b\n"
        "        mov x0, #0\n"
        "        mov x8, #93\n" /* exit */
        "        svc #0\n"
        ".size _start, . - _start\n");
#endif
