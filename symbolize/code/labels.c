#include "symbolize/code/labels.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    MAX_NESTING = 256
};

struct search {
    struct id_map index_by_address;
    const char **names;
    struct string_pool *pool;
};

static void note_label(struct search *search, Dwarf_Die *label)
{
    Dwarf_Addr link_address;
    const uint32_t index = dwarf_lowpc(label, &link_address) == 0
                               ? id_map_get(&search->index_by_address, link_address)
                               : NO_ID;
    if (index != NO_ID && !search->names[index])
        search->names[index] = string_pool_intern(search->pool, dwarf_diename(label));
}

static void walk(struct search *search, Dwarf_Die *parent, unsigned nesting)
{
    Dwarf_Die die;
    if (nesting > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        const int tag = dwarf_tag(&die);
        if (tag == DW_TAG_label)
            note_label(search, &die);
        else if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                 tag == DW_TAG_inlined_subroutine || tag == DW_TAG_namespace)
            walk(search, &die, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static bool holds_any(Dwarf_Die *unit, const u64_vec *link_addresses)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &start, &end)) > 0;)
        vec_foreach (link_address, link_addresses)
            if (*link_address >= start && *link_address < end)
                return true;
    return false;
}

void labels_find(struct module *module, const u64_vec *link_addresses, struct string_pool *pool,
                 string_vec *names)
{
    const size_t first = names->count;
    vec_resize(names, first + link_addresses->count);
    const struct elf_image *image = link_addresses->count ? module_dwarf_image(module) : NULL;
    Dwarf *dwarf = image ? dwarf_begin_elf(image->elf, DWARF_C_READ, NULL) : NULL;
    if (!dwarf)
        return;
    struct search search = {.names = names->items + first, .pool = pool};
    for (uint32_t i = 0; i < link_addresses->count; i++)
        id_map_put(&search.index_by_address, link_addresses->items[i], i);
    Dwarf_Die unit;
    for (Dwarf_CU *next = NULL; dwarf_get_units(dwarf, next, &next, NULL, NULL, &unit, NULL) == 0;)
        if (holds_any(&unit, link_addresses))
            walk(&search, &unit, 0);
    id_map_free(&search.index_by_address);
    dwarf_end(dwarf);
}
