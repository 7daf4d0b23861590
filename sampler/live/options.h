/* What a user can ask of a recording. */
#pragma once

#include "sampler/events/sampling.h"
#include "sampler/plan/requests.h"
#include "sampler/region/options.h"
#include "sampler/runtimes/switches.h"
#include "sampler/scripts/watch.h"
#include "sampler/trace/options.h"

struct record_options {
    enum trace_source trace;
    struct trace_options tracing;
    struct control_options control;
    struct snapshot_options snapshots;
    struct sampling_options sampling;
    struct probe_requests probes; /* not with a trace */
    struct runtime_choice runtimes;
    enum script_choice scripts;
    const char *output_path;
    u32_vec pids;              /* running processes to record, */
    bool takes_only_threads;   /* with those IDs, instead of their processes */
    bool is_system_wide;       /* or everything, or else the program */
    char *const *program;      /* or NULL; the recording ends with it and its children */
    uint64_t duration_ns;      /* or zero */
    uint64_t max_size;         /* at which the file is finished; or zero */
    char *const *command_line; /* the recorder's own, or NULL */
};

/* Whether the target is the program, which otherwise only decides how long the recording lasts. */
static inline bool records_program(const struct record_options *options)
{
    return !options->is_system_wide && options->pids.count == 0;
}
