/* The events that have a name on this machine, each one tried. The catalog owns its strings. */
#pragma once

#include "sampler/stat/counts.h"

struct catalog_entry {
    const char *name; /* as -e takes it */
    const char
        *source; /* "hardware", "cache", "software", a PMU's name, "libpfm4" or "tracepoint" */
    const char *detail; /* a description or an encoding; or NULL */
    enum count_state state;
    bool is_system_wide; /* it takes -a */
};

struct catalog {
    struct string_pool strings;
    VEC(struct catalog_entry) entries; /* those of one source are together */
    struct error why_no_tracepoints;   /* of ERROR_NONE if they are known */
};

/* Fills an empty catalog. A `pattern` is a glob for any part of the name or source, in any case. */
bool catalog_read(struct catalog *catalog, struct kernel *kernel, const char *pattern,
                  struct error *error);
void catalog_free(struct catalog *catalog);
