/* From symbols to the names that a programmer wrote. */
#pragma once

#include "core/base/string_pool.h"

/*
 * Demangles C++, Rust and OCaml, and drops symbol versions and the suffixes of a compiler's clones
 * and cold parts, so that all of those count as their function. The result belongs to `pool`.
 */
const char *source_name(struct string_pool *pool, const char *symbol);

/* The length of `symbol` without its version and those suffixes; at most 64 KiB. */
size_t symbol_stem_length(const char *symbol);
