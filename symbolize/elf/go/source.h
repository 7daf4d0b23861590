/* Go's table as symbols and as places in the source, in the forms that ELF and DWARF give. */
#pragma once

#include "symbolize/elf/go/table.h"
#include "symbolize/elf/source.h"
#include "symbolize/elf/symbols.h"

/* They yield to the binary's own symbols. Call symbol_table_finish() afterwards. */
void go_add_symbols(symbol_table *symbols, const struct go_table *table);

/*
 * Replaces what source_resolve() has answered for the addresses in Go's code, which so has the same
 * names whether or not it is stripped.
 */
void go_resolve(const struct go_table *table, const u64_vec *link_addresses,
                struct string_pool *pool, struct source_answers *answers);
