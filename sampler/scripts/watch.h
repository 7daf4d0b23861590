/*
 * Gives the samples of interpreters their script frames: see tracer-scripts(7). The watch sees each
 * record as it is stored. It learns from those where interpreters are, has their threads walked,
 * and puts each stack before its sample. It borrows the counters until it is stopped.
 */
#pragma once

#include "core/base/notices.h"
#include "formats/perf/sample.h"
#include "sampler/events/counters.h"

/* What --scripts asks for. */
enum script_choice {
    SCRIPTS_AUTO,
    SCRIPTS_READ,
    SCRIPTS_BPF,
    SCRIPTS_COMPARE,
    SCRIPTS_NONE,
};

struct script_request {
    enum script_choice choice;
    char *const *command; /* or NULL */
    const u32_vec *pids;
};

struct script_watch;

/* Before the counters are enabled. `*watch` stays NULL, which all others take, if none is wanted.
 */
bool script_watch_open(struct script_watch **watch, const struct script_request *request,
                       const struct counter_set *counters, struct notices *notices,
                       struct error *error);
void script_watch_close(struct script_watch *watch);

/*
 * For the thread that drains: while this is not zero, it should come back after so many
 * milliseconds, and poll neither the rings nor a signalfd. Every sample would wake it through both.
 */
uint64_t script_watch_drain_interval_ms(const struct script_watch *watch);
/* Whether any process has had an interpreter, or is about to. Any thread may ask. */
bool script_watch_has_interpreters(const struct script_watch *watch);
/* Takes no more stacks. Those that were taken still go to their samples. */
void script_watch_stop(struct script_watch *watch);

/* For the thread that stores. Each round starts with the first. */
void script_watch_begin_round(struct script_watch *watch);
void script_watch_note(struct script_watch *watch, struct bytes record);
/* Appends the records that are to come before this sample. */
void script_watch_precede(struct script_watch *watch, const struct perf_event_attr *attr,
                          const struct perf_sample *sample, byte_buffer *out);
