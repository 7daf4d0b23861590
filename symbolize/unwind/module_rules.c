#include "symbolize/unwind/module_rules.h"

#include "symbolize/runtimes/go/frames.h"
#include "symbolize/runtimes/runtime.h"

static void load_tables_32(struct module_rules *rules, const struct module *module)
{
    const struct elf_section eh_frame = elf_image_section(module->image, ".eh_frame");
    struct elf_section debug_frame = elf_image_section(module->image, ".debug_frame");
    if (!debug_frame.handle && module->debug)
        debug_frame = elf_image_section(module->debug, ".debug_frame");
    cfi_table_init_32(&rules->tables_32[0], elf_section_bytes(eh_frame), eh_frame.link_address,
                      false);
    cfi_table_init_32(&rules->tables_32[1], elf_section_bytes(debug_frame), 0, true);
}

struct module_rules *module_rules_create(struct module *module)
{
    const struct elf_image *image = module->image;
    const struct runtime *owner = runtime_owning(module->path);
    GElf_Ehdr header;
    const bool is_x86_32 = gelf_getehdr(image->elf, &header) && header.e_machine == EM_386;
    const enum arch arch = is_x86_32 ? ARCH_X86_32 : image->arch;
    struct module_rules *rules = xmalloc(sizeof *rules);
    *rules = (struct module_rules){.arch = arch,
                                   .is_go = image_has_go(image),
                                   .generates_code = owner && owner->advice,
                                   .deriver = {.module = module, .tracker.arch = arch}};
    if (is_x86_32)
        load_tables_32(rules, module);
    return rules;
}

void module_rules_destroy(struct module_rules *rules)
{
    if (!rules)
        return;
    cfi_table_free(&rules->tables_32[0]);
    cfi_table_free(&rules->tables_32[1]);
    deriver_free(&rules->deriver);
    free(rules);
}

const struct cfi_function *module_rules_function(struct module_rules *rules, uint64_t link_address)
{
    if (rules->arch != ARCH_X86_32)
        return module_cfi(rules->deriver.module, link_address);
    return cfi_table_function(&rules->tables_32[0], link_address)
               ?: cfi_table_function(&rules->tables_32[1], link_address);
}

enum blankness module_rules_blankness(struct module_rules *rules, uint64_t link_address)
{
    enum {
        SMALL_FUNCTION = 512,
        LARGE_BINARY = 8 * MIB
    };
    const struct cfi_function *function = module_rules_function(rules, link_address);
    if (!function || function->row_count != 1 || rules->is_go ||
        !cfi_row_is_bare(function->rows, rules->arch))
        return RULES_ARE_WRITTEN;
    return function->link_end - function->link_address < SMALL_FUNCTION &&
                   rules->deriver.module->image->contents.size > LARGE_BINARY
               ? RULES_MAY_BE_BLANK
               : RULES_ARE_SUSPECT;
}
