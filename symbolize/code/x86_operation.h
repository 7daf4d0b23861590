/* An x86-64 instruction with its operands, as far as following addresses through registers needs.
 */
#pragma once

#include "core/base/base.h"

#include <Zydis/Mnemonic.h>

/* The general registers have their own numbers, whichever part of them is used. */
enum {
    X86_GENERAL_REGISTERS = 16,
    X86_NO_REGISTER = X86_GENERAL_REGISTERS,
    X86_NEXT_ADDRESS,
    X86_OTHER_REGISTER,
};

enum x86_operand_kind {
    X86_ABSENT,
    X86_REGISTER,
    X86_MEMORY,
    X86_IMMEDIATE,
};

struct x86_operand {
    uint8_t kind; /* enum x86_operand_kind */
    uint8_t base; /* the register itself, or that of an address */
    uint8_t index;
    uint8_t shift; /* of the index */
    bool is_high_byte;
    uint16_t bits;  /* zero for an immediate, and for an address that is not accessed */
    int64_t number; /* an immediate, or a displacement */
};

struct x86_operation {
    ZydisMnemonic mnemonic;
    uint8_t size;
    bool has_two_operands; /* and no more */
    bool has_wide_immediate;
    uint16_t written_registers; /* a bit for each general one */
    struct x86_operand operands[2];
};

/* False if `code` does not start with a whole, valid instruction. */
bool x86_operation_decode(struct bytes code, struct x86_operation *operation);

/* Its two ways. The first is several times as fast, and false for all but the commonest forms. */
bool x86_operation_decode_common(struct bytes code, struct x86_operation *operation);
bool x86_operation_decode_any(struct bytes code, struct x86_operation *operation);

/* Zero for anything but a general register. */
static inline uint32_t x86_register_bit(const struct x86_operand *operand)
{
    return operand->kind == X86_REGISTER && operand->base < X86_GENERAL_REGISTERS
               ? UINT32_C(1) << operand->base
               : 0;
}
