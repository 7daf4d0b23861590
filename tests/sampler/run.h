/* Recording on the stand-in kernel, and looking at the file. Results live until the test ends. */
#pragma once

#include "formats/perf/reader.h"
#include "sampler/recorder.h"
#include "tests/sampler/stand_in/stand_in.h"
#include "tests/support/results.h"

#define SERVER_CODE UINT64_C(0x401000) /* mapped in the stand-in's process */
#define KERNEL_SCHEDULE UINT64_C(0xffffffff81002010)

struct run {
    bool succeeded;
    struct error error;
    const char *notices; /* one on each line */
    struct record_totals totals;
};

/* A program that waits to be ended, as a target for options. */
extern char *const *const WAITING_PROGRAM;

/*
 * Records to tracer.data, the stand-in's process unless the options have another target. Checks
 * that nothing stays open or locked.
 */
struct run try_recording(struct stand_in *machine, struct record_options options);

/* The same, which must succeed. */
struct run record_on(struct stand_in *machine, struct record_options options);

/* The same, which must fail and leave no file. Returns the message. */
const char *refusal_of(struct stand_in *machine, struct record_options options);

/* A list of one or two strings, for options. */
string_vec list_of(const char *first, const char *second);

/* Options for `-e EVENTS`. */
struct record_options with_events(const char *events);

/* A script: the first thread gives one sample on each CPU. */
bool sample_each_cpu(struct stand_in *machine, unsigned step);

struct stored_record {
    uint32_t type;
    struct bytes bytes;
    struct bytes payload;
    bool is_compressed;
};

struct recording {
    struct perf_file file;
    VEC(struct stored_record) records;
};

/* The file must be sound. */
const struct recording *read_recording(const char *path);

size_t count_records(const struct recording *recording, uint32_t type);

/* Fails the test if there is none. */
const struct stored_record *first_record(const struct recording *recording, uint32_t type);

/* All that the AUXTRACE records of one CPU hold, with their padding. */
struct bytes trace_of_cpu(const struct recording *recording, int32_t cpu);

/* Skips the test without the corpus. */
const struct recording *read_from_corpus(const char *name);

/* Checks `tracer report` of a trace of known_calls.c. */
void assert_known_calls(void);
