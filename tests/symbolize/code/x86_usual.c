/* The table of usual instructions, against Zydis. */
#include "symbolize/code/instruction.h"

#include "tests/support/shell.h"

#include <Zydis/Zydis.h>
#include <string.h>

static enum flow_kind flow_of(const ZydisDecodedInstruction *decoded)
{
    const bool is_direct = decoded->raw.imm[0].is_relative;
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_CONDITIONAL;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
    case ZYDIS_CATEGORY_CALL:
        return is_direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
    case ZYDIS_CATEGORY_RET:
        return FLOW_RETURN;
    default:
        return FLOW_NEXT;
    }
}

static bool is_usual_and_agrees(const ZydisDecoder *decoder, const uint8_t *code, size_t size)
{
    struct instruction ours;
    if (!x86_decode_usual((struct bytes){code, size}, &ours))
        return false;
    ZydisDecodedInstruction theirs;
    const bool agrees =
        ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(decoder, NULL, code, size, &theirs)) &&
        theirs.meta.branch_type != ZYDIS_BRANCH_TYPE_FAR && ours.size == theirs.length &&
        ours.flow == flow_of(&theirs) &&
        ours.distance ==
            (theirs.raw.imm[0].is_relative ? theirs.length + theirs.raw.imm[0].value.s : 0);
    if (!agrees)
        cr_assert_fail("%02x %02x %02x %02x %02x %02x", code[0], code[1], code[2], code[3], code[4],
                       code[5]);
    return true;
}

Test(x86_usual, agrees_with_zydis_on_every_form)
{
    static const char *const prefixes[] = {"", "\x66", "\xf2", "\xf3"};
    static const char *const rexes[] = {"", "\x40", "\x47", "\x48", "\x4f"};
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    size_t count = 0;
    for (size_t start = 0; start < 2 * ARRAY_COUNT(prefixes) * ARRAY_COUNT(rexes); start++) {
        uint8_t code[20];
        const char *lead =
            test_printf("%s%s%s", prefixes[start / 2 % ARRAY_COUNT(prefixes)],
                        rexes[start / 2 / ARRAY_COUNT(prefixes)], start % 2 ? "\x0f" : "");
        const size_t length = strlen(lead);
        for (unsigned rest = 0; rest < 1 << 17; rest++) {
            /* The filling is a SIB with a base or without, and a distance ahead or back. */
            memset(code, rest >> 16 ? 0x24 : 0xe5, sizeof code);
            for (size_t i = 0; i < length; i++)
                code[i] = (uint8_t)lead[i];
            code[length] = (uint8_t)(rest >> 8);
            code[length + 1] = (uint8_t)rest;
            count += is_usual_and_agrees(&decoder, code, sizeof code);
        }
    }
    cr_assert_gt(count, 1000000);
}
