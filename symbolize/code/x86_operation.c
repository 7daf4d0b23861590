#include "symbolize/code/x86_operation.h"

#include "core/base/cursor.h"

#include <Zydis/Zydis.h>

enum {
    STACK_POINTER = 4,
    REX_BASE = 1,
    REX_INDEX = 2,
    REX_REGISTER = 4,
    REX_WIDE = 8,
};

static uint8_t number_of(ZydisRegister name)
{
    if (name == ZYDIS_REGISTER_NONE || name == ZYDIS_REGISTER_RIP)
        return name == ZYDIS_REGISTER_RIP ? X86_NEXT_ADDRESS : X86_NO_REGISTER;
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? (uint8_t)(whole - ZYDIS_REGISTER_RAX)
               : X86_OTHER_REGISTER;
}

static struct x86_operand immediate(int64_t number)
{
    return (struct x86_operand){.kind = X86_IMMEDIATE, .number = number};
}

static struct x86_operand operand_of(const ZydisDecodedOperand *operand)
{
    switch (operand->type) {
    case ZYDIS_OPERAND_TYPE_REGISTER:
        return (struct x86_operand){.kind = X86_REGISTER,
                                    .base = number_of(operand->reg.value),
                                    .is_high_byte = operand->reg.value >= ZYDIS_REGISTER_AH &&
                                                    operand->reg.value <= ZYDIS_REGISTER_BH,
                                    .bits = operand->size};
    case ZYDIS_OPERAND_TYPE_MEMORY:
        return (struct x86_operand){
            .kind = X86_MEMORY,
            .base = number_of(operand->mem.base),
            .index = number_of(operand->mem.index),
            .shift = operand->mem.scale ? (uint8_t)__builtin_ctz(operand->mem.scale) : 0,
            .bits = operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN ? 0 : operand->size,
            .number = operand->mem.disp.value};
    case ZYDIS_OPERAND_TYPE_IMMEDIATE:
        return immediate(operand->imm.value.s);
    default:
        return (struct x86_operand){0};
    }
}

bool x86_operation_decode_any(struct bytes code, struct x86_operation *operation)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!code.size ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &head, operands)))
        return false;
    *operation = (struct x86_operation){.mnemonic = head.mnemonic,
                                        .size = head.length,
                                        .has_two_operands = head.operand_count_visible == 2,
                                        .has_wide_immediate = head.raw.imm[0].size == 64};
    for (size_t i = 0; i < head.operand_count; i++) {
        const struct x86_operand operand = operand_of(&operands[i]);
        if (i < ARRAY_COUNT(operation->operands) &&
            (i < head.operand_count_visible || head.mnemonic == ZYDIS_MNEMONIC_CDQE))
            operation->operands[i] = operand;
        if (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            operation->written_registers |= (uint16_t)x86_register_bit(&operand);
    }
    return true;
}

struct reader {
    struct cursor code;
    uint8_t rex; /* or zero */
    struct x86_operation *operation;
};

static uint8_t extended(const struct reader *reader, unsigned field, unsigned rex_bit)
{
    return (uint8_t)(field % 8 + (reader->rex & rex_bit ? 8 : 0));
}

static struct x86_operand general_register(const struct reader *reader, uint8_t number,
                                           uint16_t bits)
{
    const bool is_high_byte = bits == 8 && !reader->rex && number >= 4;
    return (struct x86_operand){.kind = X86_REGISTER,
                                .base = is_high_byte ? number - 4 : number,
                                .is_high_byte = is_high_byte,
                                .bits = bits};
}

static int64_t read_number(struct reader *reader, bool is_byte)
{
    return is_byte ? (int64_t)(cursor_u8(&reader->code) ^ 0x80) - 0x80
                   : (int32_t)cursor_u32(&reader->code);
}

