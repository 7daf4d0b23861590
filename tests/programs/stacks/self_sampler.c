/*
 * Linked into an arm64 program, this samples it by a signal, so that it can run under an emulator.
 * The file "states" gets each sample's size, and its registers and stack as the kernel writes them.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    DUMP_SIZE = 32768,
    PAGE = 4096,
    REGISTER_COUNT = 33,
};

static int output;
static int scratch;

/* What follows a stack may be mapped, and yet be closed to reading. */
static int is_readable(uint64_t address)
{
    return pwrite(scratch, (const void *)address, 1, 0) == 1;
}

static void take_sample(int number, siginfo_t *info, void *context)
{
    static uint64_t words[REGISTER_COUNT + DUMP_SIZE / 8 + 4];
    /* After the address of a fault come x0 to x30, sp and pc, which is perf's order too. */
    const uint64_t *registers = (const uint64_t *)&((const ucontext_t *)context)->uc_mcontext + 1;
    const uint64_t sp = registers[31];
    uint64_t end = sp & -(uint64_t)PAGE;
    while (end < sp + DUMP_SIZE && is_readable(end))
        end += PAGE;
    const uint64_t size = end - sp < DUMP_SIZE ? end - sp : DUMP_SIZE;
    words[0] = (REGISTER_COUNT + 3) * 8 + size;
    words[1] = 2; /* the 64-bit ABI */
    memcpy(words + 2, registers, REGISTER_COUNT * sizeof *registers);
    words[REGISTER_COUNT + 2] = words[REGISTER_COUNT + 3 + size / 8] = size;
    memcpy(words + REGISTER_COUNT + 3, (const void *)sp, size);
    if (number != SIGALRM || !info || write(output, words, words[0] + 8) < 0)
        _exit(1);
}

__attribute__((constructor)) static void start_sampling(void)
{
    static char own_stack[256 * 1024];
    output = open("states", O_WRONLY | O_CREAT | O_TRUNC, 0644);
    scratch = open("scratch", O_WRONLY | O_CREAT, 0644);
    sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack}, NULL);
    sigaction(SIGALRM,
              &(struct sigaction){.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
}
