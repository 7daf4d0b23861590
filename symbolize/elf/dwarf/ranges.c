#include "symbolize/elf/dwarf/ranges.h"

#include <dwarf.h>

static void add_range(link_ranges *out, uint64_t start, uint64_t end)
{
    if (!dw_is_discarded(start) && start < end)
        vec_push(out, (struct link_range){start, end});
}

/* Before DWARF 5. */
static void read_pairs(const struct dw_unit *unit, uint64_t offset, link_ranges *out)
{
    const struct dw_unit *skeleton = unit->skeleton;
    if (unit != skeleton)
        offset += dw_number(&skeleton->root, FIELD_RANGES_BASE);
    struct cursor list = cursor_at(skeleton->sections.of[DEBUG_RANGES], offset);
    const uint8_t size = unit->encoding.address_size;
    const uint64_t new_base_mark = size == 8 ? UINT64_MAX : UINT32_MAX;
    bool is_discarded = false;
    for (uint64_t base = unit->base_address;;) {
        const uint64_t start = dw_read_uint(&list, size);
        const uint64_t end = dw_read_uint(&list, size);
        if (start == 0 && end == 0)
            return;
        if (start == new_base_mark) {
            base = end;
            is_discarded = dw_is_discarded(base);
        } else if (!is_discarded) {
            add_range(out, base + start, base + end);
        }
    }
}

static void read_list(const struct dw_unit *unit, uint64_t offset, link_ranges *out)
{
    struct cursor list = cursor_at(unit->sections.of[DEBUG_RNGLISTS], offset);
    const uint8_t size = unit->encoding.address_size;
    uint64_t base = unit->base_address;
    bool is_discarded = false;
    for (uint8_t kind; (kind = cursor_u8(&list)) != DW_RLE_end_of_list;) {
        if (kind > DW_RLE_start_length)
            return;
        if (kind == DW_RLE_offset_pair) {
            const uint64_t start = dw_read_uleb128(&list);
            const uint64_t end = dw_read_uleb128(&list);
            if (!is_discarded)
                add_range(out, base + start, base + end);
            continue;
        }
        const uint64_t start = kind < DW_RLE_offset_pair
                                   ? dw_indexed_address(unit, dw_read_uleb128(&list))
                                   : dw_read_uint(&list, size);
        if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx) {
            base = start;
            is_discarded = dw_is_discarded(base);
        } else if (kind == DW_RLE_startx_endx) {
            add_range(out, start, dw_indexed_address(unit, dw_read_uleb128(&list)));
        } else if (kind == DW_RLE_start_end) {
            add_range(out, start, dw_read_uint(&list, size));
        } else {
            add_range(out, start, start + dw_read_uleb128(&list));
        }
    }
}

static uint64_t list_offset(const struct dw_unit *unit, struct dw_value value)
{
    if (value.form != DW_FORM_rnglistx)
        return value.number;
    const uint8_t size = unit->encoding.offset_size;
    struct cursor slot =
        cursor_at(unit->sections.of[DEBUG_RNGLISTS], unit->rnglists_base + value.number * size);
    const uint64_t offset = dw_read_uint(&slot, size);
    return slot.failed ? UINT64_MAX : unit->rnglists_base + offset;
}

void dw_entry_ranges(const struct dw_entry *entry, link_ranges *out)
{
    const struct dw_unit *unit = entry->unit;
    out->count = 0;
    uint64_t start, end;
    if (dw_has(entry, FIELD_HIGH_PC) && dw_address(entry, FIELD_LOW_PC, &start)) {
        const bool is_address = dw_address(entry, FIELD_HIGH_PC, &end);
        add_range(out, start, is_address ? end : start + end);
    } else if (dw_has(entry, FIELD_RANGES) && unit->encoding.version < 5) {
        read_pairs(unit, entry->values[FIELD_RANGES].number, out);
    } else if (dw_has(entry, FIELD_RANGES)) {
        read_list(unit, list_offset(unit, entry->values[FIELD_RANGES]), out);
    }
}
