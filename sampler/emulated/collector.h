/*
 * Moves what the emulated threads have written from the session to the recording, and finishes
 * the traces of those that have ended. It owns its writer, and borrows the rest. Errors do not
 * name the file.
 */
#pragma once

#include "core/base/notices.h"
#include "sampler/emulated/session.h"
#include "sampler/output/store.h"

/* The AUXTRACE buffer of the thread that has a channel. */
struct trace_buffer {
    uint32_t index;
    uint64_t aux_offset; /* of its next byte */
    bool is_ahead;       /* the channel's next chunk was taken while its thread slept */
    bool has_begun;
};

/* The same in the file, which may lack some of its chunks. */
struct stored_buffer {
    int32_t pid;
    uint64_t aux_offset; /* after its last byte there, or zero */
};

struct collector {
    struct session *session;
    struct perf_metadata *metadata;
    struct notices *notices;
    struct jit_watch *jit;
    int fd;
    uint64_t max_size;       /* of the file, or zero */
    struct excerpt *excerpt; /* owned; or NULL */
    struct perf_writer *writer;
    uint64_t next_sweep_time; /* for the chunks of sleeping threads */
    struct keeper *keeper;
    struct record_totals totals;
    enum arch arch;
    struct trace_buffer buffers[MAX_CHANNELS];
    VEC(struct stored_buffer) stored_buffers; /* by index */
    struct id_map seen_tids;
    struct id_map listed_binaries;
    byte_buffer records; /* of the present visit */
    byte_buffer round;   /* on its way to or from the excerpt */
    byte_buffer scratch;
};

/* Set the fields before the writer first. Writes the start of the file. */
bool collector_open(struct collector *collector, int fd, struct error *error);
void collector_close(struct collector *collector);

/* Visits every channel once. */
bool collector_drain(struct collector *collector, struct error *error);

/* Takes the unfinished chunks of the threads that sleep, without waiting for the usual time. */
bool collector_sweep(struct collector *collector, struct error *error);

/* Passes an extent mark to the excerpt, if there is one. */
bool collector_add_mark(struct collector *collector, struct perf_sample_id id,
                        const struct extent_mark *mark, struct error *error);

/* Whether the file has reached its largest size, and takes no more trace. */
bool collector_is_full(const struct collector *collector);

/* Ends every trace where it stands. */
bool collector_end_traces(struct collector *collector, struct error *error);

/* Finishes the file. */
bool collector_finish(struct collector *collector, struct error *error);
