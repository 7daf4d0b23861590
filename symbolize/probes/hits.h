/*
 * From the samples of probes to the profile's log, its events and its exact branch counts:
 *
 *     init, take each record in time order, finish, (stacks are named), publish, free
 *
 * The reader borrows its arguments. For a recording without probes, every step does nothing.
 */
#pragma once

#include "symbolize/load.h"
#include "symbolize/probes/timing.h"
#include "symbolize/unwind/unwind.h"

/* A hit is complete once its backtrace has come, or can come no more. */
struct waiting_hit {
    const struct probe_site *site; /* or NULL */
    struct probe_hit hit;
    uint64_t stack_pointer;
    uint32_t target; /* of a dispatch: a location */
    size_t dump_size;
    bool is_wanted;
    bool has_backtrace;
    bool is_taken; /* its jump, if it is an exit */
    struct probe_argument values[MAX_PROBE_ARGUMENTS];
};

struct probed_thread {
    struct thread_timer timer;
    struct waiting_hit waiting;
    u32_vec locations; /* of the waiting hit, leaf first */

    uint32_t sent_site;
    struct probe_argument sent[MAX_PROBE_ARGUMENTS];

    const struct probe_site *last_allocator;
    uint64_t last_allocator_cfa;
    uint64_t last_allocation_bytes;
    uint32_t last_allocator_caller;
    bool dropped_last_allocation;
};

struct probe_reader {
    struct profile *profile;
    struct locations *locations;
    struct stack_table *raw_stacks;
    const struct load_options *options;

    struct probe_definitions definitions;
    VEC(struct probed_thread) threads;
    struct id_map thread_by_tid;
    VEC(struct location_role) roles; /* by location */
    struct hash_index branch_index;
    struct id_map last_targets; /* by site and thread */
    uint64_t latest_time;
    uint64_t lost_in_rings;
};

/* The probed function and allocator that a location is in. */
struct location_role {
    bool is_known;
    bool is_in_allocator;
    uint32_t function_probe; /* or NO_ID */
};

void probe_reader_init(struct probe_reader *reader, const struct perf_file *file,
                       struct notices *notices);
void probe_reader_free(struct probe_reader *reader);

bool probe_reader_owns(const struct probe_reader *reader, const struct perf_event_attr *attr);

/* For a sample of an event that it owns. False if that is damaged. */
bool probe_reader_take_sample(struct probe_reader *reader, const struct unwind_request *request,
                              bool is_wanted);

/* For every record; it passes over samples. */
void probe_reader_take_record(struct probe_reader *reader, const struct perf_timed_record *timed,
                              const struct perf_metadata *metadata);

void probe_reader_finish(struct probe_reader *reader);

/* Gives each probe an event of the profile, and makes its hits that event's samples. */
void probes_publish(struct profile *profile);
