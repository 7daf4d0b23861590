/*
 * Takes out of a stream of records what happened while it is closed. What names code and threads
 * always passes, so that the rest keeps its names. The extent marks among the records open and
 * close it, and it writes such marks itself around each period that it lets through.
 *
 * A wait is cut at both ends of a period: a thread that sleeps when one begins is shown as leaving
 * the CPU then, with the stack that it has had since, and as coming back when the period ends.
 *
 * It starts paused. It owns its lists, and borrows the metadata.
 */
#pragma once

#include "formats/perf/metadata.h"

/* The records of the wait that a thread is in; each is empty if there is none. */
struct held_wait {
    uint64_t switch_time;
    byte_buffer script_stack;
    byte_buffer stack;
    byte_buffer switch_out;
};

struct dated_record {
    uint64_t time;
    int32_t tid;
    struct bytes bytes;
};

struct sieve {
    const struct perf_metadata *metadata;
    struct id_map wait_events; /* the IDs of the events of --off-cpu */
    bool is_paused;
    bool is_dropping;
    bool is_triggered;
    bool is_open;       /* by none of those three */
    uint64_t edge_time; /* when it last opened or closed */
    uint64_t latest_time;
    VEC(struct held_wait) waits;
    struct id_map wait_by_tid;
    VEC(struct dated_record) sorted;
};

void sieve_init(struct sieve *sieve, const struct perf_metadata *metadata);
void sieve_free(struct sieve *sieve);

/* Steps over a record, with the trace that follows an AUXTRACE record. Empty at the end. */
struct bytes sieve_next_record(struct cursor *records);

/* Appends those of a round's records that pass, in time order. */
void sieve_run(struct sieve *sieve, struct bytes records, byte_buffer *out);

/*
 * Closes it whatever the marks say, or lets them decide again. Only this takes out trace, which
 * its source leaves out itself during a pause.
 */
void sieve_set_dropping(struct sieve *sieve, bool is_dropping, byte_buffer *out);