/* The register or the memory that a ModRM's last field stands for. */
static struct x86_operand read_place(struct reader *reader, uint8_t modrm, uint16_t bits)
{
    const unsigned mode = modrm >> 6;
    if (mode == 3)
        return general_register(reader, extended(reader, modrm, REX_BASE), bits);
    struct x86_operand place = {.kind = X86_MEMORY, .index = X86_NO_REGISTER, .bits = bits};
    const bool has_sib = modrm % 8 == 4;
    const uint8_t sib = has_sib ? cursor_u8(&reader->code) : modrm;
    if (has_sib && extended(reader, sib >> 3, REX_INDEX) != STACK_POINTER) {
        place.index = extended(reader, sib >> 3, REX_INDEX);
        place.shift = sib >> 6;
    }
    const bool lacks_base = mode == 0 && sib % 8 == 5;
    place.base = !lacks_base ? extended(reader, sib, REX_BASE)
                 : has_sib   ? X86_NO_REGISTER
                             : X86_NEXT_ADDRESS;
    place.number = mode || lacks_base ? read_number(reader, mode == 1) : 0;
    return place;
}

static void set_pair(const struct reader *reader, ZydisMnemonic mnemonic, struct x86_operand first,
                     struct x86_operand second)
{
    const bool writes = mnemonic != ZYDIS_MNEMONIC_CMP && mnemonic != ZYDIS_MNEMONIC_TEST;
    *reader->operation =
        (struct x86_operation){.mnemonic = mnemonic,
                               .has_two_operands = true,
                               .written_registers = writes ? (uint16_t)x86_register_bit(&first) : 0,
                               .operands = {first, second}};
}

static uint16_t word_bits(const struct reader *reader)
{
    return reader->rex & REX_WIDE ? 64 : 32;
}

/* The last two bits of these opcodes give the width and the direction. */
static void read_two_way(struct reader *reader, ZydisMnemonic mnemonic, uint8_t opcode)
{
    const uint16_t bits = opcode & 1 ? word_bits(reader) : 8;
    const uint8_t modrm = cursor_u8(&reader->code);
    const struct x86_operand named =
        general_register(reader, extended(reader, modrm >> 3, REX_REGISTER), bits);
    const struct x86_operand place = read_place(reader, modrm, bits);
    set_pair(reader, mnemonic, opcode & 2 ? named : place, opcode & 2 ? place : named);
}

/* False if it asks for the address of a register. */
static bool read_load(struct reader *reader, ZydisMnemonic mnemonic, uint16_t source_bits)
{
    const uint8_t modrm = cursor_u8(&reader->code);
    set_pair(
        reader, mnemonic,
        general_register(reader, extended(reader, modrm >> 3, REX_REGISTER), word_bits(reader)),
        read_place(reader, modrm, source_bits));
    return source_bits || modrm >> 6 != 3;
}

static const ZydisMnemonic arithmetic[] = {
    ZYDIS_MNEMONIC_ADD, ZYDIS_MNEMONIC_OR,  ZYDIS_MNEMONIC_ADC, ZYDIS_MNEMONIC_SBB,
    ZYDIS_MNEMONIC_AND, ZYDIS_MNEMONIC_SUB, ZYDIS_MNEMONIC_XOR, ZYDIS_MNEMONIC_CMP};

static bool read_with_number(struct reader *reader, uint8_t opcode)
{
    const uint8_t modrm = cursor_u8(&reader->code);
    const unsigned extension = modrm / 8 % 8U;
    const struct x86_operand place = read_place(reader, modrm, opcode & 1 ? word_bits(reader) : 8);
    set_pair(reader, opcode == 0xc7 ? ZYDIS_MNEMONIC_MOV : arithmetic[extension], place,
             immediate(read_number(reader, opcode == 0x80 || opcode == 0x83)));
    return opcode != 0xc7 || extension == 0;
}

static void read_branch(struct reader *reader, ZydisMnemonic mnemonic, bool is_short)
{
    *reader->operation = (struct x86_operation){
        .mnemonic = mnemonic,
        .written_registers = mnemonic == ZYDIS_MNEMONIC_CALL ? 1 << STACK_POINTER : 0,
        .operands = {immediate(read_number(reader, is_short))}};
}

