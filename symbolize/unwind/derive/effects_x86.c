#include "symbolize/unwind/derive/effects.h"

#include <Zydis/Zydis.h>

struct decoded {
    bool is_64;
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* Of the general register that holds `name`, or NO_REGISTER. */
static uint8_t dwarf_number(const struct decoded *decoded, ZydisRegister name)
{
    static const uint8_t x86_64[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return NO_REGISTER;
    const uint8_t index = (uint8_t)(whole - ZYDIS_REGISTER_RAX);
    return decoded->is_64 ? x86_64[index] : index;
}

static bool is_word(const struct decoded *decoded, size_t operand)
{
    return decoded->operands[operand].size == (decoded->is_64 ? 64 : 32);
}

static uint8_t whole_register(const struct decoded *decoded, size_t index)
{
    const ZydisDecodedOperand *operand = &decoded->operands[index];
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && is_word(decoded, index)
               ? dwarf_number(decoded, operand->reg.value)
               : NO_REGISTER;
}

/* The register of an operand of the form NUMBER(REGISTER). */
static uint8_t plain_base(const struct decoded *decoded, size_t index)
{
    const ZydisDecodedOperand *operand = &decoded->operands[index];
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                   operand->mem.index == ZYDIS_REGISTER_NONE &&
                   operand->mem.segment != ZYDIS_REGISTER_FS &&
                   operand->mem.segment != ZYDIS_REGISTER_GS
               ? dwarf_number(decoded, operand->mem.base)
               : NO_REGISTER;
}

static bool describe_mov(const struct decoded *decoded, struct stack_effect *effect)
{
    const ZydisDecodedOperand *to = &decoded->operands[0];
    const ZydisDecodedOperand *from = &decoded->operands[1];
    const uint8_t target = whole_register(decoded, 0);
    const uint8_t source = whole_register(decoded, 1);
    if (plain_base(decoded, 0) != NO_REGISTER && is_word(decoded, 0))
        effect_add_move(effect, MOVE_STORE, source, plain_base(decoded, 0), to->mem.disp.value);
    else if (target != NO_REGISTER && source != NO_REGISTER)
        effect_add_move(effect, MOVE_COPY, target, source, 0);
    else if (target != NO_REGISTER && plain_base(decoded, 1) != NO_REGISTER)
        effect_add_move(effect, MOVE_LOAD, target, plain_base(decoded, 1), from->mem.disp.value);
    else if (to->type == ZYDIS_OPERAND_TYPE_REGISTER && to->size >= 32 &&
             dwarf_number(decoded, to->reg.value) != NO_REGISTER &&
             from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && from->imm.value.u <= INT32_MAX)
        effect_add_move(effect, MOVE_CONSTANT, dwarf_number(decoded, to->reg.value), 0,
                        from->imm.value.s);
    return effect->move_count > 0;
}

static bool describe_sum(const struct decoded *decoded, bool adds, struct stack_effect *effect)
{
    const ZydisDecodedOperand *other = &decoded->operands[1];
    const uint8_t target = whole_register(decoded, 0);
    if (target != NO_REGISTER && other->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        effect_add_move(effect, MOVE_COPY, target, target,
                        adds ? other->imm.value.s : -other->imm.value.s);
    else if (target != NO_REGISTER && whole_register(decoded, 1) != NO_REGISTER)
        effect_add_move(effect, adds ? MOVE_ADD : MOVE_SUBTRACT, target, target,
                        whole_register(decoded, 1));
    return effect->move_count > 0;
}

static void describe_pop(unsigned target, unsigned stack_pointer, int size,
                         struct stack_effect *effect)
{
    if (target != NO_REGISTER)
        effect_add_move(effect, MOVE_LOAD, target, stack_pointer, 0);
    if (target != stack_pointer)
        effect_add_move(effect, MOVE_COPY, stack_pointer, stack_pointer, size);
}

/* False if nothing is known of what it writes. */
static bool describe_moves(const struct decoded *decoded, struct stack_effect *effect)
{
    const uint8_t sp = dwarf_number(decoded, ZYDIS_REGISTER_RSP);
    const uint8_t bp = dwarf_number(decoded, ZYDIS_REGISTER_RBP);
    const int size = decoded->head.operand_width / 8;
    const uint8_t first = whole_register(decoded, 0);
    switch (decoded->head.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFD:
    case ZYDIS_MNEMONIC_PUSHFQ:
        effect_add_move(effect, MOVE_STORE,
                        decoded->head.operand_count_visible ? first : NO_REGISTER, sp, -size);
        effect_add_move(effect, MOVE_COPY, sp, sp, -size);
        return true;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFD:
    case ZYDIS_MNEMONIC_POPFQ:
        describe_pop(decoded->head.operand_count_visible ? first : NO_REGISTER, sp, size, effect);
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        effect_add_move(effect, MOVE_COPY, sp, bp, 0);
        describe_pop(bp, sp, size, effect);
        return true;
    case ZYDIS_MNEMONIC_MOV:
        return describe_mov(decoded, effect);
    case ZYDIS_MNEMONIC_LEA:
        if (first != NO_REGISTER && plain_base(decoded, 1) != NO_REGISTER)
            effect_add_move(effect, MOVE_COPY, first, plain_base(decoded, 1),
                            decoded->operands[1].mem.disp.value);
        return effect->move_count > 0;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        return describe_sum(decoded, decoded->head.mnemonic == ZYDIS_MNEMONIC_ADD, effect);
    case ZYDIS_MNEMONIC_CALL:
        /* 32-bit code calls the next instruction to learn its own address. */
        if (effect->flow == FLOW_CALL && effect->distance == effect->size) {
            effect->flow = FLOW_NEXT;
            effect_add_move(effect, MOVE_STORE, NO_REGISTER, sp, -size);
            effect_add_move(effect, MOVE_COPY, sp, sp, -size);
        }
        __attribute__((fallthrough));
    case ZYDIS_MNEMONIC_JMP:
        effect->branch_register = first;
        return true;
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
        effect->traps = true;
        return true;
    default:
        return effect->flow != FLOW_NEXT;
    }
}

bool stack_effect_x86(enum instruction_set set, struct bytes code, struct stack_effect *effect)
{
    struct decoded decoded = {.is_64 = set == SET_X86_64};
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder,
                     decoded.is_64 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
                     decoded.is_64 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    struct instruction instruction;
    if (!instruction_decode(set, code, &instruction) ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &decoded.head,
                                             decoded.operands)))
        return false;
    *effect = effect_of_flow(&instruction);
    if (describe_moves(&decoded, effect))
        return true;
    for (size_t i = 0; i < decoded.head.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded.operands[i];
        const uint8_t number = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
                                   ? dwarf_number(&decoded, operand->reg.value)
                                   : NO_REGISTER;
        if (number != NO_REGISTER && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            effect->clobbered |= UINT32_C(1) << number;
    }
    return true;
}
