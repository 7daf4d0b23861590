#include "sampler/live/shortfall.h"

#include <inttypes.h>

enum {
    SAMPLES_PER_NEGLIGIBLE_LOSS = 200,
    LARGEST_ADVISED_MIB = 1024,
};

void shortfall_free(struct shortfall *shortfall)
{
    buffer_free(&shortfall->spare_cpus);
}

void shortfall_note_rings(struct shortfall *shortfall, const struct sample_reader *reader,
                          const struct burst_rings *bursts)
{
    const struct ring_set *rings = reader->counters->rings;
    shortfall->has_had_full_ring = reader->has_met_full_ring || bursts->reader.has_met_full_ring;
    shortfall->lost_stacks = burst_rings_read_lost_stacks(bursts) + bursts->dropped_stacks;
    shortfall->ring_size = MAX_OF(rings->plan.data_size, bursts->set.plan.data_size);
    shortfall->spare_size = rings->plan.spare_size;
    ring_set_list_used_spares(rings, &shortfall->spare_cpus);
}

static void advise_on_samples(const struct shortfall *shortfall,
                              const struct sampling_options *sampling, uint64_t samples,
                              struct notices *notices)
{
    AUTO_FREE char *remedy =
        xasprintf("%sask for larger buffers, as with -m %zuM",
                  sampling->call_graph == CALL_GRAPH_DWARF
                      ? "copy less stack, with --call-graph dwarf,2048 or fp, or "
                      : "",
                  MIN_OF(align_up(4 * shortfall->ring_size, MIB) / MIB, LARGEST_ADVISED_MIB));
    const bool has_lost_many = shortfall->lost > samples / SAMPLES_PER_NEGLIGIBLE_LOSS;
    if (has_lost_many && !shortfall->has_had_full_ring)
        notices_add(notices, "the kernel skipped samples although the buffers had room, as it may "
                             "when each takes much of the period; lower -F");
    else if (has_lost_many)
        notices_add(notices, "records came faster than they could be stored%s; %s",
                    sampling->wants_off_cpu ? ", so some waits are missing" : "", remedy);
    else if (shortfall->lost_stacks)
        notices_add(notices,
                    "%" PRIu64 " waits came too fast for their stacks, and are timed under [no "
                    "stack]; %s",
                    shortfall->lost_stacks, remedy);
}

void shortfall_explain(struct shortfall *shortfall, const struct record_options *options,
                       const struct record_totals *totals, struct notices *notices)
{
    const bool is_trace = options->trace != TRACE_NONE;
    /* A snapshot's history is short in spare rings, even if nothing counts as lost. */
    if (shortfall->spare_cpus.count && (shortfall->lost || totals->lost || totals->trace_gaps ||
                                        (is_trace && keeps_only_latest(&options->snapshots))))
        notices_add(
            notices,
            "the target also ran on CPU %s, outside its affinity at the start, where buffers "
            "hold only %zu KiB; start it with all the CPUs that it will use",
            buffer_text(&shortfall->spare_cpus), shortfall->spare_size / KIB);
    else if (!is_trace)
        advise_on_samples(shortfall, &options->sampling, totals->samples, notices);
}
