#include "symbolize/unwind/frame_state.h"

#include <dwarf.h>

enum {
    PC = CFI_REGISTER_COUNT,
    IGNORED
};

/* From the kernel's PERF_REG_* numbers to DWARF's. */
static uint8_t dwarf_number(enum arch arch, unsigned perf_number)
{
    static const uint8_t x86_64[] = {
        0,  3,       2,       1,       4,       5,       6,       7, /* ax bx cx dx si di bp sp */
        PC, IGNORED, IGNORED, IGNORED, IGNORED, IGNORED, IGNORED, IGNORED, /* ip flags segments */
        8,  9,       10,      11,      12,      13,      14,      15,
    };
    static const uint8_t x86_32[] = {0, 3, 1, 2, 6, 7, 5, 4, PC};
    if (arch == ARCH_X86_32)
        return perf_number < ARRAY_COUNT(x86_32) ? x86_32[perf_number] : IGNORED;
    if (arch == ARCH_ARM64)
        return (uint8_t)MIN_OF(perf_number, IGNORED);
    return perf_number < ARRAY_COUNT(x86_64) ? x86_64[perf_number] : IGNORED;
}

bool frame_state_from_sample(struct frame_state *state, enum arch arch, uint64_t mask,
                             struct bytes registers)
{
    struct cursor cursor = cursor_over(registers);
    bool has_pc = false;
    *state = (struct frame_state){0};
    for (; mask; mask &= mask - 1) {
        const uint8_t number = dwarf_number(arch, (unsigned)__builtin_ctzll(mask));
        const uint64_t value =
            cursor_u64(&cursor) & (arch == ARCH_X86_32 ? UINT32_MAX : UINT64_MAX);
        if (number == PC) {
            state->pc = value;
            has_pc = true;
        } else if (number != IGNORED) {
            frame_state_set(state, number, value);
        }
    }
    return !cursor.failed && has_pc && (state->known >> arch_registers(arch).stack_pointer & 1);
}

bool cfi_row_has_frame_record(const struct cfi_row *row, enum arch arch)
{
    const uint8_t frame_pointer = arch_registers(arch).frame_pointer;
    const struct cfi_rule *saved = cfi_row_rule(row, frame_pointer);
    const struct cfi_rule *return_address = cfi_row_rule(row, row->return_register);
    /* GCC's way to say so in a frame that it has aligned anew. */
    const uint8_t at_frame_pointer[] = {(uint8_t)(DW_OP_breg0 + frame_pointer), 0};
    if (saved && saved->kind == CFI_SAVED_AT_EXPRESSION)
        return saved->expression_size == sizeof at_frame_pointer &&
               memcmp(saved->expression, at_frame_pointer, sizeof at_frame_pointer) == 0;
    if (!saved || !return_address || saved->kind != CFI_SAVED_AT_OFFSET ||
        return_address->kind != CFI_SAVED_AT_OFFSET ||
        (uint64_t)return_address->offset !=
            (uint64_t)saved->offset + arch_registers(arch).word_size)
        return false;
    /* On x86-64 that pair also shows when rbp is just the first register saved. */
    return arch == ARCH_ARM64 ||
           (row->cfa.kind == CFI_FROM_REGISTER && row->cfa.source == frame_pointer);
}

bool cfi_row_is_root(const struct cfi_row *row)
{
    const struct cfi_rule *rule = cfi_row_rule(row, row->return_register);
    return rule && rule->kind == CFI_UNDEFINED;
}

bool cfi_row_is_bare(const struct cfi_row *row, enum arch arch)
{
    const struct arch_registers numbers = arch_registers(arch);
    return row->cfa.kind == CFI_FROM_REGISTER && row->cfa.source == numbers.stack_pointer &&
           row->cfa.offset == numbers.pushed_by_call && !cfi_row_is_root(row) &&
           row->rule_count == (numbers.pushed_by_call > 0);
}

bool frame_state_cfa(const struct frame_state *state, enum arch arch, const struct cfi_row *row,
                     const struct stack_dump *stack, uint64_t *cfa)
{
    if (row->cfa.kind == CFI_IS_EXPRESSION)
        return cfi_evaluate(&row->cfa, state, arch, stack, NULL, cfa);
    if (frame_state_get(state, row->cfa.source, cfa)) {
        *cfa += (uint64_t)row->cfa.offset;
        return true;
    }
    /* After a step by frame pointer on arm64 the stack pointer is unknown, but the record is not.
     */
    const uint8_t frame_pointer = arch_registers(arch).frame_pointer;
    if (!cfi_row_has_frame_record(row, arch) ||
        cfi_row_rule(row, frame_pointer)->kind != CFI_SAVED_AT_OFFSET ||
        !frame_state_get(state, frame_pointer, cfa))
        return false;
    *cfa -= (uint64_t)cfi_row_rule(row, frame_pointer)->offset;
    return true;
}

static bool apply_rule(const struct cfi_rule *rule, const struct frame_state *state, enum arch arch,
                       const struct stack_dump *stack, uint64_t cfa, uint64_t *value)
{
    uint64_t saved_at = cfa + (uint64_t)rule->offset;
    switch (rule->kind) {
    case CFI_SAVED_AT_EXPRESSION:
        if (!cfi_evaluate(rule, state, arch, stack, &cfa, &saved_at))
            return false;
        __attribute__((fallthrough));
    case CFI_SAVED_AT_OFFSET:
        /* Compilers leave a rule in force after an epilogue has popped its register. The slot is
           then just below the stack pointer, and the register holds the caller's value again. */
        if (stack->runtime_address - saved_at - 1 < 128)
            return frame_state_get(state, rule->target, value);
        return stack_dump_read(stack, saved_at, value);
    case CFI_IS_OFFSET:
        *value = saved_at;
        return true;
    case CFI_FROM_REGISTER:
        return frame_state_get(state, rule->source, value);
    case CFI_IS_EXPRESSION:
        return cfi_evaluate(rule, state, arch, stack, &cfa, value);
    default:
        return false;
    }
}

enum step_result frame_state_step(struct frame_state *state, enum arch arch,
                                  const struct cfi_row *row, const struct stack_dump *stack)
{
    uint64_t cfa;
    if (!frame_state_cfa(state, arch, row, stack, &cfa))
        return cfi_row_is_root(row) ? STEP_AT_ROOT : STEP_FAILED;

    /* All rules read the callee's registers, so nothing changes until each has its value. */
    uint64_t values[CFI_REGISTER_COUNT];
    uint32_t known = state->known;
    for (size_t i = 0; i < row->rule_count; i++) {
        const uint32_t bit = UINT32_C(1) << row->rules[i].target;
        values[i] = 0;
        known = apply_rule(&row->rules[i], state, arch, stack, cfa, &values[i]) ? known | bit
                                                                                : known & ~bit;
    }
    if (!(known >> row->return_register & 1))
        return cfi_row_is_root(row) ? STEP_AT_ROOT : STEP_FAILED;

    const struct arch_registers numbers = arch_registers(arch);
    state->known = known;
    frame_state_set(state, numbers.stack_pointer, cfa);
    for (size_t i = 0; i < row->rule_count; i++)
        state->registers[row->rules[i].target] = values[i];
    state->pc = state->registers[row->return_register];
    /* A call overwrites the link register, so the caller must have saved its own. */
    state->known &= ~(UINT32_C(1) << numbers.return_address);
    return STEP_TAKEN;
}
