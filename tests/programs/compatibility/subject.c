/*
 * subject SCENE: what the recordings in tests/compatibility are of. It uses no library, so that
 * they hold no code but this. Each scene dispatches 30 times to add(), 20 to sub() and 10 to mul().
 */
typedef unsigned u32;
typedef unsigned long u64;

#define KEEP __attribute__((noinline, used))

#if defined(__x86_64__)
enum {
    SYS_WRITE = 1,
    SYS_MMAP = 9,
    SYS_NANOSLEEP = 35,
    SYS_GETPID = 39,
    SYS_CLOCK_GETTIME = 228,
    SYS_EXIT_GROUP = 231,
    SYS_OPENAT = 257,
    MACHINE = 62,
};
__asm__(".globl _start; .type _start,@function; _start: .cfi_startproc; .cfi_undefined rip\n"
        "xor %ebp,%ebp; mov 16(%rsp),%rdi; call run; ud2; .cfi_endproc; .size _start,.-_start\n"
        ".type system_call,@function; system_call: .cfi_startproc; mov %r9,%rax; mov %rcx,%r10\n"
        "xor %r9d,%r9d; syscall; ret; .cfi_endproc; .size system_call,.-system_call\n"
        ".section .rodata; loop_start: push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp\n"
        "ret; loop_end: .text");
#else
enum {
    SYS_WRITE = 64,
    SYS_MMAP = 222,
    SYS_NANOSLEEP = 101,
    SYS_GETPID = 172,
    SYS_CLOCK_GETTIME = 113,
    SYS_EXIT_GROUP = 94,
    SYS_OPENAT = 56,
    MACHINE = 183,
};
__asm__(".globl _start; .type _start,%function; _start: .cfi_startproc; .cfi_undefined x30\n"
        "mov x29,0; ldr x0,[sp,16]; bl run; brk 0; .cfi_endproc; .size _start,.-_start\n"
        ".type system_call,%function; system_call: .cfi_startproc; mov x8,x5; mov x5,0; svc 0\n"
        "ret; .cfi_endproc; .size system_call,.-system_call\n"
        ".section .rodata; .balign 4; loop_start: stp x29,x30,[sp,-16]!; mov x29,sp\n"
        "1: subs x0,x0,1; b.ne 1b; ldp x29,x30,[sp],16; ret; loop_end: .text");
#endif

long system_call(long a, long b, long c, long d, long e, long number);
_Noreturn void run(const char *scene);
extern const char loop_start[], loop_end[];

static long rounds;

static inline __attribute__((always_inline)) void count_down(void)
{
    for (volatile long left = rounds; left > 0; left--)
        continue;
}

KEEP static long add(long value)
{
    count_down();
    return value + 3;
}

KEEP static long sub(long value)
{
    count_down();
    return value - 1;
}

KEEP static long mul(long value)
{
    count_down();
    return value * 2;
}

KEEP static void allocate(long size)
{
    /* The USDT probe subject:allocated, with the size as its argument. */
    __asm__ volatile("1: nop\n.pushsection .note.stapsdt,\"\",\"note\"; .balign 4\n"
                     ".4byte 8, 3f-2f, 3; .asciz \"stapsdt\"\n"
                     "2: .8byte 1b, 0, 0; .asciz \"subject\", \"allocated\", \"-8@%0\"\n"
                     "3: .balign 4; .popsection" ::"r"(size));
}

KEEP static long apply(long (*operation)(long), long value)
{
    return operation(value) + 1;
}

KEEP static void interpret(void)
{
    static long (*volatile const operations[])(long) = {add, sub, add, mul, add, sub};
    for (long step = 0; step < 60; step++)
        apply(operations[step % 6], step);
    for (long size = 8; size <= 64; size *= 2)
        allocate(size);
}

KEEP static void nap(long milliseconds)
{
    const long time[] = {0, milliseconds * 1000000};
    system_call((long)time, 0, 0, 0, 0, SYS_NANOSLEEP);
}

static long open_jitdump(u32 pid)
{
    static char path[32] = "jit-";
    char *end = path + 4;
    for (u32 unit = 1000000000; unit; unit /= 10)
        if (pid >= unit)
            *end++ = (char)('0' + pid / unit % 10);
    for (const char *letter = ".dump"; *letter; letter++)
        *end++ = *letter;
    const long fd = system_call(-100, (long)path, 0102, 0600, 0, SYS_OPENAT);
    const u32 header[10] = {0x4A695444, 1, sizeof header, MACHINE, 0, pid, 1};
    system_call(fd, (long)header, sizeof header, 0, 0, SYS_WRITE);
    system_call(0, 4096, 5, 2, fd, SYS_MMAP);
    return fd;
}

KEEP static void run_generated_code(void)
{
    static const char name[] = "generated_loop";
    const u64 pid = (u64)system_call(0, 0, 0, 0, 0, SYS_GETPID);
    const u64 size = (u64)loop_end - (u64)loop_start;
    const long fd = open_jitdump((u32)pid);
    const long code = system_call(0, 4096, 7, 0x22, -1, SYS_MMAP);
    for (u64 i = 0; i < size; i++)
        ((volatile char *)code)[i] = loop_start[i];

    u64 now[2] = {0};
    system_call(1, (long)now, 0, 0, 0, SYS_CLOCK_GETTIME);
    const u64 load[] = {(56 + sizeof name + size) << 32,
                        now[0] * 1000000000 + now[1],
                        pid << 32 | pid,
                        (u64)code,
                        (u64)code,
                        size,
                        1};
    system_call(fd, (long)load, sizeof load, 0, 0, SYS_WRITE);
    system_call(fd, (long)name, sizeof name, 0, 0, SYS_WRITE);
    system_call(fd, code, (long)size, 0, 0, SYS_WRITE);
    ((void (*)(long))code)(100000000);
    nap(200);
}

KEEP void run(const char *scene)
{
    /* The scenes are brief, generated, waiting and long. */
    rounds = *scene == 'b' ? 10 : 2000000;
    interpret();
    if (*scene == 'g')
        run_generated_code();
    if (*scene == 'w')
        nap(50);
    for (;;)
        system_call(0, 0, 0, 0, 0, SYS_EXIT_GROUP);
}
