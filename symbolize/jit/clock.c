#include "symbolize/jit/clock.h"

#include <time.h>

void jit_clock_observe(struct jit_clock *clock, uint32_t record_type, struct bytes record)
{
    struct pt_info info;
    const char *filter;
    if (record_type == PERF_TOOL_TIME_CONV) {
        clock->has_conversion = perf_time_conversion_parse(record, &clock->conversion);
    } else if (record_type == PERF_TOOL_AUXTRACE_INFO &&
               perf_trace_info_kind(record) == PERF_TRACE_INTEL_PT &&
               pt_info_parse(record, &info, &filter) && info.has_conversion) {
        clock->has_conversion = true;
        clock->conversion = info.conversion;
    }
}

static bool records_are_monotonic(const struct perf_metadata *metadata)
{
    const struct perf_event_attr *attr =
        metadata->events.count ? &metadata->events.items[0].attr : NULL;
    return metadata->emulator || (attr && attr->use_clockid && attr->clockid == CLOCK_MONOTONIC);
}

/* The two clocks drift apart, since only CLOCK_MONOTONIC is steered. */
static uint64_t between_pairs(const struct jit_clock *clock, uint64_t monotonic_ns)
{
    const struct clock_pair *first = clock->metadata->clock_pairs.items;
    const struct clock_pair *last = vec_last(&clock->metadata->clock_pairs);
    const uint64_t first_time = tsc_to_time(&clock->conversion, first->tsc);
    const int64_t span = (int64_t)(tsc_to_time(&clock->conversion, last->tsc) - first_time);
    const int64_t monotonic_span = (int64_t)(last->monotonic_ns - first->monotonic_ns);
    __int128 elapsed = (int64_t)(monotonic_ns - first->monotonic_ns);
    if (span > 0 && monotonic_span > 0)
        elapsed = elapsed * span / monotonic_span;
    return (uint64_t)MAX_OF(first_time + elapsed, 0);
}

bool jit_clock_convert(const struct jit_clock *clock, bool is_counter, uint64_t *time)
{
    if (records_are_monotonic(clock->metadata))
        return !is_counter;
    if (!clock->has_conversion || (!is_counter && clock->metadata->clock_pairs.count == 0))
        return false;
    *time = is_counter ? tsc_to_time(&clock->conversion, *time) : between_pairs(clock, *time);
    return true;
}
