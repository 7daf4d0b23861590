/*
 * The time that threads spent off the CPU, from a recording made with --off-cpu. A wait lasts from
 * a thread's switch out to its next switch in, and has the stack that was sampled for it.
 * The loader calls these in order. In any other recording they do nothing.
 */
#pragma once

#include "formats/perf/switches.h"
#include "symbolize/load.h"
#include "symbolize/locations.h"

#define BLOCKED_NAME "[blocked]"
#define PREEMPTED_NAME "[preempted]"
#define NO_STACK_NAME "[no stack]"

struct wait {
    enum switch_kind kind; /* SWITCH_NONE while the thread runs */
    uint32_t thread;
    uint32_t stack; /* of locations */
    uint64_t from_ns;
    uint64_t to_ns;
    size_t timeline_index; /* of the first sample after it */
    bool thread_has_ended;
};

/* It borrows the machine, and owns the rest. */
struct waits {
    struct machine *machine;
    uint32_t switch_event; /* of the file; NO_ID in any other recording */
    uint32_t stack_event;
    VEC(struct wait) current; /* one for each thread */
    struct id_map current_by_tid;
    VEC(struct wait) ended;
    uint64_t latest_ns;
    uint32_t blocked_event; /* of the profile */
    uint32_t preempted_event;
};

void waits_init(struct waits *waits, struct machine *machine, const struct perf_metadata *metadata);
void waits_free(struct waits *waits);

/* Sees every record, before anything else does. True if it is a switch that counts. */
bool waits_follow(struct waits *waits, const struct perf_timed_record *timed);

/* Whether the samples of this event of the file only lend their stacks to waits. */
bool waits_take_event(const struct waits *waits, uint32_t event);

/* Removes the kernel's frames from such a stack, as every wait ends in the scheduler's. */
void waits_trim_stack(const struct locations *locations, u32_vec *unwound);

void waits_set_stack(struct waits *waits, int32_t tid, uint32_t stack);

/* Once the profile has its events: adds the waits. `origin_ns` is where the options' times start.
 */
void waits_add_costs(struct waits *waits, const struct load_options *options, uint64_t origin_ns);

/* Once stacks have names: adds the event wall-clock, which has running and waiting together. */
void waits_add_wall_clock(const struct waits *waits);
