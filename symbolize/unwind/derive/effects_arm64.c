#include "symbolize/unwind/derive/effects.h"

#include "core/base/cursor.h"

enum {
    LINK = 30,
    SP_OR_ZERO = 31, /* which of the two depends on the instruction */
    WORD = 8,
};

static unsigned field(uint32_t word, unsigned low, unsigned width)
{
    return word >> low & ((1U << width) - 1);
}

static int32_t signed_field(uint32_t word, unsigned low, unsigned width)
{
    return (int32_t)(word << (32 - low - width)) >> (32 - width);
}

static void clobber_unless_zero(struct stack_effect *effect, unsigned number)
{
    if (number != SP_OR_ZERO)
        effect->clobbered |= UINT32_C(1) << number;
}

static void describe_arithmetic(uint32_t word, struct stack_effect *effect)
{
    const unsigned target = field(word, 0, 5);
    const unsigned base = field(word, 5, 5);
    const unsigned other = field(word, 16, 5);
    const bool subtracts = field(word, 30, 1);
    if ((word & 0xbf800000) == 0x91000000) { /* add, sub of a number */
        const int32_t number = (int32_t)(field(word, 10, 12) << 12 * field(word, 22, 1));
        effect_add_move(effect, MOVE_COPY, target, base, subtracts ? -number : number);
    } else if ((word & 0xbfe0fc00) == 0x8b206000 && other != SP_OR_ZERO) { /* of a register */
        effect_add_move(effect, subtracts ? MOVE_SUBTRACT : MOVE_ADD, target, base, other);
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0 && target != SP_OR_ZERO && other != SP_OR_ZERO) {
        effect_add_move(effect, MOVE_COPY, target, other, 0);               /* mov */
    } else if ((word & 0x7fe00000) == 0x52800000 && target != SP_OR_ZERO) { /* movz */
        effect_add_move(effect, MOVE_CONSTANT, target, 0, field(word, 5, 16));
    } else if (((word & 0x1f800000) == 0x12000000 && field(word, 29, 2) != 3) ||
               (word & 0x3fe00000) == 0x0b200000) { /* and; add with an extension: these reach sp */
        effect->clobbered |= UINT32_C(1) << target;
    } else if ((word & 0x1fe00000) != 0x1a400000) { /* ccmp has flags in that field */
        clobber_unless_zero(effect, target);
    }
}

struct transfer {
    unsigned registers[2];
    unsigned count;
    bool is_load;
    bool is_word; /* of whole general registers */
    bool is_vector;
    int32_t offset;
    int32_t base_change;
};

static void describe_transfer(const struct transfer *transfer, unsigned base,
                              struct stack_effect *effect)
{
    for (unsigned i = 0; i < transfer->count && !transfer->is_vector; i++) {
        const unsigned number = transfer->registers[i];
        const int32_t offset = transfer->offset + (int32_t)i * WORD;
        if (transfer->is_word && !transfer->is_load)
            effect_add_move(effect, MOVE_STORE, number == SP_OR_ZERO ? NO_REGISTER : number, base,
                            offset);
        else if (transfer->is_word && number != SP_OR_ZERO &&
                 (number != base || i + 1 == transfer->count))
            effect_add_move(effect, MOVE_LOAD, number, base, offset);
        else if (transfer->is_load)
            clobber_unless_zero(effect, number);
    }
    if (transfer->base_change)
        effect_add_move(effect, MOVE_COPY, base, base, transfer->base_change);
}

/* The two bits that choose between [base], #n; [base, #n] and [base, #n]! */
static void set_addressing(struct transfer *transfer, unsigned mode, int32_t number)
{
    transfer->offset = mode == 1 ? 0 : number;
    transfer->base_change = mode & 1 ? number : 0;
}

static void describe_memory_access(uint32_t word, struct stack_effect *effect)
{
    const unsigned size = field(word, 30, 2);
    struct transfer transfer = {.registers = {field(word, 0, 5), field(word, 10, 5)},
                                .count = 1,
                                .is_load = field(word, 22, 1),
                                .is_vector = field(word, 26, 1)};
    if (field(word, 27, 3) == 5) { /* ldp, stp */
        transfer.count = 2;
        transfer.is_word = size == 2;
        set_addressing(&transfer, field(word, 23, 2),
                       signed_field(word, 15, 7) * (4 << (transfer.is_vector ? size : size / 2)));
    } else if (field(word, 27, 3) == 7) { /* ldr, str */
        const bool is_prefetch = size == 3 && field(word, 22, 2) == 2;
        const bool has_index = !field(word, 24, 1) && field(word, 21, 1);
        transfer.count = !is_prefetch;
        transfer.is_load = field(word, 22, 2) || (has_index && field(word, 10, 2) == 0);
        transfer.is_word = size == 3 && !has_index;
        if (field(word, 24, 1))
            transfer.offset = (int32_t)field(word, 10, 12) * WORD;
        else if (!has_index)
            set_addressing(&transfer, field(word, 10, 2), signed_field(word, 12, 9));
    } else if ((word & 0xbfbf0000) == 0x0c9f0000) { /* ld1, st1 and the like, which move on */
        static const uint8_t vectors[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
        transfer.base_change = vectors[field(word, 12, 4)] * (WORD << field(word, 30, 1));
    } else if ((word & 0xbe800000) == 0x0c800000) {
        effect->clobbered |= UINT32_C(1) << field(word, 5, 5);
    } else if (field(word, 27, 3) == 3) { /* of a literal */
        transfer.is_load = size != 3;
    }
    describe_transfer(&transfer, field(word, 5, 5), effect);
}

static bool moves_to_general_register(uint32_t word)
{
    const unsigned conversion = field(word, 16, 3);
    return (word & 0xfff00000) == 0xd5300000 || /* mrs */
           (word & 0xbfe0ec00) == 0x0e002c00 || /* smov, umov */
           ((word & 0x7f20fc00) == 0x1e200000 && conversion != 2 && conversion != 3 &&
            conversion != 7); /* fmov, fcvt */
}

bool stack_effect_arm64(struct bytes code, struct stack_effect *effect)
{
    struct instruction instruction;
    if (!instruction_decode(SET_ARM64, code, &instruction))
        return false;
    struct cursor cursor = cursor_over(code);
    const uint32_t word = cursor_u32(&cursor);
    *effect = effect_of_flow(&instruction);
    if ((word & 0xfe1f0000) == 0xd61f0000) /* retaa names no register */
        effect->branch_register =
            (word & 0xfffffbff) == 0xd65f0bff ? LINK : (uint8_t)field(word, 5, 5);
    if (instruction.flow == FLOW_CALL || instruction.flow == FLOW_INDIRECT_CALL)
        clobber_unless_zero(effect, LINK);
    else if (word >> 16 == 0 || (word & 0xffe0001f) == 0xd4200000 ||
             (word & 0xffe0001f) == 0xd4400000)
        effect->traps = true; /* udf, brk, hlt */
    else if (field(word, 26, 3) == 4 || field(word, 25, 3) == 5)
        describe_arithmetic(word, effect);
    else if ((word & 0x0a000000) == 0x08000000)
        describe_memory_access(word, effect);
    else if ((word & 0xffa0f800) == 0x04205000) /* addvl, addpl */
        effect->clobbered |= UINT32_C(1) << field(word, 0, 5);
    else if (moves_to_general_register(word))
        clobber_unless_zero(effect, field(word, 0, 5));
    return true;
}
