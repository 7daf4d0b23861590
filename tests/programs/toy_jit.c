/*
 * toy_jit dump|map SCENE: a JIT that copies templates, and announces them in ./jit-PID.dump or in
 * /tmp/perf-PID.map. It prints the path of that file. See main() for the scenes.
 */
#include "spin.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/*
 * count(N) loops N times within a frame, and bare(N) without one. framed(F, X) calls F(X) and
 * keeps a frame pointer; tabled(F, X) destroys it, and so needs its unwind table.
 */
#if defined(__x86_64__)
__asm__(".section .rodata\n"
        "count_start: push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret\n"
        "bare_start: nop; 1: dec %rdi; jnz 1b; ret\n"
        "framed_start: push %rbp; mov %rsp,%rbp; mov %rdi,%rax; mov %rsi,%rdi; call *%rax\n"
        "    pop %rbp; ret\n"
        "tabled_start: push %rbp; sub $32,%rsp; xor %ebp,%ebp; mov %rdi,%rax; mov %rsi,%rdi\n"
        "    call *%rax; add $32,%rsp; pop %rbp; ret\n"
        "tabled_end: .text");
static const uint8_t common_rules[] = {1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0};
static const uint8_t tabled_rules[] = {0x41, 0x0e, 16, 0x86, 2, 0x44, 0x0e, 48, 0, 0, 0};
enum {
    MACHINE = 62
};
#else
__asm__(".section .rodata\n.balign 4\n"
        "count_start: stp x29,x30,[sp,-16]!; mov x29,sp; 1: subs x0,x0,1; b.ne 1b\n"
        "    ldp x29,x30,[sp],16; ret\n"
        "bare_start: nop; 1: subs x0,x0,1; b.ne 1b; ret\n"
        "framed_start: stp x29,x30,[sp,-16]!; mov x29,sp; mov x2,x0; mov x0,x1; blr x2\n"
        "    ldp x29,x30,[sp],16; ret\n"
        "tabled_start: stp x29,x30,[sp,-48]!; mov x29,0; mov x2,x0; mov x0,x1; blr x2\n"
        "    ldp x29,x30,[sp],48; ret\n"
        "tabled_end: .text");
static const uint8_t common_rules[] = {4, 0x78, 30, 1, 0x1b, 0x0c, 31, 0, 0, 0, 0, 0};
static const uint8_t tabled_rules[] = {0x41, 0x0e, 48, 0x9d, 6, 0x9e, 5, 0, 0, 0, 0};
enum {
    MACHINE = 183
};
#endif

__attribute__((visibility("hidden"))) extern const char count_start[], bare_start[], framed_start[],
    tabled_start[], tabled_end[];

enum {
    ARENA_SIZE = 1 << 16,
    SLOT = 256,
    ROUNDS = 1000000,
    PHASE_MS = 60,
};

typedef void counter(long rounds);
typedef void caller(void (*function)(long), long argument);

static FILE *out;
static int is_dump;
static char *arena;

static void put(uint64_t value, size_t size)
{
    fwrite(&value, size, 1, out);
}

static void put_head(uint32_t type, size_t body_size)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    put(type, 4);
    put(16 + body_size, 4);
    put((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec, 8);
}

static void put_ids(const char *code)
{
    put((uint64_t)getpid(), 4);
    put((uint64_t)getpid(), 4);
    put((uintptr_t)code, 8);
}

static void open_output(void)
{
    char path[64];
    snprintf(path, sizeof path, is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    out = fopen(path, "w+");
    if (!out)
        exit(2);
    puts(path);
    fflush(stdout);
    if (!is_dump)
        return;
    const uint32_t header[10] = {0x4A695444, 1, 40, MACHINE, 0, (uint32_t)getpid(), 1};
    fwrite(header, sizeof header, 1, out);
    fflush(out);
    if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0) == MAP_FAILED)
        exit(2);
}

/* All of the code is on one line of toy.src. */
static void put_line(const char *code, int line)
{
    put_head(2, 16 + 16 + sizeof "toy.src");
    put((uintptr_t)code, 8);
    put(1, 8);
    put((uintptr_t)code, 8);
    put((uint64_t)line, 8);
    fwrite("toy.src", sizeof "toy.src", 1, out);
}

static void put_unwind_table(size_t code_size)
{
    const size_t size = 24 + 28 + 4, header_size = 20;
    put_head(4, 24 + size + header_size + 4);
    put(size + header_size, 8);
    put(header_size, 8);
    put(0, 8);
    put(20, 8);
    fwrite("\1zR", 4, 1, out);
    fwrite(common_rules, sizeof common_rules, 1, out);
    put(24, 4);
    put(28, 4);
    put(-(((code_size + 7) & ~7UL) + 32), 4);
    put(code_size, 5);
    fwrite(tabled_rules, sizeof tabled_rules, 1, out);
    for (size_t i = 0; i < 4 + header_size + 4; i++)
        put(0, 1);
}

