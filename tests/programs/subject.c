/*
 * subject [ROUNDS [fork]]: every kind of control flow and unwind rule in a few hundred
 * instructions, for recordings that are small and quick to read. It needs no library: build it
 * -static -nostdlib.
 */
#include <elf.h>
#include <sys/syscall.h>

#define KEEP __attribute__((noinline, noclone, used))
#define STAY() __asm__ volatile("" ::: "memory")

enum {
    SIGNAL = 10
};

static volatile long sink;

#if defined(__x86_64__)
__asm__(".text; .globl _start; .type _start, @function\n"
        "_start: .cfi_startproc; .cfi_undefined rip; mov %rsp,%rdi; call begin; hlt\n"
        ".cfi_endproc; .size _start, .-_start\n"
        ".type kernel, @function\n"
        "kernel: mov %r8,%rax; mov %rcx,%r10; syscall; ret; .size kernel, .-kernel\n"
        ".type restore, @function\n"
        "restore: .cfi_startproc; .cfi_signal_frame\n"
        ".cfi_escape 0x0f, 4, 0x77, 0xa0, 1, 0x06; .cfi_escape 0x10, 16, 3, 0x77, 0xa8, 1\n"
        "mov $15,%eax; syscall; .cfi_endproc; .size restore, .-restore\n");
#else
__asm__(".text; .globl _start; .type _start, %function\n"
        "_start: .cfi_startproc; .cfi_undefined x30; mov x0, sp; bl begin; brk #0\n"
        ".cfi_endproc; .size _start, .-_start\n"
        ".type kernel, %function\n"
        "kernel: mov x8, x4; svc #0; ret; .size kernel, .-kernel\n"
        ".type restore, %function\n"
        "restore: mov x8, #139; svc #0; .size restore, .-restore\n");
#endif

#if defined(__x86_64__) && !defined(__clang__)
#define THROUGH_RETPOLINE __attribute__((indirect_branch("thunk")))
#else
#define THROUGH_RETPOLINE
#endif

long kernel(long first, long second, long third, long fourth, long number);
void restore(void);
void begin(const long *stack);

static inline void inlined(long value)
{
    sink += value;
}

KEEP static void leaf(long value)
{
    inlined(value);
}

KEEP static void tail(long value)
{
    leaf(value + 1);
}

static void (*volatile targets[])(long) = {leaf, tail};

KEEP static void recurse(long depth)
{
    if (depth)
        recurse(depth - 1);
    targets[depth % 2](depth);
    STAY();
}

KEEP static void dispatch(long which)
{
    targets[which % 2](which);
}

KEEP THROUGH_RETPOLINE static void guarded(long which)
{
    targets[which % 2](which);
    targets[1 - which % 2](which);
}

/* The decoder knows a switch of stacks by this name. */
KEEP static void swapcontext(void)
{
    targets[0](0);
}

static void (*choose(void))(long)
{
    return tail;
}

void linked(long value) __attribute__((ifunc("choose")));

KEEP static void interpret(const char *code)
{
    static const void *const handlers[] = {&&stop, &&add, &&call};
    goto *handlers[(int)*code++];
add:
    inlined(3);
    goto *handlers[(int)*code++];
call:
    linked(sink);
    goto *handlers[(int)*code++];
stop:
    STAY();
}

KEEP static void realign(long size)
{
    _Alignas(64) volatile char aligned = 1;
    volatile char *variable = __builtin_alloca((unsigned long)size + 1);
    *variable = aligned;
    leaf(*variable);
    STAY();
}

static void *jump_buffer[5];

KEEP static void escape(long depth)
{
    if (depth == 0)
        __builtin_longjmp(jump_buffer, 1);
    if (sink != -1)
        escape(depth - 1);
    STAY();
}

KEEP static void catch_escape(void)
{
    if (__builtin_setjmp(jump_buffer) == 0)
        escape(3);
}

KEEP static void take_signal(void)
{
    enum {
        HAS_RESTORER = 0x04000000
    };
    const long action[] = {(long)recurse, HAS_RESTORER, (long)restore, 0};
    kernel(SIGNAL, (long)action, 0, 8, SYS_rt_sigaction);
    kernel(kernel(0, 0, 0, 0, SYS_getpid), SIGNAL, 0, 0, SYS_kill);
}

static void link_functions(void)
{
    extern const Elf64_Rela __rela_iplt_start[], __rela_iplt_end[];
    for (const Elf64_Rela *entry = __rela_iplt_start; entry < __rela_iplt_end; entry++)
        *(long *)entry->r_offset = ((long (*)(void))entry->r_addend)();
}

void begin(const long *stack)
{
    long rounds = 0;
    for (const char *digit = stack[0] > 1 ? (const char *)stack[2] : "2"; *digit; digit++)
        rounds = 10 * rounds + *digit - '0';
    link_functions();
    take_signal();
    for (long round = 0; round < rounds; round++) {
        recurse(3);
        dispatch(round);
        guarded(round);
        interpret("\1\2\1\1");
        realign(round % 64);
        catch_escape();
    }
    if (stack[0] > 2) {
        enum {
            CHILD_SIGNAL = 17
        };
        const long child = kernel(CHILD_SIGNAL, 0, 0, 0, SYS_clone);
        recurse(1);
        if (child)
            kernel(child, 0, 0, 0, SYS_wait4);
    }
    swapcontext();
    kernel(0, 0, 0, 0, SYS_exit_group);
}
