/*
 * Drops allocations in the kernel, before their samples are taken and their stacks are copied. It
 * makes the same choice as the drain, which does the work where this cannot.
 */
#pragma once

#include "sampler/probes/bpf/program.h"
#include "sampler/probes/events.h"

/* After the hits' counters have been opened. False if it drops none. */
bool thinning_start(struct bpf_attachments *attachments, const struct probe_plan *plan,
                    const struct probe_events *events);
