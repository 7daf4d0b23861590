/*
 * Where a value is at a probe: an assembler operand, as USDT notes give them and as instructions
 * have them. Registers are numbered by their place in the kernel's struct pt_regs.
 */
#pragma once

#include "core/base/arch.h"
#include "core/base/base.h"

enum {
    NO_REGISTER = UINT8_MAX,
    X86_FRAME_POINTER = 4,
    X86_FLAGS_REGISTER = 18,
    MAX_OPERAND_SYMBOL = 255,
};

enum operand_kind {
    OPERAND_UNAVAILABLE, /* such as a vector register, or thread-local storage */
    OPERAND_CONSTANT,    /* `displacement` */
    OPERAND_REGISTER,    /* `base`, shifted right by `shift` */
    OPERAND_MEMORY,      /* at `base` + (`index` << `shift`) + `displacement` */
};

enum index_width {
    INDEX_64,
    INDEX_SIGNED_32,
    INDEX_UNSIGNED_32,
};

struct operand {
    enum operand_kind kind;
    enum index_width index_width;
    int64_t displacement;
    uint8_t size; /* 1, 2, 4 or 8 */
    uint8_t base;
    uint8_t index;
    uint8_t shift;
    bool is_signed;
    bool is_real;
    bool is_link_address; /* memory at `displacement` alone, which moves with its binary */
};

/* An operand as written. The address of `symbol`, unless that is empty, is still to be added. */
struct written_operand {
    struct operand operand;
    char symbol[MAX_OPERAND_SYMBOL + 1];
    struct bytes text; /* without the size; borrowed */
};

/*
 * Takes the next of a note's arguments, such as "-4@16(%rsp)" or "8@[x0, x1, lsl 3]", off the
 * start of `*arguments`. False at the end. A form that is not understood is OPERAND_UNAVAILABLE.
 */
bool operand_parse_next(enum arch arch, const char **arguments, struct written_operand *written);

/* By any of its assembler names, without '%'; or NO_REGISTER. */
uint8_t register_by_name(enum arch arch, const char *name);

/* As the kernel's probe definitions name it. */
const char *register_kernel_name(enum arch arch, uint8_t number);

uint8_t stack_pointer_register(enum arch arch);

static inline uint8_t program_counter_register(enum arch arch)
{
    return arch == ARCH_ARM64 ? 32 : 16;
}

struct operand operand_constant(int64_t value);
struct operand operand_register(uint8_t number);
struct operand operand_memory(uint8_t base, int64_t displacement);

/* Integer argument `number`, from 1, of a function whose CFA is `frame_size` above the stack. */
struct operand operand_of_argument(enum arch arch, unsigned number, uint32_t frame_size);
