/* From the times in a jitdump to those of a recording's records. */
#pragma once

#include "formats/perf/auxtrace.h"
#include "formats/perf/metadata.h"

struct jit_clock {
    const struct perf_metadata *metadata; /* borrowed */
    bool has_conversion;
    struct tsc_conversion conversion;
};

/* Learns from the records that relate the CPU's counter to the recording's clock. */
void jit_clock_observe(struct jit_clock *clock, uint32_t record_type, struct bytes record);

/* `*time` is the CPU's counter, or else CLOCK_MONOTONIC. False if nothing relates the clocks. */
bool jit_clock_convert(const struct jit_clock *clock, bool is_counter, uint64_t *time);
