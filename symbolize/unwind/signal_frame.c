#include "symbolize/unwind/signal_frame.h"

bool is_signal_return(enum arch arch, struct bytes code)
{
    const uint64_t start = bytes_u64_at(code, 0);
    switch (arch) {
    case ARCH_ARM64: /* mov x8, #139; svc #0 */
        return start == UINT64_C(0xd4000001d2801168);
    case ARCH_X86_64: /* mov $15, %rax or %eax; syscall */
        return start == UINT64_C(0x0f0000000fc0c748) || start << 8 == UINT64_C(0x050f0000000fb800);
    default:
        return false;
    }
}

enum {
    PC = CFI_REGISTER_COUNT,
    SKIPPED
};

/* `order` has the DWARF number for each word from `runtime_address` up. */
static bool load_registers(struct frame_state *state, enum arch arch, const struct stack_dump *dump,
                           uint64_t runtime_address, struct bytes order)
{
    struct frame_state loaded = {0};
    for (size_t i = 0; i < order.size; i++) {
        uint64_t value;
        if (!stack_dump_read(dump, runtime_address + i * arch_registers(arch).word_size, &value))
            return false;
        if (order.data[i] == PC)
            loaded.pc = value;
        else if (order.data[i] != SKIPPED)
            frame_state_set(&loaded, order.data[i], value);
    }
    *state = loaded;
    return true;
}

bool step_over_signal(struct frame_state *state, enum arch arch, const struct stack_dump *dump)
{
    static const uint8_t x86_64[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, PC};
    static const uint8_t x86_32[] = {7, 6, 5, 4, 3, 2, 1, 0, SKIPPED, SKIPPED, PC};
    enum {
        SIGINFO_SIZE = 128,
        ARM64_REGISTERS = 176 + 8, /* in a ucontext */
        X86_64_REGISTERS = 40,
        X86_32_CONTEXT = 20,
        X86_32_ARGUMENTS = 12,
        X86_32_SEGMENTS = 16,
    };
    uint64_t top, second;
    if (!frame_state_get(state, arch_registers(arch).stack_pointer, &top))
        return false;
    if (arch == ARCH_X86_64)
        return load_registers(state, arch, dump, top + X86_64_REGISTERS,
                              (struct bytes){x86_64, sizeof x86_64});
    if (arch == ARCH_X86_32) {
        /* With SA_SIGINFO, the second argument points just past the third. */
        const bool has_info =
            stack_dump_read(dump, top + 4, &second) && second == top + X86_32_ARGUMENTS;
        const uint64_t context = has_info ? second + SIGINFO_SIZE + X86_32_CONTEXT : top + 4;
        return load_registers(state, arch, dump, context + X86_32_SEGMENTS,
                              (struct bytes){x86_32, sizeof x86_32});
    }
    /* x0 to x30, sp and pc, as in a sample. */
    struct cursor saved = cursor_at(dump->bytes, top - dump->runtime_address);
    cursor_skip(&saved, SIGINFO_SIZE + ARM64_REGISTERS);
    return frame_state_from_sample(state, arch, (UINT64_C(1) << 33) - 1, cursor_rest(&saved));
}
