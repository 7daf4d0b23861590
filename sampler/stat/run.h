/* Counts events over the runs of a program, or while processes or the machine run. */
#pragma once

#include "sampler/region/options.h"
#include "sampler/stat/counts.h"

struct stat_options {
    string_vec event_lists;
    unsigned detail; /* how many sets of cache events to add */
    struct control_options control;
    u32_vec pids;            /* running processes to count, */
    bool takes_only_threads; /* with those IDs, instead of their processes */
    bool is_system_wide;     /* or everything, or else the program */
    char *const *program;    /* or NULL; a run ends when it does */
    uint64_t duration_ns;    /* of a run, or zero */
    uint64_t repeats;        /* zero is one run */
};

/*
 * Fills an empty table, which the caller frees even after a failure. `status` becomes the program's
 * as a shell reports it; a run that fails or is interrupted is the last.
 */
bool stat_run(struct kernel *kernel, const struct stat_options *options, struct count_table *table,
              int *status, struct notices *notices, struct error *error);
