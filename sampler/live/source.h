/*
 * Where a recording comes from. The recorder (recorder.c) owns the session, which is all that does
 * not depend on the source, and runs the loop. A source makes the records and writes the file.
 */
#pragma once

#include "sampler/live/options.h"
#include "sampler/output/destination.h"
#include "sampler/output/store.h"
#include "sampler/region/control.h"
#include "sampler/target/program.h"

/* It outlives its source. The first three fields are borrowed. */
struct live_session {
    struct kernel *kernel;
    const struct record_options *options;
    struct notices *notices;

    u32_vec pids; /* of whole processes to attach to, each once */
    struct signal_watch signals;
    int snapshot_signal_fd; /* or -1 */
    struct program program;
    struct control control;
    bool is_paused;

    /* From begin() to stop(), the source may leave these to a thread of its own. */
    struct destination destination;
    struct perf_metadata metadata;
    struct jit_watch *jit;
};

/* How the program is started. Both are borrowed. */
struct launch {
    char *const *argv;
    char **environment;
};

/* The recorder calls these in order, with what create() returned. */
struct live_source {
    bool records_generated_code; /* so a runtime need only name its code */

    void *(*create)(struct live_session *session);

    /* Optional: slow work, which a signal may still end. */
    bool (*plan)(void *state, struct error *error);
    /* Optional: makes `launch` start what the program is to run inside. */
    bool (*wrap_program)(void *state, struct launch *launch, struct error *error);
    /* While the program is held: starts to record, and writes the start of the file. */
    bool (*open)(void *state, struct error *error);
    /* Optional: after the exec, waits until the program itself runs. */
    bool (*await_program)(void *state, struct error *error);

    /* Sees to it that the destination is committed. Unless this fails, stop() will be called. */
    bool (*begin)(void *state, struct error *error);

    /* Returns when there is something to collect, and soon after a signal or a command. */
    void (*wait)(void *state, uint64_t longest_ms);
    /* Whether the file is full, a trigger has fired, or there is a failure for stop() to report. */
    bool (*must_end)(void *state);
    /* Whether processes outlive the program. `progress` gets a number that changes as they run. */
    bool (*has_survivors)(void *state, uint64_t *progress);
    void (*collect)(void *state, bool takes_snapshot);
    /* After the session's `is_paused` has changed. Returns once that has taken effect. */
    void (*pause_or_resume)(void *state);

    /* Collects the rest, and lets the target run on. The errors of these two name no file. */
    bool (*stop)(void *state, struct error *error);
    bool (*finish)(void *state, struct record_totals *totals, struct error *error);

    void (*destroy)(void *state);
};
