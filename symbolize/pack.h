/*
 * Makes a recording self-contained: a copy of it in one file, then an archive of every file that
 * reading it opens. See tracer-pack(1).
 */
#pragma once

#include "formats/perf/file.h"
#include "symbolize/options.h"

/* No more of a source file is read. */
#define MAX_SOURCE_SIZE (64 * MIB)

struct pack_options {
    struct analyzer_options reading;
    bool omits_sources;
};

struct pack_totals {
    uint64_t binaries;
    uint64_t debug_files;
    uint64_t source_files;
    uint64_t missing_binaries;
    uint64_t file_size;
};

/* Writes to `fd`, which it borrows. Errors do not name that file. */
bool pack_recording(struct perf_file *file, const struct pack_options *options, int fd,
                    struct pack_totals *totals, struct notices *notices, struct error *error);

/*
 * Appends a source file that the recording's debug information names: the packed copy if there is
 * one, else the file in `symfs` (which may be NULL) or at that path.
 */
bool source_file_read(const struct perf_metadata *metadata, const char *symfs, const char *path,
                      byte_buffer *contents, struct error *error);
