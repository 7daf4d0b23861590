/* The notes of USDT probes, and the operands in them. */
#include "tests/fuzz/fuzz.h"

#include "formats/probes/operand.h"
#include "formats/probes/usdt_notes.h"

static void parse_operands(enum arch arch, const char *text)
{
    AUTO_FREE char *exact = xstrdup(text);
    const char *rest = exact;
    for (struct written_operand written; operand_parse_next(arch, &rest, &written);) {
        const struct operand *operand = &written.operand;
        FUZZ_CHECK(strlen(written.symbol) <= MAX_OPERAND_SYMBOL);
        if (operand->kind == OPERAND_UNAVAILABLE)
            continue;
        FUZZ_CHECK(operand->size <= 8 && __builtin_popcount(operand->size) == 1);
        FUZZ_CHECK(operand->shift < 64);
        if (operand->kind != OPERAND_CONSTANT && operand->base != NO_REGISTER)
            FUZZ_CHECK(*register_kernel_name(arch, operand->base));
        if (operand->kind == OPERAND_MEMORY && operand->index != NO_REGISTER)
            FUZZ_CHECK(*register_kernel_name(arch, operand->index));
    }
}

void fuzz(struct bytes input)
{
    const uint8_t variant = fuzz_take_variant(&input);
    const enum arch arch = variant & 1 ? ARCH_ARM64 : ARCH_X86_64;
    AUTO_FREE char *text = fuzz_text(input);
    parse_operands(arch, text);

    AUTO_FREE uint8_t *exact = xcopy(input.data, input.size);
    usdt_notes notes = {0};
    usdt_notes_parse((struct bytes){exact, input.size}, variant & 2, &notes);
    vec_foreach (note, &notes) {
        FUZZ_CHECK(strlen(note->provider) + strlen(note->name) < input.size);
        parse_operands(arch, note->arguments);
    }
    vec_free(&notes);
}
