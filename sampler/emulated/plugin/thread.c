#include "sampler/emulated/plugin/thread.h"

#include "sampler/emulated/packets/etm.h"
#include "sampler/emulated/plugin/guest.h"
#include "sampler/emulated/plugin/landmarks.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    PT_SYNC_INTERVAL = 8 * 1024,
    ROOM_WAIT_MS = 100,
    /* tracer frees the channels of dead threads at each visit. */
    CHANNEL_WAIT_MS = 10,
    CHANNEL_TRIES = 20,
};

__thread struct thread *current_thread;

static pthread_key_t thread_key; /* only for its destructor */
static struct channel *_Atomic leader_channel;

static bool is_heard(const struct thread *thread)
{
    return !thread->is_untraced && !guest.session->has_stopped;
}

struct thread_clocks thread_read_clocks(const struct thread *thread)
{
    struct timespec cpu;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (struct thread_clocks){session_time(),
                                  (uint64_t)cpu.tv_sec * NS_PER_SECOND + (uint64_t)cpu.tv_nsec,
                                  (uint64_t)usage.ru_nvcsw - thread->stalls, thread->stalled_ns};
}

/* Until at most `limit` of what has been written is not yet taken, or nobody will take it. */
static void await_room(struct thread *thread, uint32_t written, _Atomic uint32_t *taken,
                       uint32_t limit)
{
    struct session *session = guest.session;
    _Atomic uint32_t *drains = &thread->channel->drains;
    for (uint32_t seen = *drains; written - *taken > limit && is_heard(thread); seen = *drains) {
        const struct thread_clocks before = thread_read_clocks(thread);
        futex_bump(&session->doorbell);
        futex_wait(drains, seen, ROOM_WAIT_MS);
        const struct thread_clocks after = thread_read_clocks(thread);
        thread->stalls += after.sleeps - before.sleeps;
        thread->stalled_ns += after.time - before.time;
        if (life_sign_has_ended(&session->recorder_alive))
            session->has_stopped = true;
    }
}

static void write_record(struct thread *thread, const byte_buffer *record)
{
    struct channel *channel = thread->channel;
    const uint32_t written = channel->record_bytes_written;
    const uint32_t size = (uint32_t)record->count;
    await_room(thread, written, &channel->record_bytes_taken, RECORD_RING_SIZE - size);
    const uint32_t start = written % RECORD_RING_SIZE;
    const uint32_t before_wrap = MIN_OF(size, RECORD_RING_SIZE - start);
    memcpy(channel->records + start, record->items, before_wrap);
    memcpy(channel->records, record->items + before_wrap, size - before_wrap);
    channel->record_bytes_written = written + size;
}

static struct perf_sample_id id_at(const struct thread *thread, uint64_t time)
{
    return (struct perf_sample_id){thread->pid, thread->tid, -1, time, EMULATED_EVENT_ID};
}

uint64_t thread_record_mapping(struct thread *thread, struct perf_mmap mapping)
{
    const struct perf_sample_id id = id_at(thread, session_time());
    mapping.pid = id.pid;
    mapping.tid = id.tid;
    landmarks_note_mapping(&mapping);
    AUTO_BUFFER byte_buffer record = {0};
    perf_mmap_append(&guest.session->attr, &id, &mapping, &record);
    write_record(thread, &record);
    return id.time;
}

uint64_t thread_record_code(struct thread *thread, struct perf_code code)
{
    const struct perf_sample_id id = id_at(thread, session_time());
    AUTO_BUFFER byte_buffer record = {0};
    perf_code_append(&guest.session->attr, &id, &code, &record);
    write_record(thread, &record);
    return id.time;
}

static void record_fork(struct thread *thread, struct perf_task task, uint64_t time)
{
    const struct perf_sample_id id = id_at(thread, time);
    AUTO_BUFFER byte_buffer record = {0};
    perf_task_append(&guest.session->attr, &id, PERF_RECORD_FORK, &task, &record);
    write_record(thread, &record);
}

void thread_record_new_thread(struct thread *thread, int32_t tid, uint64_t time)
{
    const struct perf_task task = {thread->pid, thread->pid, tid, thread->tid, false};
    record_fork(thread, task, time);
}

static void record_name(struct thread *thread, bool is_exec)
{
    prctl(PR_GET_NAME, thread->name);
    const struct perf_sample_id id = id_at(thread, session_time());
    const struct perf_comm comm = {id.pid, id.tid, is_exec, thread->name};
    AUTO_BUFFER byte_buffer record = {0};
    perf_comm_append(&guest.session->attr, &id, &comm, &record);
    write_record(thread, &record);
}

void thread_check_name(struct thread *thread)
{
    char name[THREAD_NAME_SIZE] = "";
    prctl(PR_GET_NAME, name);
    if (strcmp(name, thread->name) != 0)
        record_name(thread, false);
}

static void put_sync(struct thread *thread, uint64_t runtime_address)
{
    const uint64_t time = session_time();
    if (guest.arch == ARCH_X86_64) {
        pt_put_sync(&thread->stream, &thread->returns, time, runtime_address);
        thread->next_sync = thread->stream.at + PT_SYNC_INTERVAL;
    } else {
        etm_put_sync(&thread->stream, time, runtime_address, thread->tid);
        thread->next_sync = thread->chunk + CHUNK_SIZE - STREAM_MARGIN;
    }
    thread->time = runtime_address ? time : 0;
}

