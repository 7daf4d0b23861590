/*
 * The probes of one recording:
 *
 *     plan, reserve, define, (the recorder opens the counters), prepare, describe, begin, drain...,
 *     stop, drain, finish, free
 *
 * They are uprobes if this user may set those, and hardware breakpoints otherwise.
 * Start with {.requests = ..., .notices = ...}, which are borrowed. Without requests, every step
 * does nothing.
 */
#pragma once

#include "formats/perf/metadata.h"
#include "sampler/plan/requests.h"
#include "sampler/probes/bpf/indexed.h"
#include "sampler/probes/breakpoints/lookout.h"
#include "sampler/probes/calibration.h"
#include "sampler/probes/naming.h"

struct probing {
    const struct probe_requests *requests;
    struct notices *notices;
    /* The hits only time a trigger, beside a hardware trace. Breakpoints are then better than
       uprobes, which change the code that a decoder follows. */
    bool accompanies_trace;

    struct probe_plan plan;
    struct tracefs tracefs;
    struct probe_rings rings;
    struct probe_events events;
    event_list anchors;
    struct counter_set anchor_counters;
    struct indexed_reader indexed;
    struct bpf_attachments thinning;
    struct site_breakpoints breakpoints;
    struct lookout lookout;
    struct calibration calibration;
    struct probe_drain drain;
    struct hit_naming naming;         /* zero unless the sites need it */
    struct sampling_options sampling; /* as the backtraces take them */
    size_t backlog;                   /* bytes drained since the file last kept up */
};

static inline bool probing_is_active(const struct probing *probing)
{
    return probing->plan.places.count > 0;
}

static inline bool probing_uses_breakpoints(const struct probing *probing)
{
    return probing->plan.breakpoint_slots > 0;
}

/* Whether hits point to memory that is read when they are drained, which must then be soon. */
static inline bool probing_reads_process(const struct probing *probing)
{
    return probing_uses_breakpoints(probing) || probing->naming.plan;
}

/* Finds the sites in running processes, or else in `program`, which may be NULL. */
bool probing_plan(struct probing *probing, const struct event_support *support, const u32_vec *pids,
                  const char *program, struct error *error);

/* Before the samples' rings are made, which would take all that an ordinary user may lock. */
bool probing_reserve(struct probing *probing, const struct event_support *support,
                     const struct sampling_options *sampling, struct error *error);

/* From here until it is freed, the caller must not be ended by a signal. */
bool probing_define(struct probing *probing, const struct event_support *support,
                    const struct sampling_options *sampling, struct error *error);

/* Before the events are enabled. */
void probing_prepare(struct probing *probing);

/* Just before the program is let go, or with the running processes to probe. */
bool probing_begin(struct probing *probing, const u32_vec *pids, struct error *error);

/* No more hits come after this. */
void probing_stop(struct probing *probing);

/* Appends the events and the names of their tracepoints, and adds the definitions. */
void probing_describe(struct probing *probing, struct perf_metadata *metadata,
                      string_vec *tracepoints);

/* Whether to drain although the file has fallen behind. */
bool probing_cannot_wait(const struct probing *probing);

/* While the file is behind, backtraces are dropped so that the hits can be kept. */
void probing_drain(struct probing *probing, bool file_is_behind, byte_buffer *out);

/*
 * After the last drain. Takes the probes out of the program, and returns how many records were
 * lost. The definitions then have their final costs and losses.
 */
uint64_t probing_finish(struct probing *probing);

/* Replaces the definitions in `metadata`. */
void probing_store_definitions(const struct probing *probing, struct perf_metadata *metadata);

void probing_free(struct probing *probing);
