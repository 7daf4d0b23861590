#include "sampler/off_cpu/sleepers.h"

#include "core/base/arch.h"
#include "core/base/cursor.h"
#include "core/base/file.h"
#include "formats/perf/switches.h"
#include "sampler/target/process.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct position {
    uint64_t stack_pointer;
    uint64_t pc;
};

void sleeper_watch_init(struct sleeper_watch *watch, const struct counter_set *counters,
                        struct notices *notices)
{
    *watch = (struct sleeper_watch){.counters = counters, .notices = notices};
    vec_foreach (counter, &counters->counters) {
        const struct event *event = &counters->events->items[counter->event_index];
        if (!event->attr.context_switch || !text_equal(event->name, OFF_CPU_EVENT))
            continue;
        watch->attr = &event->attr;
        watch->event_id = counter->id;
        watch->follows_switches =
            !counters->support->may_see_kernel && event->attr.sample_stack_user;
    }
}

void sleeper_watch_free(struct sleeper_watch *watch)
{
    vec_free(&watch->threads);
    id_map_free(&watch->thread_by_tid);
    vec_free(&watch->queue);
}

/* The file reads "running", or else ends with the two addresses. */
static bool read_position(const struct sleeper_watch *watch, int32_t pid, int32_t tid,
                          struct position *position)
{
    struct kernel *kernel = watch->counters->rings->kernel;
    AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/syscall", pid, tid);
    AUTO_BUFFER byte_buffer text = {0};
    const int result = kernel->read_file(kernel, path, SIZE_MAX, &text);
    /* The files of a thread that is ending belong to root, which gives EACCES. */
    if (result == -EPERM)
        notices_add(watch->notices, "some waits will have no stack, as tracer may not read their "
                                    "process's memory; see kernel.yama.ptrace_scope");
    *position = (struct position){0};
    for (const char *word = buffer_text(&text); (word = strchr(word, ' ')); word++)
        *position = (struct position){position->pc, strtoull(word, NULL, 16)};
    return position->stack_pointer && position->pc;
}

/* Gives less than the limit where the stack's mapping ends. */
static void read_stack(int32_t pid, int32_t tid, uint64_t runtime_address, size_t limit,
                       byte_buffer *stack)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/mem", pid, tid);
    AUTO_CLOSE const int fd = open(path, O_RDONLY | O_CLOEXEC);
    vec_reserve(stack, limit);
    const ssize_t got = fd < 0 ? 0 : pread(fd, stack->items, limit, (off_t)runtime_address);
    stack->count = got > 0 ? (size_t)got & ~(size_t)7 : 0;
}

static void append_stack(const struct sleeper_watch *watch, int32_t pid, int32_t tid,
                         byte_buffer *out)
{
    struct position position, after;
    if (!watch->attr->sample_stack_user || !read_position(watch, pid, tid, &position))
        return;
    const uint64_t time = monotonic_ns();
    AUTO_BUFFER byte_buffer stack = {0};
    read_stack(pid, tid, position.stack_pointer, watch->attr->sample_stack_user, &stack);
    /* If the thread has moved meanwhile, the copy may be of two stacks. */
    if (!read_position(watch, pid, tid, &after) || memcmp(&position, &after, sizeof after) != 0)
        return;

    const size_t start = perf_record_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    buffer_append_u64(out, watch->event_id);
    buffer_append_u64(out, position.pc);
    buffer_append_u32(out, (uint32_t)pid);
    buffer_append_u32(out, (uint32_t)tid);
    buffer_append_u64(out, time);
    buffer_append_u64(out, PERF_SAMPLE_REGS_ABI_64);
    buffer_append_u64(out, position.stack_pointer);
    buffer_append_u64(out, position.pc);
    buffer_append_u64(out, stack.count);
    buffer_append(out, stack.items, stack.count);
    if (stack.count)
        buffer_append_u64(out, stack.count);
    perf_record_end(out, start);
}

static void append_switch(const struct sleeper_watch *watch, struct perf_sample_id id,
                          uint16_t misc, byte_buffer *out)
{
    id.event_id = watch->event_id;
    const size_t start = perf_record_begin(out, PERF_RECORD_SWITCH, misc);
    perf_sample_id_append(watch->attr, &id, out);
    perf_record_end(out, start);
}

static bool is_asleep(struct kernel *kernel, uint32_t pid, uint32_t tid)
{
    AUTO_FREE char *status = kernel_read_text(kernel, "/proc/%u/task/%u/status", pid, tid);
    const char *state = status ? proc_field(status, "State") : NULL;
    return state && *state && strchr("SDTtI", *state);
}

void sleeper_watch_add_present(struct sleeper_watch *watch, const u32_vec *pids, byte_buffer *out)
{
    if (!watch->attr)
        return;
    struct kernel *kernel = watch->counters->rings->kernel;
    vec_foreach (pid, pids) {
        u32_vec tids = process_list_threads(kernel, (int32_t)*pid);
        vec_foreach (tid, &tids) {
            /* Dated before the look, so that any switch of the kernel's own follows it. */
            const struct perf_sample_id id = {
                .pid = (int32_t)*pid, .tid = (int32_t)*tid, .time = monotonic_ns()};
            if (!event_support_takes_thread(watch->counters->support, id.tid) ||
                !is_asleep(kernel, *pid, *tid))
                continue;
            append_switch(watch, id, PERF_RECORD_MISC_SWITCH_OUT, out);
            append_stack(watch, id.pid, id.tid, out);
        }
        vec_free(&tids);
    }
}

/* Records come ring by ring, and so not in the order of time. */
static void note_switch(struct sleeper_watch *watch, const struct perf_sample_id *id,
                        enum switch_kind kind)
{
    uint32_t index = id_map_get(&watch->thread_by_tid, (uint32_t)id->tid);
    if (index == NO_ID) {
        index = (uint32_t)watch->threads.count;
        vec_push(&watch->threads, (struct sleeper){.tid = id->tid});
        id_map_put(&watch->thread_by_tid, (uint32_t)id->tid, index);
    }
    struct sleeper *thread = &watch->threads.items[index];
    if (id->time < thread->switched_at)
        return;
    thread->pid = id->pid;
    thread->switched_at = id->time;
    thread->wants_stack = kind == SWITCH_BLOCKED;
    if (!thread->is_queued)
        vec_push(&watch->queue, index);
    thread->is_queued = true;
}

void sleeper_watch_visit(struct sleeper_watch *watch, byte_buffer *round, size_t start)
{
    if (!watch->follows_switches)
        return;
    for (struct cursor cursor = cursor_at(buffer_bytes(round), start); cursor_remaining(&cursor);) {
        struct cursor ahead = cursor;
        const struct bytes record =
            cursor_bytes(&cursor, perf_record_header(cursor_rest(&ahead)).size);
        struct perf_sample_id id;
        if (record.size == 0)
            break;
        if (perf_switch_kind(record) && perf_sample_id_parse(watch->attr, record, &id))
            note_switch(watch, &id, perf_switch_kind(record));
    }
    vec_foreach (index, &watch->queue) {
        struct sleeper *thread = &watch->threads.items[*index];
        if (thread->wants_stack)
            append_stack(watch, thread->pid, thread->tid, round);
        thread->is_queued = false;
    }
    watch->queue.count = 0;
}

void sleeper_watch_add_end(const struct sleeper_watch *watch, byte_buffer *out)
{
    if (watch->attr)
        append_switch(watch, (struct perf_sample_id){.pid = -1, .tid = -1, .time = monotonic_ns()},
                      0, out);
}
