#include "symbolize/elf/dwarf/unit.h"

#include "symbolize/elf/dwarf/unit_stream.h"

#include <dwarf.h>

void dw_reader_free(struct dw_reader *reader)
{
    vec_foreach (unit, &reader->units) {
        if ((*unit)->holder)
            unit_stream_release((*unit)->holder, (*unit)->offset);
        vec_free(&(*unit)->files);
        vec_free(&(*unit)->parents);
        id_map_free(&(*unit)->function_counts);
        free(*unit);
    }
    vec_foreach (table, &reader->tables) {
        dw_abbreviations_free(*table);
        free(*table);
    }
    vec_free(&reader->units);
    vec_free(&reader->tables);
    id_map_free(&reader->unit_by_header);
    id_map_free(&reader->table_by_start);
}

/* After dwz, thousands of units share a table. */
static const struct dw_abbreviations *abbreviations_at(const struct dw_unit *unit, uint64_t offset)
{
    struct dw_reader *reader = unit->reader;
    const struct bytes section = unit->sections.of[DEBUG_ABBREV];
    const struct dw_encoding encoding = unit->encoding;
    const uint64_t key = ((uintptr_t)section.data + MIN_OF(offset, section.size)) << 3 |
                         (uint64_t)(encoding.version == 2) << 2 |
                         (uint64_t)(encoding.address_size == 8) << 1 | (encoding.offset_size == 8);
    const uint32_t known = id_map_get(&reader->table_by_start, key);
    if (known < reader->tables.count)
        return reader->tables.items[known];
    struct dw_abbreviations *table = xmalloc(sizeof *table);
    dw_abbreviations_parse(table, cursor_at(section, offset), encoding);
    id_map_put(&reader->table_by_start, key, (uint32_t)reader->tables.count);
    vec_push(&reader->tables, table);
    return table;
}

/* Leaves `info` at the next unit. */
static bool read_header(struct dw_unit *unit, struct cursor *info)
{
    const size_t start = info->position;
    struct dw_encoding *encoding = &unit->encoding;
    struct cursor header = dw_read_contents(info, &encoding->offset_size);
    encoding->version = cursor_u16(&header);
    const uint8_t type = encoding->version >= 5 ? cursor_u8(&header) : DW_UT_compile;
    if (encoding->version >= 5)
        encoding->address_size = cursor_u8(&header);
    const uint64_t abbreviations = dw_read_uint(&header, encoding->offset_size);
    if (encoding->version < 5)
        encoding->address_size = cursor_u8(&header);
    if (type == DW_UT_skeleton || type == DW_UT_split_compile)
        unit->split_id = cursor_u64(&header);
    else if (type == DW_UT_type || type == DW_UT_split_type)
        cursor_skip(&header, sizeof(uint64_t) + encoding->offset_size);
    if (header.failed || encoding->version < 2 || encoding->version > 5 ||
        (encoding->address_size != 4 && encoding->address_size != 8))
        return false;
    unit->bytes = (struct bytes){info->data + start, info->position - start};
    unit->abbreviations = abbreviations_at(unit, abbreviations);
    if (!dw_entry_at(unit, unit->bytes.size - cursor_remaining(&header), &unit->root))
        return false;
    if (dw_has(&unit->root, FIELD_SPLIT_ID))
        unit->split_id = dw_number(&unit->root, FIELD_SPLIT_ID);
    return true;
}

static struct dw_unit *new_unit(struct dw_reader *reader, const struct dw_sections *sections)
{
    struct dw_unit *unit = xmalloc(sizeof *unit);
    *unit = (struct dw_unit){.reader = reader, .skeleton = unit, .sections = *sections};
    vec_push(&reader->units, unit);
    return unit;
}

static struct dw_unit *open_unit(struct dw_unit *unit, const struct dw_file *file,
                                 struct cursor info)
{
    if (!read_header(unit, &info))
        return NULL;
    unit->file = file;
    unit->str_offsets_base = dw_number(&unit->root, FIELD_STR_OFFSETS_BASE);
    unit->rnglists_base = dw_number(&unit->root, FIELD_RNGLISTS_BASE);
    dw_address(&unit->root, FIELD_LOW_PC, &unit->base_address);
    return unit;
}

