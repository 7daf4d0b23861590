/* The DWARF expressions of unwind rules; declared in frame_state.h. */
#include "symbolize/unwind/frame_state.h"

#include <dwarf.h>

enum {
    MAX_VALUES = 32,
    MAX_OPERATIONS = 100
};

/* Every fault, of whatever kind, fails the cursor. */
struct evaluator {
    struct cursor code;
    const struct frame_state *state;
    enum arch arch;
    const struct stack_dump *stack;
    uint64_t values[MAX_VALUES];
    size_t depth;
};

static void push(struct evaluator *evaluator, uint64_t value)
{
    if (evaluator->depth < MAX_VALUES)
        evaluator->values[evaluator->depth++] = value;
    else
        evaluator->code.failed = true;
}

static uint64_t peek(struct evaluator *evaluator, size_t from_top)
{
    if (from_top < evaluator->depth)
        return evaluator->values[evaluator->depth - 1 - from_top];
    evaluator->code.failed = true;
    return 0;
}

static uint64_t pop(struct evaluator *evaluator)
{
    const uint64_t value = peek(evaluator, 0);
    evaluator->depth -= evaluator->depth > 0;
    return value;
}

static void push_register(struct evaluator *evaluator, uint64_t number)
{
    /* On x86 the return address column also stands for the pc, as in the rule for a PLT. */
    const bool is_pc =
        evaluator->arch != ARCH_ARM64 && number == arch_registers(evaluator->arch).return_address;
    uint64_t value = evaluator->state->pc;
    if (!is_pc && !frame_state_get(evaluator->state, number, &value))
        evaluator->code.failed = true;
    push(evaluator, value + (uint64_t)cursor_sleb128(&evaluator->code));
}

static void push_constant(struct evaluator *evaluator, uint8_t opcode)
{
    const unsigned variant = opcode - DW_OP_const1u; /* 1u, 1s, 2u, 2s, ... */
    const unsigned unused_bits = 64 - (8U << variant / 2);
    const uint64_t value = cursor_uint(&evaluator->code, (size_t)1 << variant / 2);
    push(evaluator,
         variant % 2 ? (uint64_t)((int64_t)(value << unused_bits) >> unused_bits) : value);
}

static void dereference(struct evaluator *evaluator, size_t size)
{
    struct cursor memory =
        cursor_at(evaluator->stack->bytes, pop(evaluator) - evaluator->stack->runtime_address);
    push(evaluator, cursor_uint(&memory, size));
    evaluator->code.failed |= memory.failed;
}

static bool combine(uint8_t opcode, uint64_t a, uint64_t b, uint64_t *result)
{
    const int order = COMPARE((int64_t)a, (int64_t)b);
    // clang-format off
    switch (opcode) {
    case DW_OP_and: *result = a & b; break;
    case DW_OP_or: *result = a | b; break;
    case DW_OP_xor: *result = a ^ b; break;
    case DW_OP_plus: *result = a + b; break;
    case DW_OP_minus: *result = a - b; break;
    case DW_OP_mul: *result = a * b; break;
    case DW_OP_shl: *result = b < 64 ? a << b : 0; break;
    case DW_OP_shr: *result = b < 64 ? a >> b : 0; break;
    case DW_OP_shra: *result = (uint64_t)((int64_t)a >> MIN_OF(b, 63)); break;
    case DW_OP_eq: *result = order == 0; break;
    case DW_OP_ne: *result = order != 0; break;
    case DW_OP_lt: *result = order < 0; break;
    case DW_OP_le: *result = order <= 0; break;
    case DW_OP_gt: *result = order > 0; break;
    case DW_OP_ge: *result = order >= 0; break;
    default: return false;
    }
    // clang-format on
    return true;
}

static void run_other(struct evaluator *evaluator, uint8_t opcode)
{
    struct cursor *code = &evaluator->code;
    switch (opcode) {
    case DW_OP_nop:
        break;
    case DW_OP_constu:
        push(evaluator, cursor_uleb128(code));
        break;
    case DW_OP_consts:
        push(evaluator, (uint64_t)cursor_sleb128(code));
        break;
    case DW_OP_bregx:
        push_register(evaluator, cursor_uleb128(code));
        break;
    case DW_OP_deref:
    case DW_OP_deref_size:
        dereference(evaluator, opcode == DW_OP_deref ? arch_registers(evaluator->arch).word_size
                                                     : cursor_u8(code));
        break;
    case DW_OP_dup:
    case DW_OP_over:
    case DW_OP_pick:
        push(evaluator,
             peek(evaluator, opcode == DW_OP_pick ? cursor_u8(code) : opcode == DW_OP_over));
        break;
    case DW_OP_drop:
        pop(evaluator);
        break;
    case DW_OP_swap: {
        const uint64_t top = pop(evaluator);
        const uint64_t below = pop(evaluator);
        push(evaluator, top);
        push(evaluator, below);
        break;
    }
    case DW_OP_neg:
        push(evaluator, -pop(evaluator));
        break;
    case DW_OP_not:
        push(evaluator, ~pop(evaluator));
        break;
    case DW_OP_plus_uconst:
        push(evaluator, pop(evaluator) + cursor_uleb128(code));
        break;
    case DW_OP_skip:
    case DW_OP_bra: {
        const int16_t distance = (int16_t)cursor_u16(code);
        if (opcode == DW_OP_skip || pop(evaluator))
            cursor_seek(code, code->position + (uint64_t)distance);
        break;
    }
    default: {
        const uint64_t right = pop(evaluator);
        uint64_t result = 0;
        if (!combine(opcode, pop(evaluator), right, &result))
            code->failed = true;
        push(evaluator, result);
    }
    }
}

bool cfi_evaluate(const struct cfi_rule *rule, const struct frame_state *state, enum arch arch,
                  const struct stack_dump *stack, const uint64_t *initial, uint64_t *result)
{
    struct evaluator evaluator = {
        .code = cursor_over((struct bytes){rule->expression, rule->expression_size}),
        .state = state,
        .arch = arch,
        .stack = stack,
    };
    if (initial)
        push(&evaluator, *initial);
    for (unsigned operations = 0; cursor_remaining(&evaluator.code); operations++) {
        const uint8_t opcode = cursor_u8(&evaluator.code);
        if (operations == MAX_OPERATIONS)
            return false;
        if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31)
            push(&evaluator, opcode - DW_OP_lit0);
        else if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31)
            push_register(&evaluator, opcode - DW_OP_breg0);
        else if (opcode >= DW_OP_const1u && opcode <= DW_OP_const8s)
            push_constant(&evaluator, opcode);
        else
            run_other(&evaluator, opcode);
    }
    *result = pop(&evaluator);
    return !evaluator.code.failed;
}
