/* A unit's line table. Its rows are never stored: they are matched to addresses as they come. */
#pragma once

#include "symbolize/elf/dwarf/unit.h"

#define NO_UNIT UINT64_MAX

/* One address on its way to an answer. */
struct dw_query {
    uint64_t link_address;
    uint64_t unit;   /* the offset of the unit that covers it, or NO_UNIT */
    uint32_t answer; /* its index among the caller's addresses */
    uint32_t scope;  /* the innermost function that holds it, or NO_ID */
    uint32_t file;   /* the index in the unit's table, or NO_ID */
    uint32_t line;
    uint32_t column;
    uint32_t discriminator;
};

struct dw_queries {
    struct dw_query *items; /* by address */
    size_t count;
};

/* Sets the file and what follows it in each query that the table covers. */
void dw_find_lines(struct dw_unit *unit, struct dw_queries queries);

/* An item of the unit's table of files; NULL if there is none. */
struct dw_source_file *dw_source_file(struct dw_unit *unit, uint64_t index);