static char *install(int slot, const char *start, const char *end)
{
    char *code = arena + (size_t)slot * SLOT;
    const size_t size = (uintptr_t)end - (uintptr_t)start;
    memcpy(code, start, size);
    __builtin___clear_cache(code, code + size);
    return code;
}

/* Returns the code. Its index in the jitdump is its line. */
static void *load(int slot, const char *start, const char *end, const char *name, int line)
{
    char *code = install(slot, start, end);
    const size_t size = (uintptr_t)end - (uintptr_t)start;
    if (is_dump) {
        put_line(code, line);
        if (start == tabled_start)
            put_unwind_table(size);
        put_head(0, 40 + strlen(name) + 1 + size);
        put_ids(code);
        put((uintptr_t)code, 8);
        put(size, 8);
        put((uint64_t)line, 8);
        fwrite(name, strlen(name) + 1, 1, out);
        fwrite(code, size, 1, out);
    } else {
        fprintf(out, "%lx %zx %s\n", (unsigned long)code, size, name);
    }
    fflush(out);
    return code;
}

static counter *load_count(int slot, const char *name, int line)
{
    return (counter *)load(slot, count_start, bare_start, name, line);
}

static counter *move_bare(int from_slot, int slot, const char *name, int line)
{
    if (!is_dump)
        return (counter *)load(slot, bare_start, framed_start, name, line);
    char *code = install(slot, bare_start, framed_start);
    put_head(1, 48);
    put_ids(code);
    put((uintptr_t)arena + (size_t)from_slot * SLOT, 8);
    put((uintptr_t)code, 8);
    put((uintptr_t)framed_start - (uintptr_t)bare_start, 8);
    put((uint64_t)line, 8);
    fflush(out);
    return (counter *)(void *)code;
}

KEEP static void run(counter *function)
{
    for (const long end = thread_time_us() + PHASE_MS * 1000L; thread_time_us() < end;)
        function(ROUNDS);
}

KEEP static void call_often(counter *function, int times)
{
    for (int i = 0; i < times; i++)
        function(10);
    STAY();
}

static void replace(void (*use)(counter *function, int times))
{
    use(load_count(0, "first", 1), 3);
    use((counter *)load(0, bare_start, framed_start, "second", 2), 5);
    use(move_bare(0, 1, "second", 2), 7);
}

static void run_for_a_phase(counter *function, int times)
{
    (void)times;
    run(function);
}

static void remap(void)
{
    counter *function = load_count(0, "survivor", 1);
    const int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    if (mmap(arena, ARENA_SIZE, all, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != arena)
        exit(2);
    install(0, count_start, bare_start);
    if (mprotect(arena, ARENA_SIZE, PROT_READ | PROT_EXEC) != 0)
        exit(2);
    run(function);
}

static caller *tabled;

KEEP static void between(long milliseconds)
{
    if (tabled)
        tabled(spin, milliseconds);
    else
        spin(milliseconds);
    STAY();
}

static void mix(void)
{
    if (is_dump)
        tabled = (caller *)load(1, tabled_start, tabled_end, "tabled", 2);
    ((caller *)load(0, framed_start, tabled_start, "framed", 1))(between, PHASE_MS);
}

static void call_stub(void)
{
    caller *framed = (caller *)load(0, framed_start, tabled_start, "framed", 1);
    counter *stub = (counter *)load(1, bare_start, framed_start, "stub", 2);
    for (const long end = thread_time_us() + PHASE_MS * 1000L; thread_time_us() < end;)
        framed(stub, ROUNDS);
}

static void inherit(void)
{
    counter *function = load_count(0, "inherited", 1);
    if (fork() == 0) {
        run(function);
        _exit(0);
    }
    wait(NULL);
}

/* Until the file `stop` exists, or the program's own has gone. */
static void linger(const char *program)
{
    counter *function = load_count(0, "lingering", 1);
    for (int phase = 0; phase < 1000 && access("stop", F_OK) != 0 && access(program, F_OK) == 0;
         phase++) {
        run(function);
        usleep(20000);
    }
}

int main(int argc, char **argv)
{
    arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                 -1, 0);
    if (argc != 3 || arena == MAP_FAILED)
        return 2;
    is_dump = strcmp(argv[1], "dump") == 0;
    const char *scene = argv[2];
    if (strcmp(scene, "silent") == 0) {
        run((counter *)(void *)install(0, count_start, bare_start));
        return 0;
    }
    open_output();
    if (strcmp(scene, "replace") == 0)
        replace(run_for_a_phase);
    else if (strcmp(scene, "count") == 0)
        replace(call_often);
    else if (strcmp(scene, "remap") == 0)
        remap();
    else if (strcmp(scene, "mix") == 0)
        mix();
    else if (strcmp(scene, "stub") == 0)
        call_stub();
    else if (strcmp(scene, "fork") == 0)
        inherit();
    else
        linger(argv[0]);
    STAY();
    return 0;
}
