#include "sampler/probes/breakpoints/arming.h"

#include "core/base/text.h"
#include "sampler/probes/anchors.h"
#include "sampler/target/process.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* The events that one mapping of one process has for one set of rings. */
struct arming {
    int32_t pid;
    uint64_t mapping_runtime_address;
    bool is_stale; /* its process has left the mapping, but forked children may not have */
    event_list events;
    struct counter_set counters;
};

/* A mapping that has breakpoints, its own or inherited. */
struct armed_mapping {
    struct perf_mmap mmap; /* with the path of its breakpoints */
    uint64_t begin_time;   /* of arming it */
    uint64_t end_time;
};

struct process_change {
    uint64_t time;
    struct bytes record;
};

void armer_init(struct armer *armer, const struct event_support *support, struct notices *notices)
{
    *armer = (struct armer){.support = support, .notices = notices};
    pthread_mutex_init(&armer->lock, NULL);
    /* The kernel counts a register against the thread that got it, and not the one that has it. */
    probe_anchors_add(support, &armer->anchors);
    vec_foreach (anchor, &armer->anchors)
        anchor->attr.remove_on_exec = true;
}

static void close_arming(struct armer *armer, size_t index)
{
    struct arming *arming = armer->armings.items[index];
    counter_set_disable(&arming->counters);
    if (arming->counters.rings == armer->breakpoints.items[0].rings)
        armer->lost_hits += counter_set_read_lost(&arming->counters);
    counter_set_close(&arming->counters);
    event_list_free(&arming->events);
    free(arming);
    armer->armings.items[index] = armer->armings.items[--armer->armings.count];
}

void armer_stop(struct armer *armer)
{
    if (!armer->support)
        return;
    pthread_mutex_lock(&armer->lock);
    armer->has_stopped = true;
    while (armer->armings.count)
        close_arming(armer, 0);
    pthread_mutex_unlock(&armer->lock);
}

void armer_free(struct armer *armer)
{
    if (!armer->support)
        return;
    armer_stop(armer);
    pthread_mutex_destroy(&armer->lock);
    vec_free(&armer->breakpoints);
    event_list_free(&armer->anchors);
    vec_free(&armer->armings);
    vec_free(&armer->mappings);
    vec_free(&armer->armed);
    *armer = (struct armer){0};
}

void armer_add(struct armer *armer, struct breakpoint breakpoint)
{
    struct stat status;
    if (stat(breakpoint.path, &status) == 0) {
        breakpoint.device = status.st_dev;
        breakpoint.inode = status.st_ino;
    }
    pthread_mutex_lock(&armer->lock);
    vec_push(&armer->breakpoints, breakpoint);
    pthread_mutex_unlock(&armer->lock);
}

/* Paths differ under links and bind mounts, and devices on layered file systems. */
static bool is_in(const struct breakpoint *breakpoint, const struct perf_mmap *mmap)
{
    return breakpoint->file_offset - mmap->file_offset < mmap->size &&
           (text_equal(breakpoint->path, mmap->path) ||
            (mmap->inode && mmap->inode == breakpoint->inode &&
             makedev(mmap->device_major, mmap->device_minor) == breakpoint->device));
}

static uint64_t runtime_address_in(const struct breakpoint *breakpoint,
                                   const struct perf_mmap *mmap)
{
    return mmap->runtime_address + breakpoint->file_offset - mmap->file_offset;
}

static void add_event(struct arming *arming, const struct perf_event_attr *attr,
                      const u32_vec *cpus)
{
    struct event event = {.name = xstrdup("breakpoint"), .attr = *attr, .cpus = *cpus};
    vec_detach(&event.cpus);
    vec_push(&arming->events, event);
}

/* Sets those of `indexes`, which share their rings. False if the process has gone or refuses. */
static bool open_arming(struct armer *armer, const struct perf_mmap *mmap, const u32_vec *indexes)
{
    const struct breakpoint *all = armer->breakpoints.items;
    struct arming *arming = xmalloc(sizeof *arming);
    *arming = (struct arming){.pid = mmap->pid,
                              .mapping_runtime_address = mmap->runtime_address,
                              .counters = {.support = armer->support,
                                           .events = &arming->events,
                                           .rings = all[indexes->items[0]].rings}};
    vec_push(&armer->armings, arming);
    vec_foreach (index, indexes) {
        struct perf_event_attr attr = all[*index].attr;
        attr.bp_addr += runtime_address_in(&all[*index], mmap);
        add_event(arming, &attr, &armer->support->pmus->online_cpus);
    }
    vec_foreach (anchor, &armer->anchors)
        add_event(arming, &anchor->attr, &anchor->cpus);

    uint32_t pid = (uint32_t)mmap->pid;
    struct error error;
    const bool is_open =
        counter_set_attach(&arming->counters, &(u32_vec){&pid, 1, 1}, armer->notices, &error);
    if (!is_open && process_is_running(armer->support->pmus->kernel, mmap->pid))
        notices_add(armer->notices, "a process gets no hardware breakpoints: %s", error.message);
    if (!is_open || !arming->counters.counters.count) {
        close_arming(armer, armer->armings.count - 1);
        return false;
    }
    vec_foreach (counter, &arming->counters.counters) {
        if (counter->event_index >= indexes->count)
            continue;
        const uint32_t index = indexes->items[counter->event_index];
        vec_push(&armer->armed, (struct armed_breakpoint){
                                    counter->id, runtime_address_in(&all[index], mmap), index});
    }
    return true;
}

