/* Rules that are derived from instructions, held to those that the compiler wrote for them. */
#include "tests/support/shell.h"

#include "symbolize/unwind/module_rules.h"

struct tally {
    size_t places;
    size_t missing;
    size_t compared;
    size_t wrong;
    byte_buffer account;
};

/* A register that is saved may also still be as it was, so only the slots can be compared. */
static bool rows_agree(const struct cfi_row *written, const struct cfi_row *derived)
{
    for (size_t i = 0; i < derived->rule_count; i++) {
        const struct cfi_rule *rule = &derived->rules[i];
        const struct cfi_rule *other = cfi_row_rule(written, rule->target);
        if (rule->kind == CFI_SAVED_AT_OFFSET && other && other->kind == CFI_SAVED_AT_OFFSET &&
            other->offset != rule->offset)
            return false;
    }
    return written->cfa.offset == derived->cfa.offset;
}

static void compare_function(struct module_rules *rules, const struct cfi_function *function,
                             struct tally *tally)
{
    const struct elf_image *image = rules->deriver.module->image;
    struct instruction instruction;
    bool is_padding = false;
    if (function->row_count == 1 && cfi_row_is_bare(function->rows, rules->arch))
        return; /* such rules may be blank */
    for (uint64_t at = function->link_address; at < function->link_end; at += instruction.size) {
        const struct bytes code = elf_image_bytes_at(image, at);
        if (!instruction_decode(instruction_set_of(rules->arch), code, &instruction))
            return;
        /* What follows a jump may never run. */
        const bool is_call =
            instruction.flow == FLOW_CALL || instruction.flow == FLOW_INDIRECT_CALL;
        const bool is_skipped = is_padding && !is_call;
        is_padding = instruction.flow == FLOW_NEXT
                         ? is_padding && (at + instruction.size) % 8
                         : !is_call && instruction.flow != FLOW_CONDITIONAL;
        const struct frame_place place = {is_call ? at + instruction.size - 1 : at, is_call};
        const struct cfi_row *written = cfi_function_row(function, place.link_address);
        if (is_skipped || !written || cfi_row_is_root(written) ||
            written->cfa.kind != CFI_FROM_REGISTER)
            continue;
        const struct cfi_row *derived = derive_frame(&rules->deriver, place).row;
        tally->places++;
        tally->missing += !derived;
        if (!derived || derived->cfa.kind != CFI_FROM_REGISTER ||
            derived->cfa.source != written->cfa.source)
            continue;
        tally->compared++;
        if (!rows_agree(written, derived) && tally->wrong++ % 16 == 0)
            buffer_printf(&tally->account, "%lx: %ld, not %ld\n", place.link_address,
                          derived->cfa.offset, written->cfa.offset);
    }
}

static void compare_with_compiler(const char *machine, const char *stripping,
                                  size_t missing_per_mille, size_t wrong_per_mille)
{
    enum {
        STRIDE = 2 /* of the C library's functions */
    };
    const char *compiler = test_printf("%s-linux-gnu-gcc", machine);
    require_tool(compiler);
    shell_ok("%s -O2 -static '%s' -o whole && %s-linux-gnu-objcopy %s -R .eh_frame "
             "-R .eh_frame_hdr whole bare",
             compiler, project_path("tests/programs/own_stack.c"), machine, stripping);
    static const struct perf_metadata metadata;
    const struct module_sources sources = {.metadata = &metadata};
    struct module *whole = module_create(0, MODULE_FILE, "whole", &(struct build_id){0}, &sources);
    struct module *bare = module_create(1, MODULE_FILE, "bare", &(struct build_id){0}, &sources);
    cr_assert(module_image(bare) && module_image(whole));
    cr_assert(module_cfi(whole, whole->image->entry_link_address + 4));
    cr_assert_not(module_cfi(bare, whole->image->entry_link_address + 4));
    struct module_rules *rules = module_rules_create(bare);
    struct tally tally = {0};
    const struct cfi_table *table = &whole->eh_frame.table;
    for (size_t i = 0; i < table->functions.count; i += STRIDE)
        compare_function(rules, module_cfi(whole, table->functions.items[i].link_address), &tally);
    cr_assert(tally.compared > 3000 && tally.missing * 1000 <= tally.places * missing_per_mille &&
                  tally.wrong * 1000 <= tally.compared * wrong_per_mille,
              "%zu places, %zu missing, %zu compared, %zu wrong:\n%.500s", tally.places,
              tally.missing, tally.compared, tally.wrong, buffer_text(&tally.account));
    buffer_free(&tally.account);
    module_rules_destroy(rules);
    module_destroy(bare);
    module_destroy(whole);
}

Test(derived, x86_64_with_symbols)
{
    compare_with_compiler("x86_64", "", 15, 5);
}

Test(derived, x86_64_stripped)
{
    compare_with_compiler("x86_64", "--strip-all", 80, 10);
}

Test(derived, arm64_with_symbols)
{
    compare_with_compiler("aarch64", "", 15, 5);
}

Test(derived, arm64_stripped)
{
    compare_with_compiler("aarch64", "--strip-all", 80, 10);
}
