#include "symbolize/elf/dwarf/file.h"

#include "core/base/cursor.h"
#include "symbolize/elf/dwarf/unit_stream.h"

#include <dwarf.h>

/* Anything smaller is inflated whole in a few hundredths of a second. */
#ifndef MIN_STREAMED_SIZE
#define MIN_STREAMED_SIZE (16 * MIB)
#endif

static const char *const section_names[DEBUG_SECTION_COUNT] = {
    [DEBUG_INFO] = "info",         [DEBUG_LINE] = "line",
    [DEBUG_STR] = "str",           [DEBUG_RNGLISTS] = "rnglists",
    [DEBUG_RANGES] = "ranges",     [DEBUG_ABBREV] = "abbrev",
    [DEBUG_LINE_STR] = "line_str", [DEBUG_STR_OFFSETS] = "str_offsets",
    [DEBUG_ADDR] = "addr",         [DEBUG_ARANGES] = "aranges",
    [DEBUG_CU_INDEX] = "cu_index",
};

static void expand_section(void *context)
{
    struct dw_expansion *expansion = context;
    expansion->contents = stored_section_expand(&expansion->stored);
}

struct cursor dw_read_contents(struct cursor *cursor, uint8_t *offset_size)
{
    const uint32_t length = cursor_u32(cursor);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return cursor_split(cursor, length == UINT32_MAX ? cursor_u64(cursor) : length);
}

static void list_units(struct dw_file *file)
{
    for (struct cursor info = cursor_over(file->sections.of[DEBUG_INFO]);
         cursor_remaining(&info);) {
        const uint64_t offset = info.position;
        uint8_t offset_size;
        if (dw_read_contents(&info, &offset_size).size)
            vec_push(&file->units, (struct dw_unit_start){offset});
    }
}

void dw_file_prepare(struct dw_file *file, const struct elf_image *image, bool is_split)
{
    *file = (struct dw_file){.image = image};
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        AUTO_FREE char *name = xasprintf(".debug_%s%s", section_names[i],
                                         is_split && i != DEBUG_CU_INDEX ? ".dwo" : "");
        struct dw_expansion *expansion = &file->expansions[i];
        expansion->stored = stored_debug_section(image, name);
        const struct stored_section stored = expansion->stored;
        if (i == DEBUG_INFO && !is_split && stored.coding == CODING_ZLIB &&
            stored.expanded_size >= MIN_STREAMED_SIZE && stored_section_is_plausible(&stored)) {
            file->stream = unit_stream_open(&stored, &image->build_id);
            expansion->stored = (struct stored_section){0};
        }
    }
}

void dw_file_start(struct dw_file *file, struct thread_pool *threads)
{
    if (file->stream)
        unit_stream_start(file->stream, threads);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        if (file->expansions[i].stored.coding != CODING_PLAIN)
            task_start(threads, &file->expansions[i].task, expand_section, &file->expansions[i]);
}

void dw_file_begin(struct dw_file *file, const struct elf_image *image, bool is_split,
                   struct thread_pool *threads)
{
    dw_file_prepare(file, image, is_split);
    dw_file_start(file, threads);
}

static bool is_stream_damaged(const struct dw_file *file)
{
    return file->stream && !unit_stream_index(file->stream);
}

static bool blame(const struct dw_file *file, size_t section, struct error *error)
{
    return error_set(error, ERROR_FORMAT, "the section .debug_%s of %s is damaged",
                     section_names[section], file->image->path);
}

bool dw_file_open_early(struct dw_file *file, struct error *error)
{
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        task_help(&file->expansions[i].task);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        struct dw_expansion *expansion = &file->expansions[i];
        task_finish(&expansion->task);
        struct bytes *section = &file->sections.of[i];
        if (expansion->stored.coding == CODING_PLAIN)
            *section = expansion->stored.bytes;
        else if (expansion->contents)
            *section = (struct bytes){expansion->contents, expansion->stored.expanded_size};
        if (section->size != expansion->stored.expanded_size)
            return blame(file, is_stream_damaged(file) ? DEBUG_INFO : i, error);
    }
    if (file->units.count == 0)
        list_units(file);
    return true;
}

