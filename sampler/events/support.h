/*
 * What this kernel lets this user do, found by opening events that are never enabled, and the
 * cause and the fix of each refusal. Asking first keeps the causes apart: the kernel gives the
 * same EINVAL for an attribute bit that is too new as for a wrong event.
 */
#pragma once

#include "sampler/events/event.h"

enum {
    TID_SELF = 0,
    TID_ALL = -1, /* whatever runs on a CPU */
};

struct event_support {
    struct pmu_table *pmus;      /* borrowed */
    int32_t probe_tid;           /* TID_SELF, or TID_ALL for a system-wide recording */
    const u32_vec *only_threads; /* borrowed: of the processes to attach to; NULL for all */
    int64_t paranoid_level;
    bool may_see_kernel;
    bool has_lost_counts; /* PERF_FORMAT_LOST, since Linux 6.0 */
    bool has_build_ids;   /* since Linux 5.12 */
    bool has_stack_limit; /* sample_max_stack, since Linux 4.8 */
};

/* An event that counts nothing, and that anyone who may use perf events may open. */
struct perf_event_attr idle_event_attr(void);

/* Tracepoints and the scheduler's events, which never occur for one who may not see the kernel. */
bool event_is_only_in_kernel(const struct perf_event_attr *attr);

bool event_support_takes_thread(const struct event_support *support, int32_t tid);

/* Fails if no event can be opened at all. */
bool event_support_probe(struct event_support *support, struct pmu_table *pmus, bool is_system_wide,
                         struct error *error);

/*
 * Checks that an event opens, giving up what the user did not insist on until it does.
 * ERROR_UNSUPPORTED means that the machine lacks the event.
 */
bool event_support_settle(const struct event_support *support, struct event *event,
                          struct error *error);

/* Explains why a settled event did not open on process `pid`, and returns false. */
bool event_support_explain(const struct event_support *support, const struct event *event,
                           int32_t pid, int errno_value, struct error *error);
