/* What one DWARF entry says about its function. Strings go to `pool`. */
#pragma once

#include "symbolize/elf/source.h"

#include <elfutils/libdw.h>

/* Fills all of a frame but its position. */
struct source_frame die_describe_function(Dwarf_Die *die, struct string_pool *pool);

/* Where an inlined function was called. */
struct source_position die_call_position(Dwarf_Die *die, struct string_pool *pool);

/* A path from a unit's line table, made as absolute and as plain as the unit allows. */
const char *die_unit_path(Dwarf_Die *unit, const char *path, struct string_pool *pool);
