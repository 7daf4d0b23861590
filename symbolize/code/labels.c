#include "symbolize/code/labels.h"

#include "symbolize/elf/debug_info.h"

#include <dwarf.h>

struct search {
    struct id_map index_by_address;
    const char **names;
    struct string_pool *pool;
};

/* In a function that is also inlined or cloned, the name is at the label's origin. */
static const char *label_name(const struct dw_entry *label)
{
    size_t position;
    struct dw_unit *unit = dw_target(label, FIELD_ORIGIN, &position);
    struct dw_entry origin;
    return dw_text(unit && dw_entry_at(unit, position, &origin) ? &origin : label, FIELD_NAME);
}

static void note_label(void *context, const struct dw_entry *label)
{
    struct search *search = context;
    uint64_t link_address;
    const uint32_t index = dw_address(label, FIELD_LOW_PC, &link_address)
                               ? id_map_get(&search->index_by_address, link_address)
                               : NO_ID;
    if (index != NO_ID && !search->names[index])
        search->names[index] = string_pool_intern(search->pool, label_name(label));
}

/* Which entries to visit: those with either tag. */
struct visitor {
    uint32_t tags[2];
    void (*visit)(void *context, const struct dw_entry *entry);
    void *context;
};

static void scan(struct dw_unit *unit, struct visitor visitor)
{
    for (struct cursor cursor = cursor_at(unit->bytes, unit->root.position);
         cursor_remaining(&cursor);) {
        const struct dw_abbreviation *abbreviation = dw_entry_begin(unit, &cursor);
        if (abbreviation &&
            (abbreviation->tag == visitor.tags[0] || abbreviation->tag == visitor.tags[1])) {
            struct dw_entry entry;
            dw_entry_read_values(unit, abbreviation, &cursor, &entry);
            visitor.visit(visitor.context, &entry);
        } else if (abbreviation) {
            dw_entry_skip_values(unit, abbreviation, &cursor);
        }
    }
}

static void scan_units(struct module *module, const u64_vec *link_addresses, struct visitor visitor)
{
    const struct debug_info *info = link_addresses->count ? module_debug_info(module) : NULL;
    if (!info)
        return;
    CLEANUP(dw_reader_free) struct dw_reader reader = {0};
    u64_vec offsets = source_units_holding(info, link_addresses);
    vec_foreach (offset, &offsets) {
        uint64_t start;
        struct dw_unit *unit = dw_file_find_unit(&info->file, *offset, &start)
                                   ? dw_unit_at(&reader, &info->file, start)
                                   : NULL;
        CLEANUP(split_unit_close) struct split_unit split = {0};
        if (unit)
            scan(split_unit_open(&split, info, unit) ? split.unit : unit, visitor);
    }
    vec_free(&offsets);
}

void labels_find(struct module *module, const u64_vec *link_addresses, struct string_pool *pool,
                 string_vec *names)
{
    const size_t first = names->count;
    vec_resize(names, first + link_addresses->count);
    struct search search = {.names = names->items + first, .pool = pool};
    for (uint32_t i = 0; i < link_addresses->count; i++)
        id_map_put(&search.index_by_address, link_addresses->items[i], i);
    scan_units(module, link_addresses,
               (struct visitor){{DW_TAG_label, DW_TAG_label}, note_label, &search});
    id_map_free(&search.index_by_address);
}

struct enum_search {
    enumerations found;
    struct string_pool *pool;
};

static void note_enum_entry(void *context, const struct dw_entry *entry)
{
    struct enum_search *search = context;
    const char *name = dw_text(entry, FIELD_NAME);
    if (entry->tag == DW_TAG_enumeration_type)
        vec_push(&search->found, (struct enumeration){0});
    else if (search->found.count && name && dw_has(entry, FIELD_CONSTANT))
        vec_push(&vec_last(&search->found)->names,
                 (struct opcode_name){(int64_t)dw_number(entry, FIELD_CONSTANT),
                                      string_pool_intern(search->pool, name)});
}

enumerations enumerations_near(struct module *module, uint64_t link_address,
                               struct string_pool *pool)
{
    struct enum_search search = {.pool = pool};
    scan_units(
        module, &(u64_vec){&link_address, 1, 1},
        (struct visitor){{DW_TAG_enumeration_type, DW_TAG_enumerator}, note_enum_entry, &search});
    return search.found;
}

void enumerations_free(enumerations *all)
{
    vec_foreach (enumeration, all)
        vec_free(&enumeration->names);
    vec_free(all);
}
