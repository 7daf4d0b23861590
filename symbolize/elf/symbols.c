#include "symbolize/elf/symbols.h"

#include "core/base/cursor.h"
#include "core/base/sort.h"
#include "core/base/text.h"

/* Of `free`, `cfree`, `__libc_free` and `__GI___libc_free`, a programmer wrote the first. */
static uint32_t rank_alias(const GElf_Sym *symbol, const char *name)
{
    const uint32_t is_unsized = symbol->st_size == 0;
    const uint32_t is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
    const uint32_t underscores = (uint32_t)strspn(name, "_");
    const uint32_t length = (uint32_t)strcspn(name, "@");
    return is_unsized << 31 | is_local << 30 | MIN_OF(underscores, 15) << 26 |
           MIN_OF(length, 0xffff);
}

static bool names_code(const GElf_Sym *symbol, const char *name)
{
    const int type = GELF_ST_TYPE(symbol->st_info);
    /* Arm marks the start of code and data with symbols such as $x and $d. */
    return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) && name && *name &&
           *name != '$' && !text_starts_with(name, ".L") && symbol->st_shndx != SHN_UNDEF &&
           symbol->st_shndx < SHN_LORESERVE;
}

/* Libraries give second names that are weak, reserved or versioned. */
static bool may_be_folded(const GElf_Sym *symbol, const char *name)
{
    if (GELF_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_size == 0)
        return false;
    return text_starts_with(name, "_Z") || text_starts_with(name, "_R") ||
           (GELF_ST_BIND(symbol->st_info) != STB_WEAK && *name != '_' && !strchr(name, '@'));
}

static void add_section(symbol_table *table, const struct elf_image *image, Elf_Scn *section,
                        size_t names)
{
    GElf_Ehdr file;
    const bool has_thumb_bit = gelf_getehdr(image->elf, &file) && file.e_machine == EM_ARM;
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    const char *unit = NULL;
    const size_t first = table->count;
    bool is_of_glibc = false;
    GElf_Shdr home = {0};
    size_t home_index = SHN_UNDEF;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(image->elf, names, symbol.st_name);
        unit = GELF_ST_TYPE(symbol.st_info) == STT_FILE ? name : unit;
        is_of_glibc |= symbol.st_shndx == SHN_ABS && name && text_starts_with(name, "GLIBC_");
        if (!names_code(&symbol, name))
            continue;
        if (symbol.st_shndx != home_index &&
            !gelf_getshdr(elf_getscn(image->elf, symbol.st_shndx), &home))
            home = (GElf_Shdr){0};
        home_index = symbol.st_shndx;
        if (!(home.sh_flags & SHF_EXECINSTR))
            continue;
        const uint64_t start = symbol.st_value & ~(uint64_t)has_thumb_bit;
        if (start - home.sh_addr >= home.sh_size)
            continue;
        /* Linkers make hidden symbols local. GNU ld lists those under a file without a name. */
        const bool is_static = GELF_ST_BIND(symbol.st_info) == STB_LOCAL &&
                               GELF_ST_VISIBILITY(symbol.st_other) == STV_DEFAULT &&
                               (!unit || *unit);
        vec_push(table, (struct elf_symbol){
                            .link_address = start,
                            .link_end = symbol.st_size ? start + symbol.st_size
                                                       : home.sh_addr + home.sh_size,
                            .name = name,
                            .rank = rank_alias(&symbol, name),
                            .unit = is_static ? unit : NULL,
                            .index = (uint32_t)i,
                            .is_sized = symbol.st_size != 0,
                            .is_static = is_static,
                            .may_be_folded = may_be_folded(&symbol, name),
                        });
    }
    /* It also has plain second names, such as cfree and preadv64. */
    for (size_t i = first; is_of_glibc && i < table->count; i++)
        table->items[i].may_be_folded = false;
}

void symbol_table_add(symbol_table *table, const struct elf_image *image)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            add_section(table, image, section, header.sh_link);
    }
}

