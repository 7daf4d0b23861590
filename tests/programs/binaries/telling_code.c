/*
 * A small binary with one of each thing that tracer looks for in machine code: two interpreters, a
 * hook behind a flag, and a text that only one function uses.
 * It is only read, never run.
 */
#define KEEP __attribute__((noinline, used))

volatile long sink;
int is_watching;

KEEP void hook(long size, const char *what)
{
    sink = size + *what;
}

KEEP long allocate(long size)
{
    if (is_watching)
        hook(size + 8, "allocating\n");
    return sink += size;
}

KEEP long by_switch(const unsigned char *code)
{
    for (long value = 0;;) {
        switch (*code++) {
        case 0:
            return value;
        case 1:
            value += *code++;
            break;
        case 2:
            value *= sink;
            break;
        case 3:
            value = allocate(value);
            break;
        case 4:
            sink = value;
            break;
        case 5:
            value ^= value >> 3;
            break;
        case 6:
            code += value & 3;
            break;
        default:
            __builtin_trap();
        }
    }
}

KEEP long by_labels(const unsigned char *code)
{
    static const void *const labels[] = {&&stop, &&add, &&scale, &&call, &&store, &&mix};
    long value = 0;
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a statement
#define NEXT goto *labels[*code++]
    NEXT;
add:
    value += *code++;
    NEXT;
scale:
    value *= sink;
    NEXT;
call:
    value = by_switch(code);
    NEXT;
store:
    sink = value;
    NEXT;
mix:
    value ^= value >> 3;
    NEXT;
stop:
    return value;
}

KEEP void _start(void)
{
    unsigned char *code = __builtin_alloca((unsigned long)sink);
    *code = 0;
    for (;;)
        sink = by_labels(code);
}
