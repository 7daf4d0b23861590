/*
 * What all decoders share: it knows the thread and its code at the trace's time, turns runtime
 * addresses into arrivals, and writes the steps. One thread uses it, for one segment at a time.
 * It borrows the recording and the graph.
 */
#pragma once

#include "symbolize/evidence/trace/steps.h"

enum {
    TARGET_CACHE_SIZE = 1 << 14
};

struct cached_target {
    const struct code_block *from;
    uint64_t runtime_address;
    uint64_t version;
    struct path_link link;
    uint64_t bias;
    const struct arrival *arrival;
};

struct follower {
    const struct trace_recording *recording;
    struct code_graph *graph;
    bool marks_bias;

    const struct trace_segment *segment;
    struct decoded_segment *out;
    enum instruction_set set;
    int32_t tid; /* or -1, for whichever the CPU runs */
    uint64_t time;
    uint64_t marked_time;
    struct trace_order order; /* of the next stint; it follows `time`, unless a decoder sets it */
    uint64_t life_valid_until;
    const struct thread_life *life;
    const struct traced_process *process;
    uint64_t code_valid_until;
    bool has_guessed_code; /* or read generated code, whose times may be inexact */

    /* While it follows code, it has arrived at a block, or else it has run `last`. */
    const struct arrival *arrival;
    const struct code_block *last;
    uint64_t bias;
    bool is_in_gap;
    bool missed_code;

    uint64_t version; /* of what addresses mean */
    uint64_t span_version;
    uint64_t span_runtime_address;
    struct bytes span_bytes;
    struct cached_target targets[TARGET_CACHE_SIZE];
};

struct follower *follower_create(const struct trace_recording *recording, struct code_graph *graph,
                                 bool marks_bias);

/* Starts a segment, or starts it again. */
void follower_begin(struct follower *follower, const struct trace_segment *segment,
                    struct decoded_segment *out);

/* Puts the segment's stints in order. */
void follower_end(struct follower *follower);

/* Goes on with the trace that another CPU has left in the same segment. */
void follower_change_unit(struct follower *follower, int32_t tid);

void follower_set_time(struct follower *follower, uint64_t time);
void follower_set_tid(struct follower *follower, int32_t tid);
void follower_set_instruction_set(struct follower *follower, enum instruction_set set);

static inline bool follower_is_following(const struct follower *follower)
{
    return follower->arrival || follower->last;
}

/* Goes there from the block that ran last, or from nowhere. Missing code is a gap, and false. */
bool follower_arrive(struct follower *follower, uint64_t runtime_address);

/* These run the block at which it has arrived: all of it, or up to an instruction within it. */
const struct code_path *follower_run_block(struct follower *follower);
void follower_run_until(struct follower *follower, uint64_t runtime_address);

/* Arrives at `start`, and runs the instructions from there up to `end`, taking no branch. */
void follower_run_range(struct follower *follower, uint64_t start, uint64_t end);

void follower_stop(struct follower *follower);
void follower_gap(struct follower *follower, enum gap_cause cause);

/* The code from that address on; empty if it is not known. */
struct bytes follower_code(struct follower *follower, uint64_t runtime_address);

/* Fills in the entry. NULL if there is no valid instruction at that address. */
const struct cached_target *follower_resolve(struct follower *follower, struct cached_target *entry,
                                             const struct code_block *from,
                                             uint64_t runtime_address);

/*
 * Where a branch from that block leads, or NULL. `from_key` is the block's `key`, which paths have
 * at hand. Unlike a pointer it is the same in every run, and so is what the cache forgets.
 */
static inline const struct cached_target *follower_target(struct follower *follower,
                                                          const struct code_block *from,
                                                          uint16_t from_key,
                                                          uint64_t runtime_address)
{
    const uint64_t mixed =
        (((uint64_t)from_key << 24) + runtime_address) * UINT64_C(0x9e3779b97f4a7c15);
    struct cached_target *entry = &follower->targets[mixed / (UINT64_MAX / TARGET_CACHE_SIZE + 1)];
    const bool is_known = entry->runtime_address == runtime_address && entry->from == from &&
                          entry->version == follower->version;
    return RARELY(!is_known) ? follower_resolve(follower, entry, from, runtime_address) : entry;
}