struct dw_unit *dw_unit_at(struct dw_reader *reader, const struct dw_file *file, uint64_t offset)
{
    const uint64_t key = dw_place_key(file, offset);
    const uint32_t known = id_map_get(&reader->unit_by_header, key);
    if (known < reader->units.count)
        return reader->units.items[known]->file ? reader->units.items[known] : NULL;
    const struct cursor info = file->stream ? cursor_over(unit_stream_hold(file->stream, offset))
                                            : cursor_at(file->sections.of[DEBUG_INFO], offset);
    if (!cursor_remaining(&info))
        return NULL;
    id_map_put(&reader->unit_by_header, key, (uint32_t)reader->units.count);
    struct dw_unit *unit = new_unit(reader, &file->sections);
    unit->offset = offset;
    unit->holder = file->stream;
    return open_unit(unit, file, info);
}

struct dw_unit *dw_unit_root(struct dw_reader *reader, const struct dw_file *file, size_t index)
{
    const uint64_t offset = dw_file_unit_offset(file, index);
    if (file->stream) {
        struct dw_unit *unit = new_unit(reader, &file->sections);
        unit->offset = offset;
        if (open_unit(unit, file,
                      cursor_over(unit_stream_index(file->stream)->units.items[index].head)))
            return unit;
    }
    return dw_unit_at(reader, file, offset);
}

struct dw_unit *dw_split_unit(struct dw_reader *reader, struct dw_unit *skeleton,
                              const struct dw_file *file)
{
    struct dw_sections sections;
    if (!dw_file_split_sections(file, skeleton->split_id, &sections))
        return NULL;
    struct dw_unit *unit = new_unit(reader, &sections);
    for (struct cursor info = cursor_over(sections.of[DEBUG_INFO]); cursor_remaining(&info);) {
        unit->split_id = ~skeleton->split_id;
        if (!read_header(unit, &info) || unit->split_id != skeleton->split_id)
            continue;
        unit->skeleton = skeleton;
        unit->base_address = skeleton->base_address;
        /* The tables of a split unit are its alone, so they start just after their headers. */
        const uint64_t length_size = unit->encoding.offset_size == 8 ? 12 : 4;
        unit->str_offsets_base = unit->encoding.version >= 5 ? length_size + 4 : 0;
        unit->rnglists_base = length_size + 8;
        return unit;
    }
    return NULL;
}

void dw_entry_read_values(struct dw_unit *unit, const struct dw_abbreviation *abbreviation,
                          struct cursor *cursor, struct dw_entry *entry)
{
    entry->unit = unit;
    entry->tag = abbreviation->tag;
    entry->fields = abbreviation->fields;
    for (uint32_t i = 0; i < abbreviation->attribute_count; i++) {
        const struct dw_attribute *attribute =
            &unit->abbreviations->attributes.items[abbreviation->first_attribute + i];
        struct dw_value *value = &entry->values[attribute->field];
        if (attribute->size == VARIABLE_SIZE)
            *value = dw_read_value(cursor, attribute->form, unit->encoding);
        else
            *value =
                (struct dw_value){attribute->size ? dw_read_uint(cursor, (size_t)attribute->size)
                                                  : attribute->constant,
                                  attribute->form};
    }
}

void dw_entry_skip_values(const struct dw_unit *unit, const struct dw_abbreviation *abbreviation,
                          struct cursor *cursor)
{
    if (abbreviation->size != VARIABLE_SIZE) {
        cursor_skip(cursor, (uint64_t)abbreviation->size);
        return;
    }
    for (uint32_t i = 0; i < abbreviation->attribute_count; i++) {
        const struct dw_attribute *attribute =
            &unit->abbreviations->attributes.items[abbreviation->first_attribute + i];
        if (attribute->size == VARIABLE_SIZE)
            dw_read_value(cursor, attribute->form, unit->encoding);
        else
            cursor_skip(cursor, (uint64_t)attribute->size);
    }
}

