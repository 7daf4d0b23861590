#include "symbolize/elf/go/table.h"

#include "core/base/cursor.h"
#include "symbolize/elf/go/module_data.h"

enum {
    MAX_NAME_LENGTH = 65536,
    /* In a function's lists of further columns, and of its data. */
    INLINED_CALL_COLUMN = 2,
    INLINED_CALLS_DATA = 3,
};

/* NULL unless a string starts there. */
static const char *string_at(struct bytes strings, uint64_t offset)
{
    if (offset >= strings.size || (offset && strings.data[offset - 1]))
        return NULL;
    struct cursor rest = cursor_at(strings, offset);
    struct cursor text = cursor_split(&rest, MIN_OF(cursor_remaining(&rest), MAX_NAME_LENGTH));
    const char *string = cursor_string(&text);
    return *string ? string : NULL;
}

/* Addresses and offsets were pointers at first. */
static size_t index_word_size(const struct go_table *table)
{
    return table->layout == GO_1_16 ? table->pointer_size : 4;
}

/* The index has an address and an offset for each function, and then the end of the last. */
static uint64_t index_word(const struct go_table *table, uint64_t word)
{
    struct cursor cursor = cursor_at(table->functions, word * index_word_size(table));
    return cursor_uint(&cursor, index_word_size(table));
}

static uint64_t start_of(const struct go_table *table, uint32_t index)
{
    return table->text_link_address + index_word(table, 2 * (uint64_t)index);
}

/* `entry` is at the function's list of further columns. */
static void read_lists(const struct go_table *table, struct cursor entry, uint32_t column_count,
                       uint8_t data_count, struct go_function *function)
{
    struct cursor columns = cursor_split(&entry, 4 * (uint64_t)column_count);
    cursor_skip(&columns, sizeof(uint32_t) * INLINED_CALL_COLUMN);
    function->columns[GO_INLINED_CALL] = cursor_u32(&columns);
    const size_t size = index_word_size(table);
    cursor_seek(&entry, align_up(entry.position, size));
    struct cursor data = cursor_split(&entry, size * data_count);
    cursor_skip(&data, size * INLINED_CALLS_DATA);
    const uint64_t calls = cursor_uint(&data, size);
    const uint64_t absent = table->layout == GO_1_16 ? 0 : UINT32_MAX;
    function->inlined_calls = data.failed || calls == absent ? UINT64_MAX : calls;
}

bool go_function_by_index(const struct go_table *table, uint32_t index,
                          struct go_function *function)
{
    if (index >= table->function_count)
        return false;
    *function = (struct go_function){.link_address = start_of(table, index),
                                     .link_end = start_of(table, index + 1)};
    struct cursor entry = cursor_at(table->functions, index_word(table, 2 * (uint64_t)index + 1));
    cursor_skip(&entry, index_word_size(table)); /* its address again */
    function->name = string_at(table->names, cursor_u32(&entry));
    cursor_skip(&entry, 8); /* the size of its arguments, and where it resumes after a panic */
    function->columns[GO_FRAME_SIZE] = cursor_u32(&entry);
    function->columns[GO_FILE] = cursor_u32(&entry);
    function->columns[GO_LINE] = cursor_u32(&entry);
    const uint32_t column_count = cursor_u32(&entry);
    function->first_file = cursor_u32(&entry);
    function->line = table->layout == GO_1_20 ? cursor_u32(&entry) : 0;
    cursor_u8(&entry); /* which of the runtime's special functions it is, by release */
    function->flags = cursor_u8(&entry);
    cursor_u8(&entry);
    const uint8_t data_count = cursor_u8(&entry);
    read_lists(table, entry, column_count, data_count, function);
    return !entry.failed && function->name;
}

