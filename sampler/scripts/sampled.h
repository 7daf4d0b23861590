/* The events whose samples can have script frames: those with registers and a copy of the stack. */
#pragma once

#include "sampler/events/counters.h"

static inline bool event_has_stack_copy(const struct perf_event_attr *attr)
{
    return attr->sample_stack_user && (attr->sample_type & PERF_SAMPLE_REGS_USER) &&
           attr->type != PERF_TYPE_TRACEPOINT &&
           !(attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY);
}
