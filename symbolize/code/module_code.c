#include "symbolize/code/module_code.h"

#include "symbolize/elf/plt.h"
#include "symbolize/jit/file.h"
#include "symbolize/names/source_name.h"
#include "symbolize/unwind/frame_state.h"

enum arch module_arch(struct module *module)
{
    if (module->jit)
        return module->jit->arch;
    return module_image(module) ? module->image->arch : ARCH_OTHER;
}

struct code_span module_code_around(struct module *module, uint64_t file_offset)
{
    const struct jit_code *code = module->jit ? jit_file_code(module->jit, file_offset) : NULL;
    if (code)
        return (struct code_span){code->file_offset, code->bytes};
    const struct elf_image *image = module_image(module);
    for (size_t i = 0; image && i < image->segments.count; i++) {
        const struct elf_segment *segment = &image->segments.items[i];
        if (file_offset - segment->file_offset < segment->file_size)
            return (struct code_span){segment->file_offset,
                                      elf_image_bytes_at(image, segment->link_address)};
    }
    return (struct code_span){0};
}

struct bytes code_span_from(struct code_span span, uint64_t file_offset)
{
    struct cursor cursor = cursor_at(span.bytes, file_offset - span.file_offset);
    return cursor_rest(&cursor);
}

/* At a function's first instruction, nothing but the return address is on its stack. */
static bool starts_within_frame(const struct cfi_function *function, enum arch arch)
{
    const struct cfi_row *row = cfi_function_row(function, function->link_address);
    return row && !row->is_signal_frame &&
           (row->cfa.source != arch_registers(arch).stack_pointer ||
            row->cfa.offset != (arch == ARCH_X86_64 ? 8 : 0));
}

struct function_start module_function_at(struct module *module, uint64_t file_offset)
{
    const struct jit_code *code = module->jit ? jit_file_code(module->jit, file_offset) : NULL;
    if (code)
        return (struct function_start){code->file_offset, code->symbol, .is_known = true};
    const struct elf_image *image = module_image(module);
    uint64_t link_address;
    if (!image || !elf_image_link_address(image, file_offset, &link_address))
        return (struct function_start){0};

    struct function_start start = {.is_known = true, .is_stub = plt_contains(image, link_address)};
    const struct elf_symbol *symbol =
        start.is_stub ? module_plt_stub(module, link_address) : module_symbol(module, link_address);
    const struct cfi_function *rules = symbol ? NULL : module_cfi(module, link_address);
    uint64_t start_link_address = link_address;
    if (symbol) {
        start_link_address = symbol->link_address;
        start.symbol = symbol->name;
        start.aliases = symbol - symbol->alias_count;
        start.alias_count = symbol->alias_count;
        start.is_fragment = strstr(symbol->name + symbol_stem_length(symbol->name), ".cold");
    } else if (start.is_stub) {
        start.is_fragment = true;
    } else if (rules) {
        start_link_address = rules->link_address;
        start.is_fragment = starts_within_frame(rules, image->arch);
    } else if (link_address != image->entry_link_address) {
        return (struct function_start){0};
    }
    start.file_offset = file_offset - (link_address - start_link_address);
    start.is_entry_point = start_link_address == image->entry_link_address;
    return start;
}

uint64_t module_function_reach(struct module *module, const struct function_start *start)
{
    uint64_t link_address;
    if (module->jit || !start->is_known || start->is_stub ||
        !elf_image_link_address(module->image, start->file_offset, &link_address))
        return 0;
    const struct elf_symbol *symbol = module_symbol(module, link_address);
    const struct cfi_function *rules = symbol ? NULL : module_cfi(module, link_address);
    if ((symbol ? symbol->name : NULL) != start->symbol || (symbol ? !symbol->is_sized : !rules))
        return 0;
    const symbol_table *symbols = &module->symbols;
    const size_t next = vec_count_at_most(symbols, link_address, link_address);
    const uint64_t link_end = symbol ? symbol->link_end : rules->link_end;
    return MIN_OF(link_end,
                  next < symbols->count ? symbols->items[next].link_address : UINT64_MAX) -
           link_address;
}