bool go_function_at(const struct go_table *table, uint64_t link_address,
                    struct go_function *function)
{
    uint32_t low = 0;
    for (uint32_t high = table->function_count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (start_of(table, middle) <= link_address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && go_function_by_index(table, low - 1, function) &&
           link_address < function->link_end;
}

bool go_inlined_call(const struct go_table *table, const struct go_function *function,
                     int32_t index, struct go_inlined_call *call)
{
    if (index < 0 || function->inlined_calls == UINT64_MAX ||
        (table->layout != GO_1_16 && !table->data_link_address))
        return false;
    const bool has_line = table->layout == GO_1_20;
    struct cursor entry = cursor_at(
        elf_image_bytes_at(table->image, table->data_link_address + function->inlined_calls),
        (uint64_t)index * (has_line ? 16 : 20));
    cursor_skip(&entry, has_line ? 4 : 12);
    call->name = string_at(table->names, cursor_u32(&entry));
    const uint32_t site = cursor_u32(&entry);
    call->site_link_address = function->link_address + site;
    call->line = has_line ? cursor_u32(&entry) : 0;
    return !entry.failed && call->name && site < function->link_end - function->link_address;
}

/* Zero if it is longer than a 32-bit number can be, which ends a column. */
static uint32_t read_number(struct cursor *cursor)
{
    struct cursor ahead = *cursor;
    struct cursor number = cursor_split(&ahead, MIN_OF(cursor_remaining(&ahead), 5));
    const uint32_t value = (uint32_t)cursor_uleb128(&number);
    cursor_skip(cursor, number.position);
    return number.failed ? 0 : value;
}

/* A column is pairs of a change of value, with its sign in the lowest bit, and a distance. */
void go_read_column(const struct go_table *table, const struct go_function *function,
                    enum go_column column, go_runs *runs)
{
    runs->count = 0;
    struct cursor cursor = cursor_at(table->values, function->columns[column]);
    const uint64_t size = function->link_end - function->link_address;
    uint32_t value = UINT32_MAX;
    for (uint64_t done = 0; function->columns[column] && done < size && runs->count <= size;) {
        const uint32_t change = read_number(&cursor);
        if (!change && runs->count)
            return;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        done += (uint64_t)read_number(&cursor) * table->instruction_size;
        vec_push(runs,
                 (struct go_run){function->link_address + MIN_OF(done, size), (int32_t)value});
    }
}

int32_t go_value_at(const go_runs *runs, uint64_t link_address)
{
    const size_t past = vec_count_at_most(runs, link_end, link_address);
    return past < runs->count ? runs->items[past].value : -1;
}

const char *go_file_name(const struct go_table *table, const struct go_function *function,
                         int32_t file)
{
    struct cursor files =
        cursor_at(table->unit_files, 4 * ((uint64_t)function->first_file + (uint32_t)file));
    const uint32_t offset = cursor_u32(&files);
    return file < 0 || files.failed ? NULL : string_at(table->file_names, offset);
}

static bool read_layout(struct cursor *header, struct go_table *table)
{
    static const uint32_t magic_numbers[] = {
        [GO_1_16] = 0xfffffffa, [GO_1_18] = 0xfffffff0, [GO_1_20] = 0xfffffff1};
    const uint32_t magic = cursor_u32(header);
    const uint16_t padding = cursor_u16(header);
    table->instruction_size = cursor_u8(header);
    table->pointer_size = cursor_u8(header);
    for (table->layout = GO_1_16; table->layout <= GO_1_20; table->layout++)
        if (magic == magic_numbers[table->layout])
            return padding == 0 && table->instruction_size && table->instruction_size <= 4 &&
                   (table->pointer_size == 4 || table->pointer_size == 8);
    return false;
}

static bool read_header(struct bytes contents, struct go_table *table)
{
    struct cursor header = cursor_over(contents);
    if (!read_layout(&header, table))
        return false;
    const uint64_t function_count = cursor_uint(&header, table->pointer_size);
    cursor_skip(&header, table->pointer_size); /* the number of files */
    if (table->layout != GO_1_16)
        table->text_link_address = cursor_uint(&header, table->pointer_size);
    struct bytes *const parts[] = {&table->names, &table->unit_files, &table->file_names,
                                   &table->values, &table->functions};
    uint64_t start = cursor_uint(&header, table->pointer_size);
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
        const uint64_t end =
            i + 1 < ARRAY_COUNT(parts) ? cursor_uint(&header, table->pointer_size) : contents.size;
        struct cursor part = cursor_at(contents, start);
        *parts[i] = cursor_bytes(&part, end - start);
        if (!parts[i]->size)
            return false;
        start = end;
    }
    table->function_count = (uint32_t)function_count;
    return !header.failed && table->function_count &&
           function_count < table->functions.size / (2 * index_word_size(table));
}

/* That they lie side by side in the file bounds the work on all their columns together. */
static bool functions_are_in_order(const struct go_table *table)
{
    for (uint32_t i = 0; i < table->function_count; i++)
        if (start_of(table, i) > start_of(table, i + 1))
            return false;
    return elf_image_bytes_at(table->image, start_of(table, 0)).size &&
           start_of(table, table->function_count) - start_of(table, 0) <=
               table->image->contents.size;
}

static bool inlined_calls_make_sense(const struct go_table *table)
{
    enum {
        ENOUGH = 64
    };
    size_t checked = 0;
    for (uint32_t i = 0; i < table->function_count && checked < ENOUGH; i++) {
        struct go_function function;
        struct go_inlined_call call;
        if (!go_function_by_index(table, i, &function) || function.inlined_calls == UINT64_MAX)
            continue;
        if (!go_inlined_call(table, &function, 0, &call))
            return false;
        checked++;
    }
    return true;
}

/* Releases add fields to the module data without a new layout, so the later ones are tried. */
static void take_bases(struct go_table *table, const struct go_module_data *data)
{
    enum {
        TEXT_WORD = 22,
        EARLIEST_DATA_WORD = 38
    };
    table->text_link_address = data->words[TEXT_WORD] ?: table->text_link_address;
    for (size_t word = EARLIEST_DATA_WORD; word < ARRAY_COUNT(data->words); word++) {
        table->data_link_address = data->words[word];
        if (inlined_calls_make_sense(table))
            return;
    }
    table->data_link_address = 0;
}

static bool open_at(const struct elf_image *image, uint64_t link_address, struct go_table *table)
{
    const struct bytes contents = elf_image_bytes_at(image, link_address);
    *table = (struct go_table){.image = image};
    if (!read_header(contents, table))
        return false;
    if (table->layout != GO_1_16) {
        const struct go_module_data data =
            go_module_data_find(image, table->pointer_size, link_address,
                                link_address + (uint64_t)(table->names.data - contents.data));
        take_bases(table, &data);
    }
    return (table->layout == GO_1_16 || table->text_link_address) && functions_are_in_order(table);
}

/* The system's linker merges the table into this section of a position-independent binary. */
static bool search_relocated_data(const struct elf_image *image, struct go_table *table)
{
    enum {
        MAX_ATTEMPTS = 16
    };
    const struct elf_section section = elf_image_section(image, ".data.rel.ro");
    const struct bytes contents = elf_image_bytes_at(image, section.link_address);
    size_t attempts = 0;
    for (uint64_t at = 0; at < MIN_OF(section.size, contents.size) && attempts < MAX_ATTEMPTS;
         at += 4) {
        struct cursor header = cursor_at(contents, at);
        if (!read_layout(&header, table))
            continue;
        if (open_at(image, section.link_address + at, table))
            return true;
        attempts++;
    }
    return false;
}

struct go_table go_table_open(const struct elf_image *image)
{
    struct go_table table;
    struct elf_section section = elf_image_section(image, ".gopclntab");
    if (!section.handle)
        section = elf_image_section(image, ".data.rel.ro.gopclntab");
    const bool is_open = section.handle ? open_at(image, section.link_address, &table)
                                        : elf_image_section(image, ".go.buildinfo").handle &&
                                              search_relocated_data(image, &table);
    return is_open ? table : (struct go_table){0};
}