bool dw_entry_at(struct dw_unit *unit, size_t position, struct dw_entry *entry)
{
    struct cursor cursor = cursor_at(unit->bytes, position);
    const struct dw_abbreviation *abbreviation = dw_entry_begin(unit, &cursor);
    if (!abbreviation)
        return false;
    entry->position = position;
    dw_entry_read_values(unit, abbreviation, &cursor, entry);
    return !cursor.failed;
}

static const char *text_at(struct bytes section, uint64_t offset)
{
    struct cursor cursor = cursor_at(section, offset);
    const char *text = cursor_string(&cursor);
    return cursor.failed ? NULL : text;
}

const char *dw_value_text(const struct dw_unit *unit, struct dw_value value, struct bytes origin)
{
    const struct bytes *sections = unit->sections.of;
    switch (value.form) {
    case DW_FORM_string:
        return text_at(origin, value.number);
    case DW_FORM_strp:
        return text_at(sections[DEBUG_STR], value.number);
    case DW_FORM_line_strp:
        return text_at(sections[DEBUG_LINE_STR], value.number);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return unit->file && unit->file->supplement
                   ? text_at(unit->file->supplement->sections.of[DEBUG_STR], value.number)
                   : NULL;
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
    case DW_FORM_GNU_str_index: {
        const uint8_t size = unit->encoding.offset_size;
        struct cursor slot =
            cursor_at(sections[DEBUG_STR_OFFSETS], unit->str_offsets_base + value.number * size);
        const uint64_t offset = dw_read_uint(&slot, size);
        return slot.failed ? NULL : text_at(sections[DEBUG_STR], offset);
    }
    default:
        return NULL;
    }
}

const char *dw_text(const struct dw_entry *entry, enum dw_field field)
{
    return dw_has(entry, field)
               ? dw_value_text(entry->unit, entry->values[field], entry->unit->bytes)
               : NULL;
}

static struct dw_unit *unit_holding(struct dw_reader *reader, const struct dw_file *file,
                                    uint64_t offset, size_t *position)
{
    uint64_t start;
    if (!file || !dw_file_find_unit(file, offset, &start))
        return NULL;
    *position = offset - start;
    return dw_unit_at(reader, file, start);
}

struct dw_unit *dw_target(const struct dw_entry *entry, enum dw_field field, size_t *position)
{
    if (!dw_has(entry, field))
        return NULL;
    struct dw_unit *unit = entry->unit;
    const struct dw_value value = entry->values[field];
    switch (value.form) {
    case DW_FORM_ref1:
    case DW_FORM_ref2:
    case DW_FORM_ref4:
    case DW_FORM_ref8:
    case DW_FORM_ref_udata:
        *position = value.number;
        return unit;
    case DW_FORM_ref_addr:
        return unit_holding(unit->reader, unit->file, value.number, position);
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
    case DW_FORM_GNU_ref_alt:
        return unit_holding(unit->reader, unit->file ? unit->file->supplement : NULL, value.number,
                            position);
    default:
        return NULL;
    }
}

uint64_t dw_indexed_address(const struct dw_unit *unit, uint64_t index)
{
    const struct dw_unit *skeleton = unit->skeleton;
    const uint8_t size = unit->encoding.address_size;
    struct cursor slot = cursor_at(skeleton->sections.of[DEBUG_ADDR],
                                   dw_number(&skeleton->root, FIELD_ADDR_BASE) + index * size);
    return dw_read_uint(&slot, size);
}

bool dw_address(const struct dw_entry *entry, enum dw_field field, uint64_t *link_address)
{
    *link_address = dw_number(entry, field);
    switch (dw_has(entry, field) ? entry->values[field].form : 0) {
    case DW_FORM_addr:
        return true;
    case DW_FORM_addrx:
    case DW_FORM_addrx1:
    case DW_FORM_addrx2:
    case DW_FORM_addrx3:
    case DW_FORM_addrx4:
    case DW_FORM_GNU_addr_index:
        *link_address = dw_indexed_address(entry->unit, *link_address);
        return true;
    default:
        return false;
    }
}
