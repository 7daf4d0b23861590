/*
 * The one model that every source of evidence ends in, and all that views and exports know:
 * weights on stacks of frames, by thread and event. Ids index the profile's vectors.
 * The profile owns everything in it; its strings are interned, so equal text is equal pointers.
 */
#pragma once

#include "core/stack_table.h"
#include "core/string_pool.h"

/* The root of every stack whose outer frames are not known. */
#define TRUNCATED_NAME "[truncated]"
#define UNKNOWN_NAME "[unknown]"

struct profile_function {
    const char *name;
    const char *module; /* base name; "" for a marker such as TRUNCATED_NAME */
    const char *file;   /* of its definition, or NULL */
    uint32_t line;
};

/* A place in a function. One machine instruction gives a frame for each level of inlining. */
struct profile_frame {
    uint32_t function;
    uint32_t line;
    const char *file; /* or NULL */
    uint64_t link_address;
    bool is_inlined; /* into the frame below it */
};

/* A thread that execs becomes a new one, since it then runs another program. */
struct profile_thread {
    int32_t pid;
    int32_t tid;
    const char *name;
};

enum weight_unit {
    UNIT_COUNT,
    UNIT_NANOSECONDS,
};

enum stack_evidence {
    STACKS_NONE,
    STACKS_FRAME_POINTERS,
    STACKS_UNWOUND,
};

struct profile_event {
    const char *name;
    enum weight_unit unit;
    enum stack_evidence stacks;
    uint64_t frequency; /* samples a second, or zero */
    uint64_t period;    /* events a sample, if there is no frequency */
    bool is_user_only;
    bool is_hidden; /* left out by a filter, or never meant to be sampled */
};

/* All that one thread spent of one event with exactly this stack. */
struct profile_cost {
    uint32_t stack;
    uint32_t thread;
    uint32_t event;
    uint64_t samples;
    uint64_t weight;
};

/* One step of a thread's history. */
struct profile_slice {
    uint32_t stack;
    uint32_t thread;
    uint32_t event;
    uint64_t weight;
};

struct profile {
    struct string_pool strings;
    VEC(struct profile_function) functions;
    VEC(struct profile_frame) frames;
    struct stack_table stacks; /* of frames */
    VEC(struct profile_thread) threads;
    VEC(struct profile_event) events;
    VEC(struct profile_cost) costs;
    bool keeps_timeline;
    VEC(struct profile_slice) timeline; /* in time order */

    const char *target;   /* what was recorded, or NULL */
    uint64_t duration_ns; /* from the first sample to the last */
    uint64_t lost;        /* records that the kernel dropped */
    uint64_t throttled;   /* times that the kernel paused sampling */

    struct hash_index function_index;
    struct hash_index cost_index;
};

void profile_init(struct profile *profile);
void profile_free(struct profile *profile);

/* Functions are the same if name, module and file are. The strings are copied. */
uint32_t profile_intern_function(struct profile *profile, struct profile_function function);

/* Adds to the costs only. */
void profile_add_cost(struct profile *profile, const struct profile_cost *cost);

/* Adds to the costs, and to the timeline if that is kept. */
void profile_add_sample(struct profile *profile, const struct profile_slice *sample);

/* Replaces each stack id `s` in the costs and the timeline by `replacements[s]`. */
void profile_replace_stacks(struct profile *profile, const uint32_t *replacements);

/* Drops the costs and history of the threads that are not marked in `kept`. */
void profile_keep_threads(struct profile *profile, const bool *kept);

static inline const struct profile_function *profile_function_of(const struct profile *profile,
                                                                 uint32_t frame)
{
    return &profile->functions.items[profile->frames.items[frame].function];
}

struct profile_totals {
    uint64_t samples;
    uint64_t weight;
    uint64_t truncated_samples;
    uint32_t threads;
    uint32_t processes;
};

struct profile_totals profile_event_totals(const struct profile *profile, uint32_t event);