/* Where a function goes if its first instruction is a jump, else zero. */
static uint64_t jump_target(const struct elf_image *image, uint64_t link_address)
{
    static const uint32_t X86_ENDBR64 = 0xfa1e0ff3;
    static const uint32_t ARM64_BTI_C = 0xd503245f;
    struct cursor code = cursor_over(elf_image_bytes_at(image, link_address));
    const uint32_t first = cursor_u32(&code);
    cursor_seek(&code, first == X86_ENDBR64 || first == ARM64_BTI_C ? 4 : 0);
    if (image->arch == ARCH_ARM64) {
        const uint64_t at = link_address + code.position;
        const uint32_t instruction = cursor_u32(&code);
        return instruction >> 26 == 0x05 ? at + (uint64_t)((int32_t)(instruction << 6) >> 4) : 0;
    }
    const uint8_t opcode = cursor_u8(&code);
    if (image->arch != ARCH_X86_64 || (opcode != 0xe9 && opcode != 0xeb))
        return 0;
    const int64_t distance = opcode == 0xe9 ? cursor_i32(&code) : (int8_t)cursor_u8(&code);
    return link_address + code.position + (uint64_t)distance;
}

void symbol_table_add_vdso(symbol_table *table, const struct elf_image *image)
{
    symbol_table exported = {0};
    symbol_table_add(&exported, image);
    vec_foreach (symbol, &exported) {
        /* The plain aliases could be taken for the C library's functions. */
        if (symbol->name[0] != '_')
            continue;
        vec_push(table, *symbol);
        const uint64_t target = jump_target(image, symbol->link_address);
        if (target)
            vec_push(table, (struct elf_symbol){.link_address = target,
                                                .link_end = UINT64_MAX,
                                                .name = symbol->name,
                                                .rank = UINT32_MAX});
    }
    vec_free(&exported);
}

static uint64_t address_of(const void *symbol)
{
    return ((const struct elf_symbol *)symbol)->link_address;
}

static int compare_aliases(const void *left, const void *right)
{
    const struct elf_symbol *a = left;
    const struct elf_symbol *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : strcmp(a->name, b->name);
}

static void sort_symbols(symbol_table *table)
{
    vec_sort_by_key(table, address_of);
    struct elf_symbol *all = table->items;
    for (size_t first = 0, end = 0; first < table->count; first = end) {
        while (end < table->count && all[end].link_address == all[first].link_address)
            end++;
        if (end - first > 1)
            qsort(all + first, end - first, sizeof *all, compare_aliases);
    }
}

static bool is_folded_into(const struct elf_symbol *alias, const struct elf_symbol *best)
{
    return alias->may_be_folded && best->may_be_folded && alias->link_end == best->link_end &&
           !text_equal(alias->name, best->name);
}

void symbol_table_finish(symbol_table *table)
{
    sort_symbols(table);
    size_t count = 0;
    uint64_t covered_until = 0;
    vec_foreach (symbol, table) {
        const bool is_alias = count && table->items[count - 1].link_address == symbol->link_address;
        const bool is_inner_label = !symbol->is_sized && symbol->link_address < covered_until;
        if (is_alias && is_folded_into(symbol, &table->items[count - 1])) {
            const struct elf_symbol alias = *symbol;
            table->items[count] = table->items[count - 1];
            table->items[count].alias_count++;
            table->items[count++ - 1] = alias;
        }
        if (is_alias || is_inner_label)
            continue;
        if (count && !table->items[count - 1].is_sized)
            table->items[count - 1].link_end =
                MIN_OF(table->items[count - 1].link_end, symbol->link_address);
        if (symbol->is_sized)
            covered_until = MAX_OF(covered_until, symbol->link_end);
        table->items[count++] = *symbol;
    }
    table->count = count;
}

const struct elf_symbol *symbol_table_find(const symbol_table *table, uint64_t link_address)
{
    enum {
        MAX_NESTED = 8
    }; /* assembly may define functions within a function */
    size_t count = vec_count_at_most(table, link_address, link_address);
    for (size_t i = 0; count && i < MAX_NESTED; i++) {
        const struct elf_symbol *symbol = &table->items[count - 1];
        if (link_address < symbol->link_end)
            return symbol;
        count -= 1 + symbol->alias_count;
    }
    return NULL;
}
