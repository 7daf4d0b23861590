/* The text of the source files that debug information names, each read once. */
#pragma once

#include "core/buffer.h"

struct source_file {
    const char *recorded_path; /* borrowed */
    char *path;                /* where it was found, or NULL */
    int64_t modified_at;       /* seconds */
    byte_buffer text;
    u32_vec line_starts;
};

/* Start with the folders alone, which are borrowed. It owns the files. */
struct source_files {
    const string_vec *folders;
    VEC(struct source_file) files;
};

void source_files_free(struct source_files *sources);

/*
 * Looks in each folder for ever shorter ends of the path, and then at the path itself. The result
 * is valid until the next call.
 */
const struct source_file *source_file_find(struct source_files *sources, const char *recorded_path);

/* Without its line break; NULL if there is no such line. The first is 1. */
const char *source_file_line(const struct source_file *file, uint32_t line);
