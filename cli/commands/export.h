/* What `export` and `view` share: the formats, and writing a recording in one of them. */
#pragma once

#include "cli/analysis.h"
#include "cli/views/optimizers.h"
#include "formats/export/export.h"

struct export_format {
    const char *name;
    const char *suffix;
    const char *other_suffixes; /* which also choose it, between spaces */
    unsigned details;           /* of enum detail: those that it shows */
    void (*write)(const struct export_request *request);
    const char *how_to_open;
    const struct optimizer *optimizer; /* which takes it; NULL if it is for a viewer */
};

/* NULL if there is none. */
const struct export_format *export_format_named(const char *name);

/* The one that a path's ending means, in either case; or NULL. */
const struct export_format *export_format_of_path(const char *path);

/* The recording's base name with the format's ending. The caller frees it. */
char *export_default_path(const char *input, const struct export_format *format);

/* Loads the recording, and writes it to `path`. */
bool export_write(struct analysis *analysis, const struct export_format *format, const char *path,
                  bool is_inverted, struct error *error);
