/* What a trigger means for the other options of a recording by perf events. */
#pragma once

#include "sampler/live/options.h"
#include "sampler/probes/probing.h"

/* The user's, and what the rest of the options imply. Their lists are borrowed. */
struct derived_options {
    struct sampling_options sampling;
    struct sampling_options probe_sampling;
    struct probe_requests requests; /* with the trigger, if that is a probe */
};

struct derived_options derive_options(const struct record_options *options);

/* Once the probes are planned: refuses a duration for a function whose calls cannot be timed. */
bool check_trigger_is_timed(const struct snapshot_options *options, const struct probing *probing,
                            struct error *error);
