/*
 * The kernel reports only changes, so what existed before the recording is described here, in the
 * records that it would have sent. They are dated zero, before every sample.
 */
#pragma once

#include "formats/perf/sideband.h"
#include "sampler/kernel.h"

/* Everything is borrowed. */
struct synthesizer {
    struct kernel *kernel;
    const struct perf_event_attr *attr; /* of the event to which the records will belong */
    uint64_t event_id;
    byte_buffer *out;
};

/* Threads, their names and executable mappings. A process that has gone is passed over. */
void synthesize_processes(const struct synthesizer *synthesizer, const u32_vec *pids);

/* The mappings of the kernel and its modules. False if their addresses are hidden. */
bool synthesize_kernel(const struct synthesizer *synthesizer);
