/*
 * A source of evidence: one kind of thing that a recording may hold, such as samples or a trace.
 * It sees the file once, and keeps what it needs in terms of locations and raw stacks. From that it
 * adds to a profile as often as it is asked. To add a source, add a row to the table in reading.c.
 */
#pragma once

#include "symbolize/evidence/sampled_stacks.h"

struct taken_sample {
    struct unwind_request unwinding;
    uint32_t file_event;
    struct early_sample *early; /* or NULL */
};

struct evidence_source {
    /* Returns the state that the others get; NULL if the recording has nothing for it. */
    void *(*open)(struct evidence *evidence);
    void (*close)(void *state);

    /* While the file is read, in time order. Each may be NULL, and false means damage. */
    bool (*take_record)(void *state, const struct perf_timed_record *timed);
    bool (*take_sample)(void *state, const struct taken_sample *sample);
    /* A source with this takes only these events' samples, and no other source sees them. */
    bool (*owns_event)(const void *state, uint32_t file_event);
    /* Nothing is known of the time from here to the next record, as the recorder paused. */
    void (*end_period)(void *state);
    void (*end_reading)(void *state);

    /* For each query. */
    void (*want)(void *state, struct draft *draft);
    void (*add)(void *state, struct draft *draft);
    /* Once the profile's stacks are final: adds events that are made from others. May be NULL. */
    void (*derive)(void *state, struct profile *profile);
    /* Frees what it can work out again. May be NULL. */
    void (*shrink)(void *state);
};

extern const struct evidence_source sample_source;
extern const struct evidence_source branch_stack_source;
extern const struct evidence_source branch_log_source;
extern const struct evidence_source wait_source;
extern const struct evidence_source probe_source;
extern const struct evidence_source trace_source;
extern const struct evidence_source compilation_source;
extern const struct evidence_source pause_source;
extern const struct evidence_source extent_source;
