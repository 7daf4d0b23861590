/*
 * The slowest calls of a probed function, and what their threads did meanwhile, by the samples and
 * waits that were recorded beside the probes. A slow call owns its causes.
 */
#pragma once

#include "core/analysis/query.h"
#include "core/profile/profile.h"

enum cause_kind {
    CAUSE_RAN,
    CAUSE_BLOCKED,
    /* It had the CPU, but the samples that were due did not come. A virtual machine's host had
       taken the CPU away, or it was in a kernel that is not sampled. */
    CAUSE_UNSEEN,
    CAUSE_KINDS,
};

/* The deepest function beneath which a fair share of a call went, or else the rest of the call. */
struct call_cause {
    enum cause_kind kind;
    uint64_t ns;      /* the causes of a call add up to its duration, but for rounding */
    uint64_t samples; /* or waits; zero if nothing shows where this time went */
    u32_vec frames;   /* innermost first, and without the probed function; empty for the rest */
};

struct slow_call {
    struct time_range range; /* from its entry to its exit */
    uint64_t duration_ns;    /* without the next two */
    uint64_t preempted_ns;
    uint64_t correction_ns;
    uint64_t blocked_ns; /* a part of its duration */
    uint32_t thread;
    uint32_t stack; /* at its entry */
    enum call_ending ending;
    VEC(struct call_cause) causes; /* the longest first */
};

/* Without causes. The hit must have a call. */
struct slow_call slow_call_of(const struct probe_log *log, const struct probe_hit *hit);
void slow_call_free(struct slow_call *call);

static inline bool slow_call_is_unseen(const struct slow_call *call)
{
    return call->causes.count && call->causes.items[0].kind == CAUSE_UNSEEN;
}

/* The samples and waits of a profile, to be looked up by thread and time. It borrows the profile.
 */
struct thread_histories {
    const struct profile *profile;
    VEC(struct profile_slice) slices;
    bool has_waits; /* the recording has the stacks of waits */
};

struct thread_histories thread_histories_of(const struct profile *profile);
void thread_histories_free(struct thread_histories *histories);

void slow_call_explain(struct slow_call *call, const struct thread_histories *histories);
