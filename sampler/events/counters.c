#include "sampler/events/counters.h"

#include "sampler/target/process.h"

#include <errno.h>

enum {
    MAX_ATTACH_ATTEMPTS = 20
};

static const uint64_t MAX_ATTACH_NS = NS_PER_SECOND;

/* The descriptor, or a negative errno. */
static int open_counter(struct counter_set *set, uint32_t event_index, int32_t pid, int32_t tid,
                        const struct ring *ring, int group_fd)
{
    struct kernel *kernel = set->rings->kernel;
    const struct event *event = &set->events->items[event_index];
    const struct perf_event_attr *attr = &event->attr;
    if (set->burst_rings && event_comes_in_bursts(event))
        ring = &set->burst_rings->rings.items[ring - set->rings->rings.items];
    const bool is_ring_owner =
        tid == TID_ALL && ring->aux && attr->type == set->rings->plan.owner.type;
    const int fd = is_ring_owner ? ring->fd
                                 : kernel->open_event(kernel, attr, event->attr_tail, tid,
                                                      (int32_t)ring->cpu, group_fd);
    if (fd < 0)
        return fd;
    vec_push(&set->counters, (struct counter){fd, event_index, pid, ring->cpu, is_ring_owner, 0});
    int result =
        kernel->ioctl(kernel, fd, PERF_EVENT_IOC_ID, (uintptr_t)&vec_last(&set->counters)->id);
    if (result == 0 && !is_ring_owner && ring->fd >= 0)
        result = kernel->ioctl(kernel, fd, PERF_EVENT_IOC_SET_OUTPUT, (uintptr_t)ring->fd);
    return result < 0 ? result : fd;
}

bool counter_set_open_thread(struct counter_set *set, int32_t pid, int32_t tid, struct error *error)
{
    vec_foreach (ring, &set->rings->rings) {
        int leader_fd = -1;
        for (uint32_t index = 0; index < set->events->count; index++) {
            const struct event *event = &set->events->items[index];
            /* Any thread may map the code that the chosen ones run. */
            if (!number_list_contains(&event->cpus, ring->cpu) ||
                (!event->attr.mmap2 && !event_support_takes_thread(set->support, tid)))
                continue;
            const int fd =
                open_counter(set, index, pid, tid, ring, event->is_group_member ? leader_fd : -1);
            if (fd == -ESRCH)
                return true;
            if (fd < 0)
                return event_support_explain(set->support, event, pid, -fd, error);
            if (!event->is_group_member)
                leader_fd = fd;
        }
    }
    return true;
}

static bool open_listed_threads(struct counter_set *set, const u32_vec *pids, struct id_map *opened,
                                struct error *error)
{
    bool succeeded = true;
    vec_foreach (pid, pids) {
        u32_vec tids = process_list_threads(set->rings->kernel, (int32_t)*pid);
        vec_foreach (tid, &tids) {
            id_map_put(opened, *tid, 0);
            succeeded =
                succeeded && counter_set_open_thread(set, (int32_t)*pid, (int32_t)*tid, error);
        }
        vec_free(&tids);
    }
    return succeeded;
}

static bool has_new_threads(struct kernel *kernel, const u32_vec *pids, const struct id_map *opened)
{
    bool found = false;
    vec_foreach (pid, pids) {
        u32_vec tids = process_list_threads(kernel, (int32_t)*pid);
        vec_foreach (tid, &tids)
            found |= id_map_get(opened, *tid) == NO_ID;
        vec_free(&tids);
    }
    return found;
}

/*
 * A thread that starts meanwhile may have inherited all of its creator's counters, some or none,
 * and nothing tells which. Opening it too could count it twice, so the attempt starts over.
 */
bool counter_set_attach(struct counter_set *set, const u32_vec *pids, struct notices *notices,
                        struct error *error)
{
    const uint64_t deadline_ns = monotonic_ns() + MAX_ATTACH_NS;
    for (unsigned attempt = 1;; attempt++) {
        struct id_map opened = {0};
        const bool succeeded = open_listed_threads(set, pids, &opened, error);
        const bool is_stable = succeeded && !has_new_threads(set->rings->kernel, pids, &opened);
        id_map_free(&opened);
        if (!succeeded || is_stable)
            return succeeded;
        if (attempt == MAX_ATTACH_ATTEMPTS || monotonic_ns() > deadline_ns) {
            notices_add(notices, "threads kept starting while tracer attached, and some of those "
                                 "may be missing from the recording");
            return true;
        }
        counter_set_close(set);
    }
}

void counter_set_close(struct counter_set *set)
{
    vec_foreach (counter, &set->counters)
        if (!counter->is_ring_owner)
            set->rings->kernel->close(set->rings->kernel, counter->fd);
    vec_free(&set->counters);
}

/* A group runs whenever its leader does. */
static void control_leaders(const struct counter_set *set, unsigned long request, bool is_for_pause)
{
    vec_foreach (counter, &set->counters) {
        const struct event *event = &set->events->items[counter->event_index];
        if (!event->is_group_member && !(is_for_pause && event_outlasts_pauses(event)))
            set->rings->kernel->ioctl(set->rings->kernel, counter->fd, request, 0);
    }
}

void counter_set_enable(const struct counter_set *set)
{
    control_leaders(set, PERF_EVENT_IOC_ENABLE, false);
}

void counter_set_disable(const struct counter_set *set)
{
    control_leaders(set, PERF_EVENT_IOC_DISABLE, false);
}

void counter_set_pause(const struct counter_set *set, bool is_paused)
{
    control_leaders(set, is_paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, true);
}

int counter_set_control(const struct counter_set *set, uint32_t event_index, uint32_t cpu,
                        unsigned long request, uintptr_t argument)
{
    struct kernel *kernel = set->rings->kernel;
    int failure = 0;
    vec_foreach (counter, &set->counters)
        if (counter->event_index == event_index && (cpu == ANY_CPU || cpu == counter->cpu))
            failure = -kernel->ioctl(kernel, counter->fd, request, argument) ?: failure;
    return failure;
}

bool counter_set_has_tasks(const struct counter_set *set)
{
    struct kernel *kernel = set->rings->kernel;
    vec_foreach (counter, &set->counters) {
        struct pollfd question = {.fd = counter->fd};
        if (kernel->poll(kernel, &question, 1, 0) == 0)
            return true;
    }
    return false;
}

static struct counter_totals read_counter(struct kernel *kernel, const struct counter *counter)
{
    struct {
        uint64_t value, id, lost;
    } reading = {0};
    kernel->read(kernel, counter->fd, &reading, sizeof reading);
    return (struct counter_totals){reading.value, reading.lost};
}

struct counter_totals counter_set_read(const struct counter_set *set, uint32_t event_index)
{
    struct counter_totals sum = {0};
    vec_foreach (counter, &set->counters) {
        if (counter->event_index != event_index)
            continue;
        const struct counter_totals one = read_counter(set->rings->kernel, counter);
        sum = (struct counter_totals){sum.count + one.count, sum.lost + one.lost};
    }
    return sum;
}

uint64_t counter_set_read_lost(const struct counter_set *set)
{
    uint64_t lost = 0;
    vec_foreach (counter, &set->counters)
        lost += read_counter(set->rings->kernel, counter).lost;
    return lost;
}
