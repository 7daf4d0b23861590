/*
 * What a recording holds for decoding its branch trace: the trace bytes, which stay in the file,
 * and who ran where and when. It is filled in one pass over the records, and only read afterwards,
 * from any thread. It borrows the machine and the file.
 */
#pragma once

#include "core/base/arena.h"
#include "formats/perf/auxtrace.h"
#include "symbolize/machine/machine.h"

struct trace_chunk {
    struct perf_auxtrace head;
    struct bytes bytes;
};

struct trace_account {
    struct perf_aux aux;
    struct perf_sample_id id;
};

enum thread_birth {
    BIRTH_UNSEEN,
    BIRTH_THREAD,
    BIRTH_FORK,
    BIRTH_EXEC,
};

/* A thread ID's time as one of the profile's threads. */
struct thread_life {
    uint64_t time; /* from when */
    uint32_t thread;
    uint32_t process;
    uint32_t parent; /* for BIRTH_FORK: the thread whose stack it has a copy of */
    enum thread_birth birth;
};

/* One version of some code that is in no file. */
struct generated_code {
    uint64_t time;
    struct bytes bytes;
};

typedef VEC(struct generated_code) code_versions;
typedef VEC(struct thread_life) thread_lives;

struct code_change {
    uint64_t time;
};

struct traced_process {
    const struct address_space *space;
    struct id_map code_by_address;   /* into the recording's `code` */
    VEC(struct code_change) changes; /* when generated code replaced other code */
};

struct cpu_stint {
    uint64_t time; /* from when */
    int32_t tid;
};

struct traced_cpu {
    VEC(struct cpu_stint) stints;
    uint64_t vacated_at; /* zero while a thread is on it */
    bool has_hardware_id;
    uint64_t hardware_id; /* CoreSight's trace ID and sink */
};

struct traced_range {
    const char *path;
    uint64_t file_offset;
    uint64_t size;
};

struct trace_recording {
    const struct perf_file *file;
    struct machine *machine;
    bool has_info;                     /* it says that there is a trace, of whatever format */
    const struct trace_format *format; /* NULL if that is unknown; it sets the next six fields */
    bool is_decodable;
    bool is_snapshot;
    uint64_t pmu_type; /* of the event that carries the trace */
    struct pt_info pt;
    VEC(struct traced_range) filter; /* empty if all code was traced */
    struct etm_info etm;
    bool is_excerpt; /* tracer has left out some chunks on purpose */
    VEC(struct trace_chunk) chunks;
    VEC(struct trace_account) accounts;

    VEC(struct traced_process) processes;
    struct id_map process_by_pid;
    VEC(thread_lives) lives;
    struct id_map lives_by_tid;
    VEC(struct traced_cpu) cpus;
    struct id_map cpu_by_number;
    VEC(code_versions) code;
    struct id_map patched_modules; /* by id: those whose files do not hold all their code */
    struct arena arena;
};

void trace_recording_free(struct trace_recording *recording);

/* Takes what it needs from a record that the machine has seen. False if that is damaged. */
bool trace_recording_apply(struct trace_recording *recording,
                           const struct perf_timed_record *timed);

/* Makes sure that every buffer has a thread, and that there is one for unknown IDs. */
void trace_recording_finish(struct trace_recording *recording);

bool trace_recording_is_snapshot(const struct trace_recording *recording);

/* Takes the text of an address filter. */
void trace_recording_set_filter(struct trace_recording *recording, const char *text);

bool trace_filter_admits(const struct trace_recording *recording, const struct module *module,
                         uint64_t file_offset);

/* Lets the pages that hold these bytes of the file leave memory. */
void trace_recording_release(const struct trace_recording *recording, struct bytes bytes);

/* These lower `*valid_until` to the time at which the answer may change. */
int32_t trace_tid_on_cpu(const struct trace_recording *recording, int32_t cpu, uint64_t time,
                         uint64_t *valid_until);
const struct thread_life *trace_life_of(const struct trace_recording *recording, int32_t tid,
                                        uint64_t time, uint64_t *valid_until);

/* The first time after `time` at which an address of the process may come to mean other code. */
uint64_t traced_process_next_change(const struct traced_process *process, uint64_t time);

/* Generated code that starts exactly there; or NULL. */
const struct generated_code *trace_generated_code(const struct trace_recording *recording,
                                                  const struct traced_process *process,
                                                  uint64_t runtime_address, uint64_t time);

/* Trace time is approximate, so without a mapping at that time, this is the nearest in time. */
const struct mapping *traced_process_mapping(const struct traced_process *process,
                                             uint64_t runtime_address, uint64_t time);