bool dw_file_finish(struct dw_file *file, struct error *error)
{
    return dw_file_open_early(file, error) &&
           (!is_stream_damaged(file) || blame(file, DEBUG_INFO, error));
}

size_t dw_file_unit_count(const struct dw_file *file)
{
    const struct unit_index *index = file->stream ? unit_stream_index(file->stream) : NULL;
    return index ? index->units.count : file->units.count;
}

uint64_t dw_file_unit_offset(const struct dw_file *file, size_t index)
{
    return file->stream ? unit_stream_index(file->stream)->units.items[index].offset
                        : file->units.items[index].offset;
}

bool dw_file_find_unit(const struct dw_file *file, uint64_t offset, uint64_t *start)
{
    if (file->stream)
        return unit_stream_find(file->stream, offset, start);
    const size_t count = vec_count_at_most(&file->units, offset, offset);
    *start = count ? file->units.items[count - 1].offset : 0;
    return count != 0;
}

void dw_file_close(struct dw_file *file)
{
    unit_stream_close(file->stream);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        task_cancel(&file->expansions[i].task);
        free(file->expansions[i].contents);
    }
    vec_free(&file->units);
    *file = (struct dw_file){0};
}

/* Version 2, GNU's form of the index, gives the last of these numbers to another section. */
static struct bytes *column_section(struct dw_sections *sections, uint32_t version, uint32_t column)
{
    switch (column) {
    case DW_SECT_INFO:
        return &sections->of[DEBUG_INFO];
    case DW_SECT_ABBREV:
        return &sections->of[DEBUG_ABBREV];
    case DW_SECT_STR_OFFSETS:
        return &sections->of[DEBUG_STR_OFFSETS];
    case DW_SECT_RNGLISTS:
        return version >= 5 ? &sections->of[DEBUG_RNGLISTS] : NULL;
    default:
        return NULL;
    }
}

static uint32_t u32_at(struct bytes array, uint64_t index)
{
    struct cursor cursor = cursor_at(array, index * sizeof(uint32_t));
    return cursor_u32(&cursor);
}

bool dw_file_split_sections(const struct dw_file *file, uint64_t unit_id, struct dw_sections *out)
{
    *out = file->sections;
    struct cursor index = cursor_over(file->sections.of[DEBUG_CU_INDEX]);
    if (index.size == 0)
        return true;
    const uint32_t version = cursor_u32(&index);
    const uint64_t column_count = cursor_u32(&index);
    const uint64_t row_count = cursor_u32(&index);
    const uint32_t slot_count = cursor_u32(&index);
    const struct bytes ids = cursor_array(&index, slot_count, sizeof(uint64_t));
    const struct bytes rows = cursor_array(&index, slot_count, sizeof(uint32_t));
    const struct bytes columns = cursor_array(&index, column_count, sizeof(uint32_t));
    const struct bytes offsets = cursor_array(&index, column_count * row_count, sizeof(uint32_t));
    const struct bytes sizes = cursor_array(&index, column_count * row_count, sizeof(uint32_t));
    uint32_t row = 0; /* counted from one */
    for (uint32_t slot = 0; !index.failed && !row && slot < slot_count; slot++)
        row = bytes_u64_at(ids, slot) == unit_id ? u32_at(rows, slot) : 0;
    for (uint64_t column = 0; row && column < column_count; column++) {
        struct bytes *section = column_section(out, version, u32_at(columns, column));
        if (!section)
            continue;
        const uint64_t cell = (row - 1) * column_count + column;
        struct cursor whole = cursor_at(*section, u32_at(offsets, cell));
        *section = cursor_bytes(&whole, u32_at(sizes, cell));
    }
    return row != 0;
}
