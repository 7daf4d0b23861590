/* Lines of source files, for reports to quote. The cache owns the text. Zero is empty. */
#pragma once

#include "core/string_pool.h"

struct source_file {
    char *text; /* its lines, each terminated; NULL if it cannot be read */
    u32_vec line_starts;
};

struct source_cache {
    const char *symfs; /* or NULL; a file is looked for there first, as a binary is */
    struct string_pool paths;
    struct id_map index;
    VEC(struct source_file) files;
};

void source_cache_free(struct source_cache *cache);

/* With its indentation, without its line break. NULL if there is no such line. */
const char *source_cache_line(struct source_cache *cache, const char *path, uint32_t line);
