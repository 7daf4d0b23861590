/*
 * The runtimes and the generated code of the recorded processes. That code lies over their
 * anonymous memory, whatever the kernel says about that later. The table owns the files and the
 * processes, and borrows the rest. After the last record it may be read from any thread.
 */
#pragma once

#include "formats/perf/sideband.h"
#include "symbolize/jit/notes.h"
#include "symbolize/jit/sources.h"
#include "symbolize/machine/address_space.h"
#include "symbolize/machine/module.h"
#include "symbolize/runtimes/runtime.h"

/* One process from its fork or exec to its next exec. */
struct jit_process {
    int32_t pid;
    struct note_table *notes; /* the recording's */
    uint64_t start_time;
    struct jit_process *earlier;      /* under the same ID */
    const struct jit_process *parent; /* whose code it inherited by a fork */
    const struct address_space *space;
    runtime_set runtimes; /* in the order of their loading */
    jit_file_list files;
    char *missing_dump; /* the path of a jitdump that it mapped and that is not at hand; or NULL */
    const struct module *covered_library; /* by code that may be a copy of it; or NULL */
    bool map_was_sought;
    bool has_unnamed_code; /* that was asked about */
};

/* Start with the first three fields. It reads no files until jit_table_init(). */
struct jit_table {
    module_list *modules; /* to which it adds one for each file */
    const struct module_sources *sources;
    const struct runtime *const *known_runtimes;

    struct perf_file *recording;
    struct notices *notices;
    struct note_table *notes;
    struct jit_clock clock;
    jit_file_list files; /* first those in the recording, by PID and time */
    size_t stored_count;
    bool stored_were_sought;
    VEC(struct jit_process *) processes;
    runtime_set runtimes; /* of any process */
};

void jit_table_init(struct jit_table *table, struct perf_file *recording, struct notices *notices);
void jit_table_free(struct jit_table *table);

/* A new program starts in the process; a fork has a parent, and an exec NULL. */
void jit_note_start(struct jit_table *table, struct address_space *space, int32_t pid,
                    const struct jit_process *parent, uint64_t time);

/* Takes in the files that a mapping, which may be of data, gives away. */
void jit_note_mapping(struct jit_table *table, struct address_space *space,
                      const struct perf_mmap *mmap, bool may_be_generated, uint64_t time);

/* NULL if nothing is known of it. */
struct jit_process *jit_process_at(const struct address_space *space, uint64_t time);

/* What the recorder noted of the process, or of those that forked it; or NULL. It takes NULL. */
const struct live_note *jit_process_note(const struct jit_process *process, const char *topic,
                                         uint64_t key, uint64_t time);

/* The same as a text. */
const char *jit_process_text(const struct jit_process *process, const char *topic, uint64_t key,
                             uint64_t time);

/* The first of its runtimes that can be asked to name generated code, or NULL. */
const struct runtime *jit_process_generator(const struct jit_process *process);

enum time_precision {
    TIME_IS_EXACT,
    TIME_MAY_BE_EARLY, /* as a trace's is: where there is no code yet, the next to come is meant */
};

/* The generated code at an address if there is any; else `mapping`, which the kernel has there. */
const struct mapping *jit_overlay(const struct address_space *space, const struct mapping *mapping,
                                  uint64_t runtime_address, uint64_t time,
                                  enum time_precision precision);

/* The first time after `time` at which generated code replaces other code, or UINT64_MAX. */
uint64_t jit_next_change(const struct address_space *space, uint64_t time);

/* Says what to set for each runtime that named none of its code. */
void jit_advise(const struct jit_table *table, struct notices *notices);
