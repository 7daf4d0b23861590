/*
 * The record by which Go's runtime finds the parts of its binary. No symbol leads to it in a
 * stripped one, but it starts with pointers to the table of functions and to that table's names.
 */
#pragma once

#include "symbolize/elf/image.h"

/* Its first words, with pointers as link addresses. */
struct go_module_data {
    uint64_t words[48];
};

/* All zero if there is none. */
struct go_module_data go_module_data_find(const struct elf_image *image, uint8_t pointer_size,
                                          uint64_t table_link_address, uint64_t names_link_address);