static const ZydisMnemonic conditional[] = {
    ZYDIS_MNEMONIC_JO, ZYDIS_MNEMONIC_JNO, ZYDIS_MNEMONIC_JB,  ZYDIS_MNEMONIC_JNB,
    ZYDIS_MNEMONIC_JZ, ZYDIS_MNEMONIC_JNZ, ZYDIS_MNEMONIC_JBE, ZYDIS_MNEMONIC_JNBE,
    ZYDIS_MNEMONIC_JS, ZYDIS_MNEMONIC_JNS, ZYDIS_MNEMONIC_JP,  ZYDIS_MNEMONIC_JNP,
    ZYDIS_MNEMONIC_JL, ZYDIS_MNEMONIC_JNL, ZYDIS_MNEMONIC_JLE, ZYDIS_MNEMONIC_JNLE};

static void set_push_or_pop(const struct reader *reader, uint8_t opcode)
{
    const struct x86_operand named =
        general_register(reader, extended(reader, opcode, REX_BASE), 64);
    const bool pops = opcode & 8;
    *reader->operation = (struct x86_operation){
        .mnemonic = pops ? ZYDIS_MNEMONIC_POP : ZYDIS_MNEMONIC_PUSH,
        .written_registers = (uint16_t)(1 << STACK_POINTER | (pops ? x86_register_bit(&named) : 0)),
        .operands = {named}};
}

static bool read_escaped(struct reader *reader)
{
    const uint8_t opcode = cursor_u8(&reader->code);
    if (opcode == 0xb6 || opcode == 0xb7)
        return read_load(reader, ZYDIS_MNEMONIC_MOVZX, opcode & 1 ? 16 : 8);
    read_branch(reader, conditional[opcode % 16], false);
    return opcode >> 4 == 8;
}

static bool read_operation(struct reader *reader, uint8_t opcode)
{
    switch (opcode) {
    case 0x0f:
        return read_escaped(reader);
    case 0x50 ... 0x5f:
        set_push_or_pop(reader, opcode);
        return true;
    case 0x70 ... 0x7f:
        read_branch(reader, conditional[opcode % 16], true);
        return true;
    case 0x80:
    case 0x81:
    case 0x83:
    case 0xc7:
        return read_with_number(reader, opcode);
    case 0x84 ... 0x85:
    case 0x88 ... 0x8b:
        read_two_way(reader, opcode < 0x88 ? ZYDIS_MNEMONIC_TEST : ZYDIS_MNEMONIC_MOV, opcode);
        return true;
    case 0x8d:
        return read_load(reader, ZYDIS_MNEMONIC_LEA, 0);
    case 0xb8 ... 0xbf:
        set_pair(reader, ZYDIS_MNEMONIC_MOV,
                 general_register(reader, extended(reader, opcode, REX_BASE), 32),
                 immediate(read_number(reader, false)));
        return !(reader->rex & REX_WIDE);
    case 0xe8:
    case 0xe9:
    case 0xeb:
        read_branch(reader, opcode == 0xe8 ? ZYDIS_MNEMONIC_CALL : ZYDIS_MNEMONIC_JMP,
                    opcode == 0xeb);
        return true;
    default:
        if (opcode >= 0x40 || opcode % 8 >= 4)
            return false;
        read_two_way(reader, arithmetic[opcode / 8], opcode);
        return true;
    }
}

bool x86_operation_decode_common(struct bytes code, struct x86_operation *operation)
{
    struct reader reader = {.code = cursor_over(code), .operation = operation};
    uint8_t opcode = cursor_u8(&reader.code);
    if (opcode >> 4 == 4) {
        reader.rex = opcode;
        opcode = cursor_u8(&reader.code);
    }
    const bool is_common = read_operation(&reader, opcode);
    operation->size = (uint8_t)reader.code.position;
    return is_common && !reader.code.failed;
}

bool x86_operation_decode(struct bytes code, struct x86_operation *operation)
{
    return x86_operation_decode_common(code, operation) ||
           x86_operation_decode_any(code, operation);
}
