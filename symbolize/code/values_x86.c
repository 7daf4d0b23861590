/* What x86-64 instructions do to the values of values.h. */
#include "symbolize/code/values.h"

#include "symbolize/code/x86_operation.h"

enum {
    ACCUMULATOR = 0,
    STACK_POINTER = 4,
    LOWEST_FIXED_ADDRESS = 1 << 16,
};

struct step {
    struct value_tracker *tracker;
    uint64_t next_link_address;
    struct x86_operation operation;
};

static struct value read_register(const struct step *step, uint8_t number)
{
    if (number < X86_GENERAL_REGISTERS)
        return step->tracker->path.registers[number];
    return number == X86_OTHER_REGISTER
               ? value_unknown(step->tracker)
               : (struct value){.constant =
                                    number == X86_NEXT_ADDRESS ? step->next_link_address : 0};
}

static struct value address_of(const struct step *step, const struct x86_operand *operand)
{
    const struct value index =
        value_shifted(step->tracker, read_register(step, operand->index), operand->shift);
    return value_plus(value_sum(step->tracker, read_register(step, operand->base), index),
                      operand->number);
}

/* A small number stays unknown: as an index, it is only what this one path has. */
static struct value read_operand(const struct step *step, const struct x86_operand *operand)
{
    if (operand->kind == X86_REGISTER && !operand->is_high_byte)
        return read_register(step, operand->base);
    if (operand->kind == X86_MEMORY)
        return value_load(step->tracker, address_of(step, operand), operand->bits / 8);
    return operand->kind == X86_IMMEDIATE && operand->number >= LOWEST_FIXED_ADDRESS
               ? (struct value){.constant = (uint64_t)operand->number}
               : value_unknown(step->tracker);
}

static void write_operand(const struct step *step, const struct x86_operand *operand,
                          struct value value)
{
    if (x86_register_bit(operand))
        step->tracker->path.registers[operand->base] = value;
    else if (operand->kind == X86_MEMORY)
        value_store(step->tracker, address_of(step, operand), value);
}

/* The number that the second operand is, as wide as the first. */
static uint64_t unsigned_immediate(const struct step *step)
{
    const unsigned bits = step->operation.operands[0].bits;
    return (uint64_t)step->operation.operands[1].number &
           (bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX);
}

static bool compute_with_number(const struct step *step, struct value *result)
{
    struct value_tracker *tracker = step->tracker;
    const struct value first = read_operand(step, &step->operation.operands[0]);
    const int64_t number = (int32_t)step->operation.operands[1].number;
    switch (step->operation.mnemonic) {
    case ZYDIS_MNEMONIC_ADD:
        *result = value_plus(first, number);
        return true;
    case ZYDIS_MNEMONIC_SUB:
        value_compare(tracker, first, unsigned_immediate(step));
        *result = value_plus(first, -number);
        return true;
    case ZYDIS_MNEMONIC_CMP:
        value_compare(tracker, first, unsigned_immediate(step));
        return false;
    case ZYDIS_MNEMONIC_AND:
        *result = value_masked(tracker, first, unsigned_immediate(step));
        return true;
    case ZYDIS_MNEMONIC_SHL:
        *result = value_shifted(tracker, first, (unsigned)number & 63);
        return true;
    default:
        return false;
    }
}

/* False if what it writes to its first operand is not followed. */
static bool compute(const struct step *step, struct value *result)
{
    const struct x86_operand *first = &step->operation.operands[0];
    const struct x86_operand *second = &step->operation.operands[1];
    const ZydisMnemonic mnemonic = step->operation.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_CMP || mnemonic == ZYDIS_MNEMONIC_TEST)
        step->tracker->path.compared_symbol = 0;
    if (mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_MOVZX)
        *result = read_operand(step, second);
    else if (mnemonic == ZYDIS_MNEMONIC_MOVSX || mnemonic == ZYDIS_MNEMONIC_MOVSXD ||
             mnemonic == ZYDIS_MNEMONIC_CDQE)
        *result = value_signed(read_operand(step, second), second->bits / 8);
    else if (mnemonic == ZYDIS_MNEMONIC_LEA)
        *result = address_of(step, second);
    else if (mnemonic == ZYDIS_MNEMONIC_INC || mnemonic == ZYDIS_MNEMONIC_DEC)
        *result = value_plus(read_operand(step, first), mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1);
    else if (step->operation.has_two_operands && second->kind == X86_IMMEDIATE)
        return compute_with_number(step, result);
    else if (mnemonic == ZYDIS_MNEMONIC_ADD)
        *result = value_sum(step->tracker, read_operand(step, first), read_operand(step, second));
    else
        return false;
    return true;
}

static void forget_written(const struct step *step)
{
    struct value *registers = step->tracker->path.registers;
    const struct value stack = registers[STACK_POINTER];
    for (unsigned written = step->operation.written_registers; written; written &= written - 1)
        registers[__builtin_ctz(written)] = value_unknown(step->tracker);
    const ZydisMnemonic mnemonic = step->operation.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP)
        registers[STACK_POINTER] = value_plus(stack, mnemonic == ZYDIS_MNEMONIC_POP ? 8 : -8);
    /* Any other register that is read after a call is one that the callee is known to keep. */
    if (mnemonic == ZYDIS_MNEMONIC_CALL) {
        registers[STACK_POINTER] = stack;
        registers[ACCUMULATOR] = value_unknown(step->tracker);
    }
}

static enum unsigned_test test_of(ZydisMnemonic mnemonic)
{
    return mnemonic == ZYDIS_MNEMONIC_JNBE  ? TEST_ABOVE
           : mnemonic == ZYDIS_MNEMONIC_JNB ? TEST_AT_LEAST
           : mnemonic == ZYDIS_MNEMONIC_JB  ? TEST_BELOW
           : mnemonic == ZYDIS_MNEMONIC_JBE ? TEST_AT_MOST
                                            : TEST_NONE;
}

struct effect values_pass_x86(struct value_tracker *tracker, struct bytes code,
                              uint64_t link_address)
{
    struct step step;
    step.tracker = tracker;
    if (!x86_operation_decode(code, &step.operation))
        return (struct effect){.traps = true};
    step.next_link_address = link_address + step.operation.size;
    const ZydisMnemonic mnemonic = step.operation.mnemonic;
    struct effect effect = {.test = test_of(mnemonic),
                            .traps = mnemonic == ZYDIS_MNEMONIC_UD2 ||
                                     mnemonic == ZYDIS_MNEMONIC_INT3 ||
                                     mnemonic == ZYDIS_MNEMONIC_HLT};
    struct value result;
    if (mnemonic == ZYDIS_MNEMONIC_JMP) {
        effect.target = read_operand(&step, &step.operation.operands[0]);
    } else if (compute(&step, &result)) {
        write_operand(&step, &step.operation.operands[0], result);
        if (!result.symbol && (mnemonic == ZYDIS_MNEMONIC_LEA || mnemonic == ZYDIS_MNEMONIC_MOV))
            effect.link_address = result.constant;
    } else {
        forget_written(&step);
    }
    return effect;
}
