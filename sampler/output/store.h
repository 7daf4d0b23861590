/*
 * Turns the kernel's records into a recording: shrinks samples, keeps the totals, and notes which
 * kernel symbols the file will need. It owns its writer, and borrows the descriptor and the
 * metadata. One thread at a time may use it. Errors do not name the file.
 */
#pragma once

#include "formats/perf/writer.h"
#include "sampler/jit/watch.h"
#include "sampler/kernel.h"
#include "sampler/output/keeper.h"
#include "sampler/output/kernel_names.h"
#include "sampler/region/excerpt.h"
#include "sampler/scripts/watch.h"

#include <stdatomic.h>

struct trigger_account {
    bool has_fired;
    uint64_t longest_ns; /* of the calls that were timed, up to the one that fired it */
};

struct record_totals {
    uint64_t samples;
    uint64_t probe_hits;
    const char *probes_view; /* the caller's: the option of report that shows them, or NULL */
    uint64_t lost;           /* records, nearly all of them samples */
    uint64_t throttles;      /* times that the kernel paused an event for firing too often */
    bool is_trace;
    uint64_t trace_bytes;
    uint64_t trace_gaps;
    uint64_t file_size;
    bool reached_max_size;
    struct trigger_account trigger;
};

/* How much more trace a file may take, in whole CoreSight frames. A `max_size` of zero is none. */
static inline uint64_t room_for_trace(uint64_t file_size, uint64_t max_size)
{
    return max_size ? align_up(max_size - MIN_OF(max_size, file_size), 16) : UINT64_MAX;
}

struct stored_trace {
    struct perf_auxtrace head;
    struct bytes bytes;
};

struct store {
    struct perf_metadata *metadata;
    struct perf_writer *writer;
    struct keeper *keeper;        /* borrowed; set after opening, or NULL */
    struct jit_watch *jit;        /* borrowed; or NULL */
    struct script_watch *scripts; /* likewise */
    struct excerpt *excerpt;      /* owned; set after opening, or NULL */
    struct record_totals totals;
    uint64_t lost_in_rings; /* the part of totals.lost that found a ring full */
    struct id_map event_of_id;
    struct kernel *kernel;
    struct kernel_names kernel_names;
    uint64_t max_size;   /* set after opening, or zero */
    atomic_bool is_full; /* it has reached that size; any thread may ask */
    uint64_t dropped;    /* samples that came later */
    byte_buffer compacted;
    VEC(struct stored_trace) traces; /* of the present round */
    u32_vec cpus_that_traced;        /* by the kernel's account */
    struct id_map trace_id_of_cpu;   /* as newer kernels announce them for CoreSight */
    struct id_map trbe_has_paused;   /* by CPU: whether its last record ended in a gap */
    uint64_t trace_info_file_offset;
    uint64_t latest_time; /* of a trace's records */
};

/* Writes the start of the file. The events in `metadata` must be complete. */
bool store_open(struct store *store, struct kernel *kernel, int fd, struct perf_metadata *metadata,
                struct error *error);
void store_close(struct store *store);

/*
 * Writes the records that describe a hardware trace. From then on nothing is compressed, as perf
 * looks for the AUX records in the file itself.
 */
bool store_begin_trace(struct store *store, struct bytes records, struct error *error);

/* Replaces those records by a corrected version of the same size. */
bool store_correct_trace_info(struct store *store, struct bytes records, struct error *error);

/* Takes whole records, from a visit to every ring. An AUXTRACE record's bytes follow it unpadded.
 */
bool store_add_round(struct store *store, struct bytes records, struct error *error);

/* `lost_in_rings` is the kernel's own final count, or zero if it keeps none. */
bool store_finish(struct store *store, uint64_t lost_in_rings, struct error *error);
