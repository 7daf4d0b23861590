/*
 * The memory that tracer shares with its plugin in every emulated process. It is one file in
 * memory: the plugin's own image, which QEMU loads, and then a `struct session`.
 *
 * Each guest thread writes to a channel of its own, and tracer alone reads it, so no process ever
 * waits for a lock that another holds. A channel is complete at every instant: a thread may die
 * anywhere, and tracer finishes its trace.
 */
#pragma once

#include "core/base/arch.h"
#include "core/base/base.h"
#include "formats/perf/sample.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

enum {
    SESSION_FILE_OFFSET = 4 * 1024 * 1024,
    MAX_CHANNELS = 2048,
    CHUNK_SIZE = 256 * 1024,
    CHUNKS_PER_CHANNEL = 2,
    RECORD_RING_SIZE = 128 * 1024,
    THREAD_NAME_SIZE = 16,
    EMULATED_EVENT_ID = 1,
    MAX_TRIGGER_PLACES = 64,
};

enum channel_state {
    CHANNEL_FREE,
    CHANNEL_RESERVED,  /* for a thread that is starting, or passing through exec */
    CHANNEL_RUNNING,   /* its thread holds `alive` */
    CHANNEL_ABANDONED, /* its thread is in an exec that will give it another ID */
};

/* A thread may sleep for long, with a chunk that will not fill meanwhile. */
enum thread_rest {
    REST_NONE,
    REST_BEGUN, /* it is in a system call, and its chunk could end here */
    REST_CUT,   /* tracer may have taken the chunk, so the thread must end it before it goes on */
};

/* A thread ends its chunk soon after the session's phase changes, so each chunk is of one. */
enum phase_part {
    PHASE_IS_PAUSED = 1,
    PHASE_IS_TRIGGERED = 2,
    PHASE_STEP = 4, /* the rest only counts changes */
};

static inline bool phase_is_recorded(uint32_t phase)
{
    return phase % PHASE_STEP == 0;
}

/* What a thread is about to exec. */
struct next_program {
    sigset_t signal_mask;
    char name[THREAD_NAME_SIZE];
    char path[PATH_MAX];
    bool is_native; /* it will run outside the emulator */
};

struct channel {
    _Atomic uint32_t state;
    pthread_mutex_t alive; /* robust, so the kernel tells of the thread's death */
    int32_t pid;
    int32_t parent_pid;
    int32_t tid;
    bool is_replaced; /* another thread's exec takes over its ID, so it has no exit */

    /* Counts that only grow, and wrap. */
    _Atomic uint32_t record_bytes_written;
    _Atomic uint32_t record_bytes_taken;
    _Atomic uint32_t chunks_written;
    _Atomic uint32_t chunks_taken;
    _Atomic uint32_t drains; /* a futex, for a thread that waits for room */
    uint32_t chunk_sizes[CHUNKS_PER_CHANNEL];
    uint64_t chunk_end_times[CHUNKS_PER_CHANNEL];
    uint32_t chunk_phases[CHUNKS_PER_CHANNEL];

    _Atomic uint32_t rest; /* enum thread_rest */

    /* Most blocks change only the position. It is zero while the progress changes. */
    _Atomic uint64_t progress; /* see progress_pack() */
    _Atomic uint64_t position; /* see position_pack() */

    struct next_program next_program;
    uint8_t records[RECORD_RING_SIZE]; /* whole perf records */
    uint8_t chunks[CHUNKS_PER_CHANNEL][CHUNK_SIZE];
};

/* How to start the emulator. */
struct emulator {
    enum arch arch;
    uint32_t version;    /* see QEMU_VERSION */
    bool has_chosen_cpu; /* the user set QEMU_CPU */
    char path[PATH_MAX];
    char sysroot[PATH_MAX];
};

#define QEMU_VERSION(major, minor) ((major)*100U + (minor))

struct emulated_trigger {
    char path[PATH_MAX];
    uint64_t file_offsets[MAX_TRIGGER_PLACES]; /* of the function's entries */
    uint32_t place_count;                      /* zero without a trigger */
    uint64_t limit_ns;                         /* zero for the first call */

    /* From the plugin: */
    _Atomic bool lacks_registers;
    _Atomic uint64_t longest_ns;
    int32_t pid; /* these four are of the call that fired it, once the last is set */
    int32_t tid;
    uint64_t call_ns;
    _Atomic uint64_t call_time;
};

struct session {
    pthread_mutex_t recorder_alive; /* robust; tracer holds it for as long as it records */
    _Atomic bool has_stopped;
    _Atomic uint32_t phase;
    _Atomic uint32_t doorbell;      /* a futex that wakes tracer */
    _Atomic uint32_t channel_count; /* none beyond has ever been used */
    _Atomic uint32_t untraced_threads;
    _Atomic int32_t unborn_children; /* forked, but without a channel so far */
    char file_path[64];              /* through which a process can open this file again */
    struct emulator emulator;
    struct perf_event_attr attr;
    struct emulated_trigger trigger;
    struct channel channels[MAX_CHANNELS];
};

/* How much of which chunk a thread has written. */
struct progress {
    uint32_t chunk_number;
    uint32_t size;
};

/* Where the thread has come to since the last of those bytes. */
struct position {
    uint64_t runtime_address; /* of the running block; zero in the kernel */
    uint32_t outcomes;        /* as in struct packet_stream, and so never zero */
};

/* Each is one word, so that it changes all at once. */
static inline uint64_t progress_pack(struct progress progress)
{
    return (uint64_t)progress.chunk_number << 32 | progress.size;
}

static inline struct progress progress_unpack(uint64_t word)
{
    return (struct progress){(uint32_t)(word >> 32), (uint32_t)word};
}

static inline uint64_t position_pack(struct position position)
{
    return position.runtime_address << 8 | position.outcomes;
}

/* x86's vsyscall page is at a negative address. */
static inline struct position position_unpack(uint64_t word)
{
    return (struct position){(uint64_t)((int64_t)word >> 8), (uint8_t)word};
}

/* NULL with errno set on failure. */
struct session *session_map(int fd);
void session_unmap(struct session *session);

/* A channel in CHANNEL_RESERVED, or NULL if all are in use. */
struct channel *session_reserve_channel(struct session *session);

/* Initialises a mutex that works across processes and outlives its holder. */
void life_sign_init(pthread_mutex_t *mutex);

/* True the first time that it is asked after the holder has died. */
bool life_sign_has_ended(pthread_mutex_t *mutex);

/* Waits until `*futex` is no longer `seen`, or for the time. */
void futex_wait(_Atomic uint32_t *futex, uint32_t seen, uint32_t timeout_ms);

/* Changes `*futex`, and wakes those that wait for that. */
void futex_bump(_Atomic uint32_t *futex);

/* The clock of the trace and of its records. */
uint64_t session_time(void);
