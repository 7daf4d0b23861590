/* The addresses that an entry covers. */
#pragma once

#include "symbolize/elf/dwarf/unit.h"

struct link_range {
    uint64_t start;
    uint64_t end;
};

typedef VEC(struct link_range) link_ranges;

/* Replaces the contents of `out`. Leaves out the ranges of code that the linker has discarded. */
void dw_entry_ranges(const struct dw_entry *entry, link_ranges *out);

/* Linkers move the debug information of discarded code to address 0 or 1, or to the very end. */
static inline bool dw_is_discarded(uint64_t link_address)
{
    return link_address + 2 <= 3;
}
