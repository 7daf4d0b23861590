/*
 * Names PLT stubs. Linkers lay them out in many ways, so each stub is decoded: the GOT slot that
 * it jumps through has a relocation, and that names the function.
 */
#pragma once

#include "symbolize/elf/symbols.h"

bool plt_contains(const struct elf_image *image, uint64_t link_address);

/* Adds each stub under the name of its function. `symbols` names the targets of IFUNC stubs. */
void plt_add_stubs(symbol_table *stubs, const struct elf_image *image, const symbol_table *symbols);
