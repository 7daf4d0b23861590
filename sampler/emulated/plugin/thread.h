/* A guest thread and its channel to tracer. Only the thread itself uses its state. */
#pragma once

#include "formats/perf/auxtrace.h"
#include "formats/perf/sideband.h"
#include "sampler/emulated/packets/pt.h"
#include "sampler/emulated/plugin/qemu_api.h"
#include "sampler/emulated/session.h"

/* Where a signal handler's frame is, and what it interrupted. */
struct signal_frame {
    uint64_t stack_address;
    uint64_t interrupted_address;
    bool is_fault;
};

enum {
    MAX_TIMED_CALLS = 64 /* deeper ones are shorter than those around them */
};

/* What tells a slow call from one whose thread was held up by others. */
struct thread_clocks {
    uint64_t time;
    uint64_t cpu_ns;
    uint64_t sleeps;     /* other than for room in its channel */
    uint64_t stalled_ns; /* for that room */
};

/* Of the trigger's function. */
struct timed_call {
    uint64_t return_address;
    uint64_t stack_pointer; /* once it has returned */
    struct thread_clocks start;
};

struct thread {
    struct packet_stream stream;
    const struct block *block; /* that is running; NULL in the kernel */
    uint64_t time;             /* the latest in its trace; zero in the kernel */
    const uint8_t *next_sync;  /* once the stream gets there */
    uint8_t *chunk;
    uint32_t chunk_number;
    uint32_t phase; /* the session's, when the chunk began */
    struct channel *channel;
    struct pt_return_stack returns;

    int32_t pid;
    int32_t tid;
    bool is_untraced; /* then the channel is its own, and nobody reads it */
    struct system_call call;
    uint64_t call_time;
    struct signal_frame latest_signal;
    char name[THREAD_NAME_SIZE];
    struct timed_call open_calls[MAX_TIMED_CALLS];
    size_t open_call_count;
    uint64_t stalls; /* sleeps for room in the channel */
    uint64_t stalled_ns;
};

/* NULL until the thread first does something. */
extern __thread __attribute__((tls_model("initial-exec"))) struct thread *current_thread;

/* The calling thread, which gets a channel if it is new. */
struct thread *thread_self(void);

/* Starts the first thread of a program, in the channel that was reserved for it. */
void thread_begin_program(struct channel *channel);

/* Moves the one thread of a new process from its parent's channel to its own. */
void thread_begin_child(uint64_t fork_time);

/*
 * Returns the channel in which the next program is to continue, or NULL if none is free.
 * If the exec then fails, take it back.
 */
struct channel *thread_hand_over(struct thread *thread);
void thread_take_back(struct thread *thread, struct channel *handed_over);

/* Writes a point at which decoding can start, before `runtime_address` or else in the kernel. */
void thread_synchronize(struct thread *thread, uint64_t runtime_address);

struct thread_clocks thread_read_clocks(const struct thread *thread);

/* If so, its next point of synchronization will begin a new chunk. */
bool thread_is_out_of_phase(const struct thread *thread);

/* Between these, tracer may take the unfinished chunk, so the thread must write no trace. */
void thread_begin_rest(const struct thread *thread);
void thread_end_rest(struct thread *thread);

/* The same as thread_publish(), if the thread has written no byte since that. */
static ALWAYS_INLINE void thread_publish_position(const struct thread *thread,
                                                  uint64_t runtime_address)
{
    const struct position position = {runtime_address, thread->stream.outcomes};
    atomic_store_explicit(&thread->channel->position, position_pack(position),
                          memory_order_release);
}

/* Lets tracer see all that has been written; `runtime_address` is as in struct position. */
static ALWAYS_INLINE void thread_publish(const struct thread *thread, uint64_t runtime_address)
{
    const struct progress progress = {thread->chunk_number,
                                      (uint32_t)(thread->stream.at - thread->chunk)};
    const struct position position = {runtime_address, thread->stream.outcomes};
    struct channel *channel = thread->channel;
    atomic_store_explicit(&channel->position, 0, memory_order_relaxed);
    atomic_store_explicit(&channel->progress, progress_pack(progress), memory_order_release);
    atomic_store_explicit(&channel->position, position_pack(position), memory_order_release);
}

/* These return the time of their record. The mapping's pid and tid are filled in. */
uint64_t thread_record_mapping(struct thread *thread, struct perf_mmap mapping);
uint64_t thread_record_code(struct thread *thread, struct perf_code code);

void thread_record_new_thread(struct thread *thread, int32_t tid, uint64_t time);

/* Records the thread's name if that has changed. */
void thread_check_name(struct thread *thread);
