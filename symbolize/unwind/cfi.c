#include "symbolize/unwind/cfi.h"

#include "core/base/sort.h"
#include "symbolize/unwind/cfi_entry.h"

#include <dwarf.h>

uint64_t cfi_section_from_header(struct bytes header, uint64_t header_link_address)
{
    struct cursor cursor = cursor_over(header);
    const uint8_t version = cursor_u8(&cursor);
    const uint8_t encoding = cursor_u8(&cursor);
    cursor_u16(&cursor); /* the encodings of the search table */
    const uint64_t link_address = cfi_read_pointer(&cursor, encoding, header_link_address);
    return version == 1 && !cursor.failed ? link_address : 0;
}

struct entry {
    struct cursor body; /* its size is where the next entry starts */
    bool is_common;
    uint64_t common_position;
};

/* False at the terminator, and at an entry that does not fit. */
static bool read_entry(const struct cfi_table *table, uint64_t position, struct entry *entry)
{
    struct cursor cursor = cursor_at(table->section, position);
    uint64_t length = cursor_u32(&cursor);
    const bool is_wide = length == UINT32_MAX;
    if (is_wide)
        length = cursor_u64(&cursor);
    if (length == 0 || length > cursor_remaining(&cursor))
        return false;
    cursor.size = cursor.position + length;
    const uint64_t id_position = cursor.position;
    const uint64_t id = cursor_uint(&cursor, is_wide && table->is_debug_frame ? 8 : 4);
    *entry = (struct entry){
        .body = cursor,
        .is_common = id == (!table->is_debug_frame ? 0
                            : is_wide              ? UINT64_MAX
                                                   : UINT32_MAX),
        .common_position = table->is_debug_frame ? id : id_position - id,
    };
    return true;
}

static void read_augmentation(struct cfi_common *common, const char *letters, struct cursor data)
{
    const uint8_t absolute = common->pointer_encoding;
    for (; *letters; letters++) {
        if (*letters == 'R')
            common->pointer_encoding = cursor_u8(&data) ?: absolute;
        else if (*letters == 'S')
            common->is_signal_frame = true;
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'P')
            cfi_read_pointer(&data, (cursor_u8(&data) & 0x0f) ?: absolute, 0);
    }
}

static bool read_common(const struct cfi_table *table, uint64_t position, struct cfi_common *common)
{
    /* It is read again for each function that shares it. Compilers write about 30 bytes. */
    enum {
        MAX_SIZE = 256
    };
    struct entry entry;
    if (!read_entry(table, position, &entry) || !entry.is_common ||
        cursor_remaining(&entry.body) > MAX_SIZE)
        return false;
    struct cursor *body = &entry.body;
    const uint8_t version = cursor_u8(body);
    const char *augmentation = cursor_string(body);
    if (version >= 4)
        cursor_u16(body); /* the sizes of an address and of a segment selector */
    *common = (struct cfi_common){.pointer_encoding =
                                      table->has_32_bits ? DW_EH_PE_udata4 : DW_EH_PE_absptr,
                                  .has_augmentation_data = augmentation[0] == 'z'};
    common->code_alignment = cursor_uleb128(body);
    common->data_alignment = cursor_sleb128(body);
    const uint64_t return_register = version == 1 ? cursor_u8(body) : cursor_uleb128(body);
    common->return_register = (uint8_t)return_register;
    if (common->has_augmentation_data)
        read_augmentation(common, augmentation + 1, cursor_split(body, cursor_uleb128(body)));
    else if (augmentation[0] == 'S')
        common->is_signal_frame = true;
    else if (augmentation[0])
        return false;
    common->instructions = *body;
    return !body->failed && return_register < CFI_REGISTER_COUNT;
}

