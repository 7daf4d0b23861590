#include "sampler/emulated/plugin/system_calls.h"

#include "sampler/emulated/plugin/exec.h"
#include "sampler/emulated/plugin/flow.h"
#include "sampler/emulated/plugin/generated.h"
#include "sampler/emulated/plugin/guest.h"
#include "sampler/emulated/plugin/signals.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>

enum {
    GUEST_PAGE = 4096,
    MAX_ERRNO = 4095,
};

enum call_kind {
    CALL_OTHER,
    CALL_BRK,
    CALL_CLONE,
    CALL_EXECVE,
    CALL_EXECVEAT,
    CALL_EXIT,
    CALL_EXIT_GROUP,
    CALL_MMAP,
    CALL_MPROTECT,
    CALL_MREMAP,
    CALL_PRCTL,
    CALL_SHMAT,
    CALL_SIGACTION,
    CALL_SIGRETURN,
};

/* The flags and structures of these calls are the same on both architectures. */
static const struct {
    int64_t x86_number;
    int64_t arm64_number;
} numbers[] = {
    [CALL_OTHER] = {-1, -1},      [CALL_CLONE] = {56, 220},    [CALL_EXECVE] = {59, 221},
    [CALL_EXECVEAT] = {322, 281}, [CALL_EXIT] = {60, 93},      [CALL_EXIT_GROUP] = {231, 94},
    [CALL_MMAP] = {9, 222},       [CALL_MPROTECT] = {10, 226}, [CALL_MREMAP] = {25, 216},
    [CALL_PRCTL] = {157, 167},    [CALL_SHMAT] = {30, 196},    [CALL_SIGACTION] = {13, 134},
    [CALL_SIGRETURN] = {15, 139}, [CALL_BRK] = {12, 214},
};

static enum call_kind kind_of(const struct system_call *call)
{
    for (size_t kind = 0; kind < ARRAY_COUNT(numbers); kind++)
        if (call->number ==
            (guest.arch == ARCH_X86_64 ? numbers[kind].x86_number : numbers[kind].arm64_number))
            return (enum call_kind)kind;
    return CALL_OTHER;
}

void system_call_begin(const struct system_call *call)
{
    struct thread *thread = thread_self();
    const uint64_t *arguments = call->arguments;
    thread_end_rest(thread);
    flow_enter_kernel(thread);
    thread->call = *call;
    switch (kind_of(call)) {
    case CALL_CLONE:
        thread->call_time = session_time();
        break;
    case CALL_EXECVE:
        exec_follow(thread,
                    &(struct exec_request){AT_FDCWD, arguments[0], arguments[1], arguments[2]});
        break;
    case CALL_EXECVEAT:
        exec_follow(thread, &(struct exec_request){(int)arguments[0], arguments[1], arguments[2],
                                                   arguments[3]});
        break;
    case CALL_EXIT:
    case CALL_EXIT_GROUP:
        thread_check_name(thread);
        break;
    case CALL_SIGACTION:
        signals_note_action(arguments[1]);
        break;
    case CALL_SIGRETURN:
        thread->latest_signal = (struct signal_frame){0};
        break;
    case CALL_OTHER:
        thread_begin_rest(thread);
        break;
    default:
        break;
    }
}

static struct address_range pages_at(uint64_t start, uint64_t size)
{
    return (struct address_range){start, start + align_up(size, GUEST_PAGE)};
}

/* An unmapping needs no attention: nothing can run there until something else is mapped. */
static void forget(struct address_range range)
{
    if (mappings_forget(range))
        generated_forget(range);
}

static void note_mapping(struct thread *thread, enum call_kind kind, uint64_t result)
{
    const uint64_t *arguments = thread->call.arguments;
    const uint32_t protection = arguments[2] & (PROT_READ | PROT_WRITE | PROT_EXEC);
    struct shmid_ds segment;
    pthread_mutex_lock(&guest.lock);
    if (kind == CALL_MREMAP) {
        forget(pages_at(result, arguments[2]));
        backing_note_move(arguments[0], pages_at(result, arguments[2]));
    } else if (kind == CALL_SHMAT && shmctl((int)arguments[0], IPC_STAT, &segment) == 0) {
        forget(pages_at(result, segment.shm_segsz));
        backing_forget(pages_at(result, segment.shm_segsz));
    } else if (kind == CALL_MMAP) {
        forget(pages_at(result, arguments[1]));
        backing_note_mapping(pages_at(result, arguments[1]),
                             arguments[3] & MAP_ANONYMOUS ? -1 : (int)arguments[4], arguments[5],
                             arguments[3] & MAP_SHARED);
    } else if (kind == CALL_BRK) {
        backing_note_break(result);
    }

    if (kind == CALL_MMAP && (protection & PROT_EXEC))
        mappings_learn(thread, pages_at(result, arguments[1]), protection);
    else if (kind == CALL_MPROTECT && (protection & PROT_EXEC))
        mappings_learn(thread, pages_at(arguments[0], arguments[1]), protection);
    pthread_mutex_unlock(&guest.lock);
}

void system_call_end(int64_t result)
{
    struct thread *thread = thread_self();
    const enum call_kind kind = kind_of(&thread->call);
    const uint64_t first_argument = thread->call.arguments[0];
    if (kind == CALL_EXECVE || kind == CALL_EXECVEAT)
        thread->channel->next_program.is_native = false;
    if (result < 0 && result >= -MAX_ERRNO)
        return;
    if (kind == CALL_MMAP || kind == CALL_MPROTECT || kind == CALL_MREMAP || kind == CALL_SHMAT ||
        kind == CALL_BRK)
        note_mapping(thread, kind, (uint64_t)result);
    else if (kind == CALL_CLONE && (first_argument & CLONE_THREAD))
        thread_record_new_thread(thread, (int32_t)result, thread->call_time);
    else if (kind == CALL_PRCTL && first_argument == PR_SET_NAME)
        thread_check_name(thread);
}
