#include "sampler/live/trigger_options.h"

/* The trigger is a probe, unless a hardware trace only awaits the first call. Backtraces of all
   its calls would fill the history. */
struct derived_options derive_options(const struct record_options *options)
{
    const struct snapshot_options *snapshots = &options->snapshots;
    const bool has_probes = probe_requests_any(&options->probes);
    struct derived_options derived = {options->sampling, options->sampling, options->probes};
    derived.sampling.needs_own_tracker =
        control_may_pause(&options->control) || options->takes_only_threads;
    derived.sampling.omits_fields = has_probes || snapshots->trigger;
    if (options->trace == TRACE_NONE || snapshots->trigger_ns)
        derived.requests.trigger = snapshots->trigger;
    if (snapshots->trigger_ns && !has_probes)
        derived.probe_sampling.call_graph = CALL_GRAPH_NONE;
    return derived;
}

bool check_trigger_is_timed(const struct snapshot_options *options, const struct probing *probing,
                            struct error *error)
{
    return !options->trigger_ns || probing->plan.definitions.probes.items[0].is_timed ||
           error_set(error, ERROR_USAGE, "--trigger: the calls of '%s' cannot be timed, as %s",
                     options->trigger,
                     probing_uses_breakpoints(probing)
                         ? "its exits take more breakpoints than the CPU has; with sudo, samples "
                           "have no such limit"
                         : "its exits cannot be found; drop the duration");
}