static void begin_chunk(struct thread *thread, uint64_t runtime_address)
{
    struct channel *channel = thread->channel;
    const uint32_t number = channel->chunks_written;
    await_room(thread, number, &channel->chunks_taken, CHUNKS_PER_CHANNEL - 1);
    thread->chunk_number = number;
    thread->phase = channel->chunk_phases[number % CHUNKS_PER_CHANNEL] = guest.session->phase;
    thread->chunk = channel->chunks[number % CHUNKS_PER_CHANNEL];
    thread->stream = (struct packet_stream){.at = thread->chunk, .outcomes = NO_OUTCOMES};
    put_sync(thread, runtime_address);
}

static void end_chunk(struct thread *thread)
{
    if (guest.arch == ARCH_X86_64)
        pt_flush(&thread->stream);
    else
        etm_end_chunk(&thread->stream);
    struct channel *channel = thread->channel;
    const uint32_t place = channel->chunks_written % CHUNKS_PER_CHANNEL;
    channel->chunk_sizes[place] = (uint32_t)(thread->stream.at - thread->chunk);
    channel->chunk_end_times[place] = session_time();
    channel->chunks_written++;
    if (is_heard(thread))
        futex_bump(&guest.session->doorbell);
    /* Another thread may have renamed this one through /proc. */
    thread_check_name(thread);
}

bool thread_is_out_of_phase(const struct thread *thread)
{
    return thread->phase != atomic_load_explicit(&guest.session->phase, memory_order_relaxed);
}

void thread_synchronize(struct thread *thread, uint64_t runtime_address)
{
    if (!thread_is_out_of_phase(thread) &&
        thread->stream.at - thread->chunk < CHUNK_SIZE - PT_SYNC_INTERVAL - 2 * STREAM_MARGIN) {
        put_sync(thread, runtime_address);
        return;
    }
    end_chunk(thread);
    begin_chunk(thread, runtime_address);
}

void thread_begin_rest(const struct thread *thread)
{
    thread->channel->rest = REST_BEGUN;
}

void thread_end_rest(struct thread *thread)
{
    if (atomic_exchange(&thread->channel->rest, REST_NONE) != REST_CUT)
        return;
    end_chunk(thread);
    begin_chunk(thread, 0);
}

static struct channel *await_channel(void)
{
    struct session *session = guest.session;
    for (int tries = 0; tries < CHANNEL_TRIES && !session->has_stopped; tries++) {
        struct channel *channel = session_reserve_channel(session);
        if (channel)
            return channel;
        futex_bump(&session->doorbell);
        usleep(CHANNEL_WAIT_MS * 1000);
    }
    return NULL;
}

static void occupy(struct thread *thread, struct channel *channel)
{
    if (!channel) {
        guest.session->untraced_threads++;
        thread->is_untraced = true;
        channel = xcalloc(1, sizeof *channel);
    } else {
        pthread_mutex_lock(&channel->alive);
    }
    thread->channel = channel;
    channel->pid = thread->pid = getpid();
    channel->parent_pid = getppid();
    channel->tid = thread->tid = gettid();
    channel->state = CHANNEL_RUNNING;
    if (channel->tid == channel->pid)
        leader_channel = channel;
    begin_chunk(thread, 0);
}

/* tracer learns of the thread's death from the kernel. */
static void end_thread(void *state)
{
    struct thread *thread = state;
    if (thread->channel == leader_channel)
        leader_channel = NULL;
    if (thread->is_untraced)
        free(thread->channel);
    free(thread);
}

static struct thread *begin_thread(struct channel *channel)
{
    current_thread = xcalloc(1, sizeof *current_thread);
    pthread_setspecific(thread_key, current_thread);
    occupy(current_thread, channel);
    return current_thread;
}

struct thread *thread_self(void)
{
    if (!current_thread)
        record_name(begin_thread(await_channel()), false);
    return current_thread;
}

void thread_begin_program(struct channel *channel)
{
    pthread_key_create(&thread_key, end_thread);
    prctl(PR_SET_NAME, channel->next_program.name);
    record_name(begin_thread(channel), true);
}

void thread_begin_child(uint64_t fork_time)
{
    struct thread *thread = current_thread;
    const int32_t parent_pid = thread->pid, parent_tid = thread->tid;
    struct channel *parents_own = thread->is_untraced ? thread->channel : NULL;
    thread->is_untraced = false;
    occupy(thread, await_channel());
    record_fork(thread, (struct perf_task){thread->pid, parent_pid, thread->tid, parent_tid, false},
                fork_time);
    free(parents_own);
}

static void mark_leader_replaced(bool is_replaced)
{
    struct channel *leader = leader_channel;
    if (leader)
        leader->is_replaced = is_replaced;
}

/* A thread that is not the first gets the process's ID from exec, and so another buffer. */
struct channel *thread_hand_over(struct thread *thread)
{
    struct channel *own = thread->channel;
    const bool keeps_channel = own->tid == own->pid && !thread->is_untraced;
    struct channel *next = keeps_channel ? own : await_channel();
    if (!next)
        return NULL;
    if (keeps_channel)
        end_chunk(thread);
    else
        mark_leader_replaced(true);
    next->pid = next->tid = own->pid;
    if (!thread->is_untraced) {
        own->state = keeps_channel ? CHANNEL_RESERVED : CHANNEL_ABANDONED;
        pthread_mutex_unlock(&own->alive);
    }
    return next;
}

void thread_take_back(struct thread *thread, struct channel *handed_over)
{
    struct channel *own = thread->channel;
    if (!thread->is_untraced) {
        pthread_mutex_lock(&own->alive);
        own->state = CHANNEL_RUNNING;
    }
    if (handed_over == own) {
        begin_chunk(thread, 0);
        return;
    }
    handed_over->state = CHANNEL_FREE;
    mark_leader_replaced(false);
}
