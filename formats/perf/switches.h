/* The kernel's records of context switches, and the events by which tracer records waiting. */
#pragma once

#include "formats/perf/sideband.h"

/* It reports the switches. Its samples are of threads that already slept, read from /proc. */
#define OFF_CPU_EVENT "off-cpu"
/* Its samples come just before a thread leaves the CPU. It needs permission for the kernel. */
#define OFF_CPU_STACKS_EVENT "off-cpu-stacks"

enum switch_kind {
    SWITCH_NONE, /* another kind of record */
    SWITCH_IN,
    SWITCH_BLOCKED,
    SWITCH_PREEMPTED, /* told from SWITCH_BLOCKED since Linux 4.17 */
};

static inline enum switch_kind perf_switch_kind(struct bytes record)
{
    const struct perf_event_header header = perf_record_header(record);
    if (header.type != PERF_RECORD_SWITCH && header.type != PERF_RECORD_SWITCH_CPU_WIDE)
        return SWITCH_NONE;
    if (!(header.misc & PERF_RECORD_MISC_SWITCH_OUT))
        return SWITCH_IN;
    return header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SWITCH_PREEMPTED : SWITCH_BLOCKED;
}
