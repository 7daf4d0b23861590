#include "symbolize/code/code_reader.h"

#include "core/base/text.h"
#include "symbolize/code/module_code.h"
#include "symbolize/elf/plt.h"

enum {
    MAX_CALLEE_SCAN = 4096 /* bytes */
};

void code_reader_free(struct code_reader *reader)
{
    vec_free(&reader->callees);
    id_map_free(&reader->returns_by_callee);
}

struct code_piece code_piece_at(struct code_reader *reader, uint64_t link_address)
{
    struct module *module = reader->module;
    const struct bytes code = elf_image_bytes_at(module->image, link_address);
    if (code.size == 0 || plt_contains(module->image, link_address))
        return (struct code_piece){0};
    const struct elf_symbol *symbol = module_symbol(module, link_address);
    const struct cfi_function *rules = symbol ? NULL : module_cfi(module, link_address);
    if (!symbol && !rules)
        return (struct code_piece){0};
    const uint64_t file_offset = (uint64_t)(code.data - module->image->contents.data);
    return (struct code_piece){symbol ? symbol->link_address : rules->link_address,
                               symbol ? symbol->link_end : rules->link_end,
                               module_function_at(module, file_offset).is_fragment};
}

bool code_decode(struct code_reader *reader, uint64_t link_address, struct instruction *instruction)
{
    const struct elf_image *image = reader->module->image;
    reader->decoded_count++;
    return instruction_decode(instruction_set_of(image->arch),
                              elf_image_bytes_at(image, link_address), instruction);
}

/* Some linkers leave a word empty if a relocation will fill it. */
bool code_read_pointer(struct code_reader *reader, uint64_t link_address, uint64_t *pointer)
{
    struct cursor cursor = cursor_over(elf_image_bytes_at(reader->module->image, link_address));
    *pointer = cursor_u64(&cursor);
    if (cursor.failed || *pointer)
        return !cursor.failed;
    const relocated_words *words = module_relocations(reader->module);
    const size_t count = vec_count_at_most(words, link_address, link_address);
    if (count && words->items[count - 1].link_address == link_address)
        *pointer = words->items[count - 1].value;
    return true;
}

static bool is_known_not_to_return(const char *symbol)
{
    static const char *const names[] = {
        "abort",          "exit",          "_exit",           "longjmp",     "_longjmp",
        "siglongjmp",     "__longjmp_chk", "__assert_fail",   "__cxa_throw", "__cxa_rethrow",
        "_Unwind_Resume", "pthread_exit",  "__stack_chk_fail"};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        if (text_equal(symbol, names[i]))
            return true;
    return false;
}

static bool has_way_out(struct code_reader *reader, uint64_t link_address)
{
    const struct elf_symbol *stub = module_plt_stub(reader->module, link_address);
    if (stub)
        return !is_known_not_to_return(stub->name);
    const struct code_piece piece = code_piece_at(reader, link_address);
    if (!piece.link_end || piece.link_end - link_address > MAX_CALLEE_SCAN)
        return true;
    struct instruction next;
    for (uint64_t at = link_address; at < piece.link_end; at += next.size)
        if (!code_decode(reader, at, &next) || next.flow == FLOW_RETURN ||
            next.flow == FLOW_INDIRECT_JUMP ||
            ((next.flow == FLOW_JUMP || next.flow == FLOW_CONDITIONAL) &&
             !code_piece_holds(piece, at + (uint64_t)next.distance)))
            return true;
    return false;
}

bool code_may_return(struct code_reader *reader, uint64_t link_address)
{
    if (id_map_get(&reader->returns_by_callee, link_address) == NO_ID) {
        const uint64_t before = reader->decoded_count;
        id_map_put(&reader->returns_by_callee, link_address, has_way_out(reader, link_address));
        vec_push(&reader->callees,
                 (struct callee_work){link_address, reader->decoded_count - before});
    }
    return id_map_get(&reader->returns_by_callee, link_address);
}
