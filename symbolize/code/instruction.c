#include "symbolize/code/instruction.h"

#include "core/base/cursor.h"

#include <Zydis/Zydis.h>

static enum flow_kind x86_flow(const ZydisDecodedInstruction *decoded)
{
    const bool is_direct = decoded->raw.imm[0].is_relative;
    if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return FLOW_FAR;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return is_direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_XBEGIN: /* the categories call these branches, but no trace does */
    case ZYDIS_MNEMONIC_XEND:
    case ZYDIS_MNEMONIC_XABORT:
    case ZYDIS_MNEMONIC_BOUND:
        return FLOW_NEXT;
    case ZYDIS_MNEMONIC_UIRET:
    case ZYDIS_MNEMONIC_VMCALL:
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
        return FLOW_FAR;
    default:
        break;
    }
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_CONDITIONAL;
    case ZYDIS_CATEGORY_RET:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_SYSRET:
    case ZYDIS_CATEGORY_INTERRUPT:
        return FLOW_FAR;
    default:
        return FLOW_NEXT;
    }
}

/* Branches that are newer than Zydis 4.0. */
static bool decode_new_x86_branch(struct bytes code, struct instruction *instruction)
{
    struct cursor cursor = cursor_over(code);
    const uint32_t start = cursor_u32(&cursor);
    if ((start | 1) == 0xca010ff3) /* erets, eretu */
        *instruction = (struct instruction){4, FLOW_FAR, 0, false};
    else if ((start & 0xffffff) == 0xa100d5 && code.size >= 11) /* jmpabs */
        *instruction = (struct instruction){11, FLOW_INDIRECT_JUMP, 0, false};
    else
        return false;
    return true;
}

static bool decode_x86(enum instruction_set set, struct bytes code, struct instruction *instruction)
{
    static const struct {
        ZydisMachineMode mode;
        ZydisStackWidth stack;
    } modes[] = {
        [SET_X86_64] = {ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64},
        [SET_X86_32] = {ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32},
        [SET_X86_16] = {ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16},
    };
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecoderInit(&decoder, modes[set].mode, modes[set].stack);
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size, &decoded)))
        return false;
    *instruction = (struct instruction){.size = decoded.length, .flow = x86_flow(&decoded)};
    if (decoded.raw.imm[0].is_relative)
        instruction->distance = decoded.length + decoded.raw.imm[0].value.s;
    return true;
}

/* A signed count of instructions, in `width` bits from bit `low` up. */
static int64_t arm64_distance(uint32_t word, unsigned low, unsigned width)
{
    return (int64_t)((int32_t)(word << (32 - low - width)) >> (32 - width)) * 4;
}

static struct instruction decode_arm64(uint32_t word)
{
    static const enum flow_kind by_register[] = {
        FLOW_INDIRECT_JUMP, FLOW_INDIRECT_CALL, FLOW_RETURN, FLOW_NEXT,
        FLOW_FAR,           FLOW_FAR,           FLOW_NEXT,   FLOW_NEXT};
    if ((word & 0x7c000000) == 0x14000000) /* b, bl */
        return (struct instruction){4, word >> 31 ? FLOW_CALL : FLOW_JUMP,
                                    arm64_distance(word, 0, 26), false};
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
        return (struct instruction){4, FLOW_CONDITIONAL, arm64_distance(word, 5, 19), false};
    if ((word & 0x7e000000) == 0x36000000) /* tbz */
        return (struct instruction){4, FLOW_CONDITIONAL, arm64_distance(word, 5, 14), false};
    if ((word & 0xfe1f0000) == 0xd61f0000) /* br, blr, ret, eret, with authentication or not */
        return (struct instruction){4, by_register[word >> 21 & 7], 0, false};
    return (struct instruction){4, (word & 0xffe0001f) == 0xd4000001 ? FLOW_FAR : FLOW_NEXT, 0,
                                false};
}

enum arm64_waypoint arm64_waypoint_of(uint32_t word)
{
    if ((word & 0xfffff0ff) == 0xd50330df || (word & 0xfffff000) == 0xd69f0000)
        return WAYPOINT_ALWAYS;
    return (word & 0xffffffdf) == 0xd503205f || (word & 0xffffffc0) == 0xd5031000 ? WAYPOINT_WAIT
                                                                                  : WAYPOINT_NONE;
}

bool instruction_decode(enum instruction_set set, struct bytes code,
                        struct instruction *instruction)
{
    if (set == SET_X86_64 &&
        (x86_decode_usual(code, instruction) || decode_new_x86_branch(code, instruction)))
        return true;
    if (set != SET_ARM64)
        return code.size && decode_x86(set, code, instruction);
    struct cursor cursor = cursor_over(code);
    const uint32_t word = cursor_u32(&cursor);
    *instruction = decode_arm64(word);
    instruction->ends_block = arm64_waypoint_of(word) != WAYPOINT_NONE;
    return !cursor.failed;
}

enum thunk_tail thunk_tail_at(enum instruction_set set, struct bytes code)
{
    struct cursor cursor = cursor_over(code);
    const uint32_t first = cursor_u32(&cursor);
    const uint8_t next = cursor_u8(&cursor);
    if (set != SET_X86_64)
        return THUNK_NONE;
    if ((first & 0xffc7fffb) == 0x24048948 && next == 0xc3)
        return THUNK_JUMPS;
    return first == 0x24648d48 && next == 8 && cursor_u8(&cursor) == 0xc3 ? THUNK_RETURNS
                                                                          : THUNK_NONE;
}

enum thunk_tail thunk_called_at(enum instruction_set set, struct bytes code)
{
    enum {
        MAX_TRAP_SIZE = 64
    };
    struct cursor cursor = cursor_over(code);
    const uint8_t opcode = cursor_u8(&cursor);
    const uint32_t distance = cursor_u32(&cursor);
    if (opcode != 0xe8 || distance == 0 || distance > MAX_TRAP_SIZE)
        return THUNK_NONE;
    struct cursor trap = cursor_split(&cursor, distance);
    const bool starts_with_pause = cursor_u16(&trap) == 0x90f3;
    return starts_with_pause ? thunk_tail_at(set, cursor_rest(&cursor)) : THUNK_NONE;
}
