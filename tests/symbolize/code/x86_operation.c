/* The quick way to the operands of common instructions, against Zydis. */
#include "symbolize/code/x86_operation.h"

#include "tests/support/shell.h"

#include <string.h>

static bool operands_are_equal(const struct x86_operand *a, const struct x86_operand *b)
{
    return a->kind == b->kind && a->base == b->base && a->index == b->index &&
           a->shift == b->shift && a->is_high_byte == b->is_high_byte && a->bits == b->bits &&
           a->number == b->number;
}

static bool is_common_and_agrees(struct bytes code)
{
    struct x86_operation ours, theirs;
    if (!x86_operation_decode_common(code, &ours))
        return false;
    const bool agrees =
        x86_operation_decode_any(code, &theirs) && ours.mnemonic == theirs.mnemonic &&
        ours.size == theirs.size && ours.has_two_operands == theirs.has_two_operands &&
        ours.has_wide_immediate == theirs.has_wide_immediate &&
        ours.written_registers == theirs.written_registers &&
        operands_are_equal(&ours.operands[0], &theirs.operands[0]) &&
        operands_are_equal(&ours.operands[1], &theirs.operands[1]) &&
        !x86_operation_decode_common((struct bytes){code.data, ours.size - 1U}, &ours);
    if (!agrees)
        cr_assert_fail("%02x %02x %02x %02x %02x", code.data[0], code.data[1], code.data[2],
                       code.data[3], code.data[4]);
    return true;
}

Test(x86_operation, agrees_with_zydis_on_every_common_form)
{
    static const char *const leads[] = {"",     "\x40", "\x41",     "\x42",    "\x44",
                                        "\x48", "\x0f", "\x40\x0f", "\x4f\x0f"};
    /* As a SIB, with a base or without and an index or none; as a number, of either sign. */
    static const uint8_t fillings[] = {0x24, 0xe5, 0x8d, 0x53};
    size_t count = 0;
    for (size_t lead = 0; lead < ARRAY_COUNT(leads); lead++) {
        const size_t length = strlen(leads[lead]);
        for (unsigned rest = 0; rest < ARRAY_COUNT(fillings) << 16; rest++) {
            uint8_t code[20];
            memset(code, fillings[rest >> 16], sizeof code);
            for (size_t i = 0; i < length; i++)
                code[i] = (uint8_t)leads[lead][i];
            code[length] = (uint8_t)(rest >> 8);
            code[length + 1] = (uint8_t)rest;
            count += is_common_and_agrees((struct bytes){code, sizeof code});
        }
    }
    cr_assert_gt(count, 500000);
}
