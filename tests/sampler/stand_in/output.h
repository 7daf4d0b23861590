/* The stand-in's buffers, and what a test's script makes its CPUs write to them. */
#pragma once

#include "formats/perf/sample.h"

struct stand_in;

struct stand_in_buffer {
    struct perf_event_mmap_page *control; /* NULL unless mapped */
    size_t data_size;
    uint64_t unreported_loss;
    uint8_t *aux; /* NULL unless mapped */
    size_t aux_size;
    uint64_t aux_head; /* when overwriting, it is published only once the event stops */
    bool overwrites;
    const struct stand_in_event *writer; /* of trace, from its start to its stop */
    size_t trbe_room;                    /* up to the limit that was set at that start */
};

/* CoreSight's: an ETR that all CPUs share, or a TRBE for each. */
struct stand_in_sink {
    size_t trbe_alignment; /* for tests to set; zero is 64 bytes, and an erratum makes it a page */
    uint64_t etr_users;    /* a mask of CPUs */
    byte_buffer etr_trace; /* of them all, in the order of its arrival */
};

/* For scripts. Events on the thread or on the whole CPU see these. */
void stand_in_sample(struct stand_in *machine, int32_t cpu, int32_t tid, uint64_t runtime_address);
void stand_in_throttle(struct stand_in *machine, int32_t cpu, int32_t tid);
void stand_in_switch(struct stand_in *machine, int32_t cpu, int32_t tid, bool is_out);
void stand_in_hit_uprobe(struct stand_in *machine, int32_t cpu, int32_t tid, uint32_t site);

/* Delivers a record without its ID fields, from the event that tracks processes. */
void stand_in_track(struct stand_in *machine, struct perf_sample_id id, struct bytes record);

/*
 * The thread runs, makes this much trace, and leaves the CPU. Returns how much trace reached that
 * CPU's buffer. An ETR's must be in formatter frames if it is to be decoded.
 */
size_t stand_in_trace(struct stand_in *machine, int32_t cpu, int32_t tid, struct bytes trace);

/* The same, but the thread stays on the CPU, so its trace is not handed over yet. */
void stand_in_keep_running(struct stand_in *machine, int32_t cpu, int32_t tid, struct bytes trace);