/* An event holds its register until it is closed, even after an exec has removed it. */
static void free_registers(struct armer *armer, int32_t pid)
{
    bool has_heirs = false;
    for (size_t i = armer->armings.count; i-- > 0;) {
        const struct arming *arming = armer->armings.items[i];
        if (arming->pid == pid && arming->is_stale) {
            has_heirs |= counter_set_has_tasks(&arming->counters);
            close_arming(armer, i);
        }
    }
    armer->missed_processes += has_heirs;
}

/* `time` is that of the mapping or the fork, or zero if it was before the recording. */
static void arm(struct armer *armer, struct perf_mmap mmap, uint64_t time)
{
    struct armed_mapping mapping = {.mmap = mmap, .begin_time = monotonic_ns()};
    const struct breakpoint *all = armer->breakpoints.items;
    const size_t count = armer->breakpoints.count;
    u32_vec indexes = {0};
    bool is_first = true, is_armed = true;
    for (uint32_t i = 0; i < count && is_armed; i++) {
        if (is_in(&all[i], &mmap))
            vec_push(&indexes, i);
        if (!indexes.count || (i + 1 < count && all[i + 1].rings == all[i].rings))
            continue;
        if (is_first)
            free_registers(armer, mmap.pid);
        is_armed = open_arming(armer, &mmap, &indexes);
        if (is_first && is_armed && time)
            armer->longest_delay_ns = MAX_OF(armer->longest_delay_ns, monotonic_ns() - time);
        armer->missed_processes += is_first && !is_armed;
        mapping.mmap.path = all[indexes.items[0]].path;
        is_first = false;
        indexes.count = 0;
    }
    vec_free(&indexes);
    mapping.end_time = monotonic_ns();
    if (!is_first)
        vec_push(&armer->mappings, mapping);
}

/* Of the process's mappings, those that overlap `range`, or all if that is NULL. */
static void forget_mappings(struct armer *armer, int32_t pid, const struct perf_mmap *range,
                            bool is_stale)
{
    for (size_t i = armer->mappings.count; i-- > 0;) {
        const struct perf_mmap *old = &armer->mappings.items[i].mmap;
        if (old->pid != pid ||
            (range && old->runtime_address - range->runtime_address >= range->size &&
             range->runtime_address - old->runtime_address >= old->size))
            continue;
        vec_foreach (arming, &armer->armings)
            (*arming)->is_stale |= is_stale && (*arming)->pid == pid &&
                                   (*arming)->mapping_runtime_address == old->runtime_address;
        armer->mappings.items[i] = armer->mappings.items[--armer->mappings.count];
    }
}

static bool is_of_file(const struct armed_mapping *mapping, const struct perf_mmap *mmap)
{
    const struct perf_mmap *old = &mapping->mmap;
    return text_equal(old->path, mmap->path) ||
           (mmap->inode && old->inode == mmap->inode && old->device_major == mmap->device_major &&
            old->device_minor == mmap->device_minor);
}

static void follow_mapping(struct armer *armer, const struct perf_mmap *mmap, uint64_t time)
{
    if (mmap->is_kernel || !(mmap->protection & PROT_EXEC))
        return;
    const size_t count = armer->mappings.count;
    vec_foreach (mapping, &armer->mappings) {
        const struct perf_mmap old = mapping->mmap;
        if (old.pid != mmap->pid || !is_of_file(mapping, mmap))
            continue;
        /* A change of protection tells of the same mapping again. */
        if (old.runtime_address - old.file_offset == mmap->runtime_address - mmap->file_offset)
            return;
        /* The library has been unloaded, and is back elsewhere. */
        if (old.file_offset == mmap->file_offset && old.size == mmap->size) {
            forget_mappings(armer, old.pid, &old, true);
            break;
        }
    }
    forget_mappings(armer, mmap->pid, mmap, true);
    if (armer->mappings.count < count)
        free_registers(armer, mmap->pid);
    arm(armer, *mmap, time);
}

