/*
 * Call frame information, from .eh_frame or .debug_frame. The first lookup in a function compiles
 * its rules into rows, which then stay where they are. The table borrows the section's bytes.
 *
 * libdw interprets a function's program anew for every lookup, and cannot tell where a function
 * starts; the tests hold these rows to its answers.
 */
#pragma once

#include "symbolize/unwind/cfi_rules.h"

/* Indexes the functions. Damaged entries are left out. */
void cfi_table_init(struct cfi_table *table, struct bytes section, uint64_t section_link_address,
                    bool is_debug_frame);
void cfi_table_init_32(struct cfi_table *table, struct bytes section, uint64_t section_link_address,
                       bool is_debug_frame);
void cfi_table_free(struct cfi_table *table);

/* The function that holds the address, compiled; or NULL. */
const struct cfi_function *cfi_table_function(struct cfi_table *table, uint64_t link_address);

/* NULL if the function's program is damaged before it reaches the address. */
const struct cfi_row *cfi_function_row(const struct cfi_function *function, uint64_t link_address);

/* Whether the function ever takes its frame down. */
bool cfi_function_has_epilogue(const struct cfi_function *function);

/* NULL if the register is unchanged. */
const struct cfi_rule *cfi_row_rule(const struct cfi_row *row, uint8_t target);

/* Where .eh_frame is, by its header; zero if that is damaged. */
uint64_t cfi_section_from_header(struct bytes header, uint64_t header_link_address);
