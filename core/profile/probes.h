/*
 * The part of a profile that probes add: each hit with its arguments, and the time of each call of
 * a probed function. Stacks, threads and events are the profile's, and so are the strings.
 * In a profile, all but the hits is borrowed from the analyzer. Zero is a recording without probes.
 */
#pragma once

#include "core/base/buffer.h"
#include "core/base/hash.h"

#define ALLOCATED_BYTES_EVENT "alloc-bytes"
#define ALLOCATIONS_EVENT "allocs"
#define UNKNOWN_TYPE_NAME "unknown type"

enum {
    MAX_PROBE_ARGUMENTS = 12
};

enum probe_kind {
    PROBE_FUNCTION,
    PROBE_USDT,
    PROBE_ALLOCATOR, /* its hits have the arguments of enum allocation_argument */
    PROBE_DISPATCH,  /* its hits have one argument, the target's runtime address */
};

enum allocation_argument {
    ALLOCATION_BYTES,
    ALLOCATION_TYPE,
    ALLOCATION_ARGUMENTS,
};

struct probe {
    const char *name;
    enum probe_kind kind;
    bool is_timed;      /* a function whose exits are probed too */
    bool is_in_runtime; /* of a language whose code calls it, often through a library */
};

enum argument_kind {
    ARGUMENT_UNKNOWN, /* it could not be read */
    ARGUMENT_UNSIGNED,
    ARGUMENT_SIGNED,
    ARGUMENT_REAL,
    ARGUMENT_TEXT,
    /* Addresses that a runtime's recorder has named; see formats/probes/notes.h. */
    ARGUMENT_TYPE,
    ARGUMENT_METHOD,
};

struct probe_argument {
    enum argument_kind kind;
    union {
        uint64_t bits;
        double real;
        const char *text; /* interned */
    };
};

enum call_ending {
    CALL_RETURNED,
    CALL_THREW,
    CALL_JUMPED_AWAY, /* by a tail call that could not be followed; its time ends there */
    CALL_ABANDONED,   /* by longjmp or a switch of stacks; its time ends when it was last seen */
    CALL_UNFINISHED,  /* when its thread or the recording ended */
    CALL_ENDINGS,
};

/* Times are signed, since a correction that is right on average may be too much for one call. */
struct call_times {
    int64_t inclusive_ns;
    int64_t exclusive_ns;     /* without the calls of probed functions within it */
    int64_t exclusive_cpu_ns; /* and without the time for which its thread was blocked */
    /* The cost of probes, which has been taken off those. */
    int64_t inclusive_correction_ns;
    int64_t exclusive_correction_ns;
    /* Time on the CPU in which the samples that were due did not come, as when a virtual machine's
       host takes the CPU away. It is still in those. */
    int64_t inclusive_unseen_ns;
    int64_t exclusive_unseen_ns;
    int64_t preempted_ns; /* while it was the innermost call; this is in none of the others */
};

/* The part of a time on the CPU that its samples do not explain. The interval may be zero. */
static inline uint64_t unseen_ns(uint64_t cpu_ns, uint64_t samples, uint64_t sample_interval_ns)
{
    return sample_interval_ns && cpu_ns / sample_interval_ns >= samples + samples / 4 + 2
               ? cpu_ns - samples * sample_interval_ns
               : 0;
}

struct probed_call {
    struct call_times times;
    /* Unlike those in `times`, these include the probed calls within it. */
    uint64_t all_blocked_ns;
    uint64_t all_preempted_ns;
    enum call_ending ending;
};

/* From its entry to its exit, by the clock. */
static inline uint64_t probed_call_elapsed_ns(const struct probed_call *call)
{
    return (uint64_t)(call->times.inclusive_ns + call->times.inclusive_correction_ns) +
           call->all_preempted_ns;
}

struct probe_hit {
    uint64_t time; /* on the recording's clock */
    uint32_t probe;
    uint32_t thread;
    uint32_t stack;
    uint32_t call; /* or NO_ID */
    uint32_t first_argument;
    uint8_t argument_count;
    bool is_outermost; /* not within another call of the same function */
};

/* What hardware breakpoints could not do. Zero if the probes were uprobes. */
struct breakpoint_account {
    uint32_t slots;
    const char *left_out;      /* for lack of slots: words for the user, or empty */
    uint64_t longest_delay_ns; /* from the mapping of a file to its breakpoints */
    uint64_t missed_processes; /* that ran wholly or partly without them */
    uint64_t unknown_values;   /* in memory that may have changed since the hit */
};

struct probe_log {
    VEC(struct probe) probes;
    VEC(struct probe_hit) hits; /* in time order */
    VEC(struct probe_argument) arguments;
    VEC(struct probed_call) calls;

    uint64_t origin_time;        /* on the recording's clock, from which queries count */
    uint64_t sample_interval_ns; /* of CPU time, beside the probes; zero if it is not known */
    double allocation_rate;      /* the fraction of allocations that was kept */
    uint64_t lost_hits;
    uint64_t lost_stacks;    /* hits that count, but have only their innermost frames */
    uint64_t call_cost_ns;   /* what its probes add to a usual call */
    double cost_uncertainty; /* of every correction, as a fraction of it */
    struct breakpoint_account breakpoints;
};

void probe_log_free(struct probe_log *log);

bool probe_log_has(const struct probe_log *log, enum probe_kind kind);

/* NULL if the thread hit no probe at that moment. */
const struct probe_hit *probe_hit_at(const struct probe_log *log, uint64_t time, uint32_t thread);

static inline const struct probe_argument *
probe_hit_argument(const struct probe_log *log, const struct probe_hit *hit, size_t index)
{
    return &log->arguments.items[hit->first_argument + index];
}

/* Text is quoted, but its control characters are left for the output to deal with. */
void probe_argument_append(const struct probe_argument *argument, byte_buffer *out);

/* Such as `arg1=2 arg2="main"`, or `bytes=24 type="Point"`. */
void probe_hit_append_arguments(const struct probe_log *log, const struct probe_hit *hit,
                                byte_buffer *out);

/* What a number of kept allocations, or of their bytes, stands for. */
uint64_t probe_log_scale(const struct probe_log *log, uint64_t kept);
