/*
 * Moves what the emulated threads have written from the session to the recording, and finishes
 * the traces of those that have ended. It owns its writer, and borrows the rest. Errors do not
 * name the file.
 */
#pragma once

#include "core/notices.h"
#include "sampler/emulated/session.h"
#include "sampler/output/store.h"

/* The AUXTRACE buffer of the thread that has a channel. */
struct trace_buffer {
    uint32_t index;
    uint64_t aux_offset; /* of its next byte; it has an index once this is not zero */
};

struct collector {
    struct session *session;
    struct perf_metadata *metadata;
    struct notices *notices;
    struct jit_watch *jit;
    int fd;
    struct perf_writer *writer;
    struct keeper *keeper;
    struct record_totals totals;
    enum arch arch;
    struct trace_buffer buffers[MAX_CHANNELS];
    uint32_t buffer_count;
    struct id_map seen_tids;
    struct id_map listed_binaries;
    byte_buffer records; /* of the present visit */
    byte_buffer scratch;
};

/* Set the session, metadata, notices and watch first. Writes the start of the file. */
bool collector_open(struct collector *collector, int fd, struct error *error);
void collector_close(struct collector *collector);

/* Visits every channel once. */
bool collector_drain(struct collector *collector, struct error *error);

/* Ends every trace where it stands. */
bool collector_end_traces(struct collector *collector, struct error *error);

/* Finishes the file. */
bool collector_finish(struct collector *collector, struct error *error);