/* Leaves the entry's body at its instructions. */
static struct cfi_function read_function(const struct cfi_table *table,
                                         const struct cfi_common *common, struct entry *entry)
{
    struct cfi_function function = {0};
    function.link_address =
        cfi_read_pointer(&entry->body, common->pointer_encoding, table->section_link_address);
    function.link_end =
        function.link_address + cfi_read_pointer(&entry->body, common->pointer_encoding & 0x0f, 0);
    if (common->has_augmentation_data)
        cursor_skip(&entry->body, cursor_uleb128(&entry->body));
    return function;
}

static uint64_t address_of(const void *function)
{
    return ((const struct cfi_function *)function)->link_address;
}

static void index_functions(struct cfi_table *table)
{
    struct cfi_common common = {0};
    uint64_t common_position = UINT64_MAX;
    bool common_is_sound = false;
    struct entry entry;
    for (size_t position = 0; read_entry(table, position, &entry); position = entry.body.size) {
        if (entry.is_common)
            continue;
        if (entry.common_position != common_position) {
            common_position = entry.common_position;
            common_is_sound = read_common(table, common_position, &common);
        }
        if (!common_is_sound)
            continue;
        struct cfi_function function = read_function(table, &common, &entry);
        function.entry_position = position;
        table->has_signal_frames |= common.is_signal_frame;
        /* Discarded functions are left at address zero. */
        if (!entry.body.failed && function.link_address &&
            function.link_end > function.link_address)
            vec_push(&table->functions, function);
    }
    vec_sort_by_key(&table->functions, address_of);
}

void cfi_table_init(struct cfi_table *table, struct bytes section, uint64_t section_link_address,
                    bool is_debug_frame)
{
    *table =
        (struct cfi_table){section, section_link_address, is_debug_frame, .has_32_bits = false};
    index_functions(table);
}

void cfi_table_init_32(struct cfi_table *table, struct bytes section, uint64_t section_link_address,
                       bool is_debug_frame)
{
    *table = (struct cfi_table){section, section_link_address, is_debug_frame, .has_32_bits = true};
    index_functions(table);
}

void cfi_table_free(struct cfi_table *table)
{
    vec_foreach (function, &table->functions)
        free(function->rows);
    vec_free(&table->functions);
}

const struct cfi_function *cfi_table_function(struct cfi_table *table, uint64_t link_address)
{
    const size_t count = vec_count_at_most(&table->functions, link_address, link_address);
    if (count == 0 || link_address >= table->functions.items[count - 1].link_end)
        return NULL;
    struct cfi_function *function = &table->functions.items[count - 1];
    struct entry entry;
    struct cfi_common common;
    if (!function->rows && read_entry(table, function->entry_position, &entry) &&
        read_common(table, entry.common_position, &common)) {
        read_function(table, &common, &entry);
        cfi_compile(table, &common, entry.body, function);
    }
    return function;
}

const struct cfi_row *cfi_function_row(const struct cfi_function *function, uint64_t link_address)
{
    const struct {
        const struct cfi_row *items;
        size_t count;
    } rows = {function->rows, function->row_count};
    const size_t count = vec_count_at_most(&rows, link_address, link_address);
    return count && rows.items[count - 1].cfa.kind != CFI_UNDEFINED ? &rows.items[count - 1] : NULL;
}

bool cfi_function_has_epilogue(const struct cfi_function *function)
{
    for (size_t i = 1; i < function->row_count; i++) {
        const struct cfi_rule *before = &function->rows[i - 1].cfa;
        const struct cfi_rule *now = &function->rows[i].cfa;
        const struct cfi_rule *at_entry = &function->rows[0].cfa;
        if (now->source == at_entry->source && now->offset == at_entry->offset &&
            (now->source != before->source || now->offset != before->offset))
            return true;
    }
    return false;
}

const struct cfi_rule *cfi_row_rule(const struct cfi_row *row, uint8_t target)
{
    for (size_t i = 0; i < row->rule_count; i++)
        if (row->rules[i].target == target)
            return &row->rules[i];
    return NULL;
}
