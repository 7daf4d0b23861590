/* From a recording to a profile, in one pass over the file. */
#pragma once

#include "core/dispatchers.h"
#include "core/profile.h"
#include "formats/perf/file.h"

enum pt_decoder_choice {
    PT_DECODER_BEST, /* tracer's own, and libipt for what that does not cover */
    PT_DECODER_OWN,
    PT_DECODER_LIBIPT,
};

struct branch_visitor;

struct machine;

struct load_options {
    const char *symfs; /* or NULL */
    uint64_t from_ns;  /* since the first sample; the range leaves out its end */
    uint64_t to_ns;
    unsigned jobs;
    bool raw_names;
    bool keep_timeline;
    bool needs_symbol_offsets;
    const char *listed; /* functions whose code and cost by instruction are wanted; or NULL */
    struct function_roles roles;
    void (*progress)(const char *activity, uint64_t done, uint64_t total); /* or NULL */
    /* Called at the end, while the modules are still open; or NULL. */
    void (*inspect)(void *context, struct machine *machine);
    void *inspect_context;

    /* For branch traces: */
    bool needs_lines; /* else all of a function's lines count as one */
    const struct branch_visitor
        *branch_visitor; /* if set, gets the trace in place of the profile */
    bool weighs_trace_time;
    enum pt_decoder_choice pt_decoder;
};

/* Initialises `profile`, which the caller frees, and which does not borrow from the file. */
void profile_load(struct profile *profile, struct perf_file *file,
                  const struct load_options *options, struct notices *notices);