static void follow_fork(struct armer *armer, const struct perf_task *task, uint64_t time)
{
    for (size_t i = 0, count = armer->mappings.count; i < count; i++) {
        struct armed_mapping inherited = armer->mappings.items[i];
        if (inherited.mmap.pid != task->parent_pid)
            continue;
        inherited.mmap.pid = task->pid;
        if (time < inherited.begin_time) {
            arm(armer, inherited.mmap, time);
            continue;
        }
        /* It may have some of the events, and nothing tells which. */
        armer->missed_processes += time < inherited.end_time;
        vec_push(&armer->mappings, inherited);
    }
}

static void follow_exec(struct armer *armer, int32_t pid, uint64_t time)
{
    bool was_armed_too_late = false;
    vec_foreach (mapping, &armer->mappings)
        was_armed_too_late |= mapping->mmap.pid == pid && mapping->end_time > time;
    forget_mappings(armer, pid, NULL, true);
    if (was_armed_too_late)
        free_registers(armer, pid);
}

static void close_unused(struct armer *armer)
{
    for (size_t i = armer->armings.count; i-- > 0;)
        if (!counter_set_has_tasks(&armer->armings.items[i]->counters))
            close_arming(armer, i);
}

/* True if a process has ended. */
static bool follow(struct armer *armer, const struct process_change *change)
{
    struct perf_mmap mmap;
    struct perf_comm comm;
    struct perf_task task;
    const uint32_t type = perf_record_header(change->record).type;
    if (type == PERF_RECORD_MMAP2 && perf_mmap_parse(change->record, &mmap))
        follow_mapping(armer, &mmap, change->time);
    else if (type == PERF_RECORD_COMM && perf_comm_parse(change->record, &comm) && comm.is_exec)
        follow_exec(armer, comm.pid, change->time);
    if ((type != PERF_RECORD_FORK && type != PERF_RECORD_EXIT) ||
        !perf_task_parse(change->record, &task) || task.pid != task.tid)
        return false;
    if (type == PERF_RECORD_FORK)
        follow_fork(armer, &task, change->time);
    else
        forget_mappings(armer, task.pid, NULL, false);
    return type == PERF_RECORD_EXIT;
}

static int compare_changes(const void *left, const void *right)
{
    const struct process_change *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->record.data, b->record.data);
}

void armer_observe(struct armer *armer, const struct perf_event_attr *attr, struct bytes records)
{
    VEC(struct process_change) changes = {0};
    struct cursor cursor = cursor_over(records);
    for (struct bytes record; (record = perf_record_next(&cursor)).size;) {
        struct perf_sample_id id;
        if (perf_record_header(record).type != PERF_RECORD_SAMPLE &&
            perf_sample_id_parse(attr, record, &id))
            vec_push(&changes, (struct process_change){id.time, record});
    }
    vec_sort(&changes, compare_changes);
    pthread_mutex_lock(&armer->lock);
    bool has_exits = false;
    for (size_t i = 0; i < changes.count && !armer->has_stopped; i++)
        has_exits |= follow(armer, &changes.items[i]);
    if (has_exits)
        close_unused(armer);
    pthread_mutex_unlock(&armer->lock);
    vec_free(&changes);
}

void armer_attach(struct armer *armer, int32_t pid)
{
    CLEANUP(process_maps_free) struct process_maps maps = {0};
    process_find_maps(armer->support->pmus->kernel, pid, &maps);
    pthread_mutex_lock(&armer->lock);
    vec_foreach (mmap, &maps.all)
        follow_mapping(armer, mmap, 0);
    pthread_mutex_unlock(&armer->lock);
}

void armed_index_free(struct armed_index *index)
{
    vec_free(&index->known);
    id_map_free(&index->by_id);
}

const struct armed_breakpoint *armer_find(struct armer *armer, struct armed_index *index,
                                          struct bytes record)
{
    if (perf_record_header(record).type != PERF_RECORD_SAMPLE)
        return NULL;
    const uint64_t id = bytes_u64_at(record, 1);
    if (id_map_get(&index->by_id, id) == NO_ID) {
        pthread_mutex_lock(&armer->lock);
        while (index->known.count < armer->armed.count) {
            const struct armed_breakpoint armed = armer->armed.items[index->known.count];
            id_map_put(&index->by_id, armed.id, (uint32_t)index->known.count);
            vec_push(&index->known, armed);
        }
        pthread_mutex_unlock(&armer->lock);
    }
    const uint32_t at = id_map_get(&index->by_id, id);
    return at < index->known.count ? &index->known.items[at] : NULL;
}
