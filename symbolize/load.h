/* From a recording to a profile, in one pass over the file. */
#pragma once

#include "core/profile.h"
#include "formats/perf/file.h"

struct load_options {
    const char *symfs; /* or NULL */
    uint64_t from_ns;  /* since the first sample; the range leaves out its end */
    uint64_t to_ns;
    unsigned jobs;
    bool raw_names;
    bool keep_timeline;
};

/* Initialises `profile`, which the caller frees, and which does not borrow from the file. */
void profile_load(struct profile *profile, struct perf_file *file,
                  const struct load_options *options, struct notices *notices);
