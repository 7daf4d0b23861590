#include "symbolize/evidence/trace/recording.h"

#include "core/base/text.h"
#include "formats/perf/sideband.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
    RECORD_AUX_OUTPUT_HW_ID = 21,
    UNKNOWN_TID = -1,
};

void trace_recording_free(struct trace_recording *recording)
{
    vec_foreach (process, &recording->processes) {
        id_map_free(&process->code_by_address);
        vec_free(&process->changes);
    }
    vec_foreach (lives, &recording->lives)
        vec_free(lives);
    vec_foreach (cpu, &recording->cpus)
        vec_free(&cpu->stints);
    vec_foreach (versions, &recording->code)
        vec_free(versions);
    vec_free(&recording->etm.units);
    vec_free(&recording->filter);
    vec_free(&recording->chunks);
    vec_free(&recording->accounts);
    vec_free(&recording->processes);
    vec_free(&recording->lives);
    vec_free(&recording->cpus);
    vec_free(&recording->code);
    id_map_free(&recording->process_by_pid);
    id_map_free(&recording->lives_by_tid);
    id_map_free(&recording->cpu_by_number);
    id_map_free(&recording->patched_modules);
    arena_free(&recording->arena);
}

/* The item of `vec` that `map` gives for `key`; a new one is zero. */
#define find_or_add(vec, map, key)            \
    ({                                        \
        uint32_t id_ = id_map_get(map, key);  \
        if (id_ == NO_ID) {                   \
            id_ = (uint32_t)(vec)->count;     \
            id_map_put(map, key, id_);        \
            vec_resize(vec, (size_t)id_ + 1); \
        }                                     \
        &(vec)->items[id_];                   \
    })

static struct traced_process *process_of(struct trace_recording *recording, int32_t pid)
{
    struct traced_process *process =
        find_or_add(&recording->processes, &recording->process_by_pid, (uint32_t)pid);
    process->space = machine_space(recording->machine, pid);
    return process;
}

/* Notes the thread that the machine now has under this ID, if that is news. */
static void note_thread(struct trace_recording *recording, int32_t pid, int32_t tid,
                        struct thread_life life)
{
    life.thread = machine_thread(recording->machine, pid, tid);
    const struct traced_process *process = process_of(recording, pid);
    life.process = (uint32_t)(process - recording->processes.items);
    thread_lives *lives = find_or_add(&recording->lives, &recording->lives_by_tid, (uint32_t)tid);
    if (lives->count == 0 || vec_last(lives)->thread != life.thread)
        vec_push(lives, life);
}

static void note_fork(struct trace_recording *recording, const struct perf_task *task,
                      uint64_t time)
{
    struct thread_life life = {.time = time};
    if (!task->is_synthesized && task->pid == task->parent_pid) {
        life.birth = BIRTH_THREAD;
    } else if (!task->is_synthesized) {
        life.birth = BIRTH_FORK;
        life.parent = machine_thread(recording->machine, task->parent_pid, task->parent_tid);
    }
    note_thread(recording, task->pid, task->tid, life);
}

/*
 * The kernel writes these records somewhere within a switch, so a trace may start before its
 * thread's record. The thread is therefore taken to be there from when the last one left.
 */
static void note_switch(struct trace_recording *recording, const struct perf_timed_record *timed,
                        int32_t pid, int32_t tid)
{
    const struct perf_event_header header = perf_record_header(timed->record.bytes);
    struct traced_cpu *cpu =
        find_or_add(&recording->cpus, &recording->cpu_by_number, (uint32_t)timed->id.cpu);
    if (header.type != PERF_RECORD_ITRACE_START && (header.misc & PERF_RECORD_MISC_SWITCH_OUT)) {
        cpu->vacated_at = timed->id.time;
        return;
    }
    note_thread(recording, pid, tid, (struct thread_life){0});
    if (cpu->stints.count == 0 || vec_last(&cpu->stints)->tid != tid)
        vec_push(&cpu->stints, (struct cpu_stint){cpu->vacated_at ?: timed->id.time, tid});
    cpu->vacated_at = 0;
}

static bool note_code(struct trace_recording *recording, const struct perf_timed_record *timed)
{
    struct perf_code code;
    if (!perf_code_parse(timed->record.bytes, &code))
        return false;
    if (code.runtime_address >> 63)
        return true;
    /* tracer stores code as it is; from compressed records there could be no end of it. */
    if (timed->record.chunk)
        return code.bytes.size == 0;
    struct traced_process *process = process_of(recording, timed->id.pid);
    const struct mapping *mapping =
        address_space_find(process->space, code.runtime_address, timed->id.time);
    const bool patches_file = mapping && mapping->module->kind == MODULE_FILE;
    if (patches_file)
        id_map_put(&recording->patched_modules, mapping->module->id, 0);
    code_versions *versions =
        find_or_add(&recording->code, &process->code_by_address, code.runtime_address);
    if (versions->count || patches_file)
        vec_push(&process->changes, (struct code_change){timed->id.time});
    const struct generated_code version = {
        timed->id.time,
        {arena_copy(&recording->arena, code.bytes.data, code.bytes.size), code.bytes.size}};
    /* Most code has one version, and there may be millions. */
    if (versions->count == 0)
        *versions = (code_versions){xcopy(&version, sizeof version), 1, 1};
    else
        vec_push(versions, version);
    return true;
}

/* "filter OFFSET/SIZE@PATH", once or more. */
void trace_recording_set_filter(struct trace_recording *recording, const char *text)
{
    enum {
        MAX_RANGES = 64 /* CPUs have up to eight */
    };
    recording->filter.count = 0;
    size_t count = 0;
    for (const char *at = text; count++ < MAX_RANGES && (at = strstr(at, "filter ")); at++) {
        struct traced_range range;
        int path_at = 0;
        if (sscanf(at, "filter %" SCNx64 "/%" SCNx64 "@%n", &range.file_offset, &range.size,
                   &path_at) != 2 ||
            !path_at)
            continue;
        range.path = string_pool_intern_prefix(&recording->machine->strings, at + path_at,
                                               strcspn(at + path_at, " ,\n"));
        vec_push(&recording->filter, range);
    }
}

static bool note_trace_record(struct trace_recording *recording,
                              const struct perf_timed_record *timed)
{
    const struct bytes bytes = timed->record.bytes;
    struct trace_chunk chunk = {.bytes = timed->record.payload};
    struct trace_account account = {.id = timed->id};
    switch (timed->record.type) {
    case PERF_TOOL_AUXTRACE:
        if (!perf_auxtrace_parse(bytes, &chunk.head))
            return false;
        /* Bytes that came out of a compressed record would not outlive it. */
        if (!timed->record.chunk && chunk.bytes.size)
            vec_push(&recording->chunks, chunk);
        return !timed->record.chunk;
    case PERF_RECORD_AUX:
        if (!perf_aux_parse(bytes, &account.aux))
            return false;
        vec_push(&recording->accounts, account);
        if (timed->id.tid != UNKNOWN_TID)
            note_thread(recording, timed->id.pid, timed->id.tid, (struct thread_life){0});
        return true;
    case RECORD_AUX_OUTPUT_HW_ID: {
        struct traced_cpu *cpu =
            find_or_add(&recording->cpus, &recording->cpu_by_number, (uint32_t)timed->id.cpu);
        cpu->has_hardware_id = true;
        cpu->hardware_id = bytes_u64_at(bytes, 1);
        return true;
    }
    case PERF_RECORD_ITRACE_START:
        note_switch(recording, timed, (int32_t)bytes_u64_at(bytes, 1),
                    (int32_t)(bytes_u64_at(bytes, 1) >> 32));
        return true;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        if (recording->has_info)
            note_switch(recording, timed, timed->id.pid, timed->id.tid);
        return true;
    case PERF_RECORD_TEXT_POKE:
        return note_code(recording, timed);
    default:
        return true;
    }
}

bool trace_recording_apply(struct trace_recording *recording, const struct perf_timed_record *timed)
{
    const uint64_t time = timed->id.time == UINT64_MAX ? 0 : timed->id.time;
    struct perf_task task;
    struct perf_comm comm;
    if (timed->record.type == PERF_RECORD_FORK && perf_task_parse(timed->record.bytes, &task))
        note_fork(recording, &task, time);
    if (timed->record.type == PERF_RECORD_COMM && perf_comm_parse(timed->record.bytes, &comm))
        note_thread(
            recording, comm.pid, comm.tid,
            (struct thread_life){.time = time, .birth = comm.is_exec ? BIRTH_EXEC : BIRTH_UNSEEN});
    return note_trace_record(recording, timed);
}

void trace_recording_finish(struct trace_recording *recording)
{
    note_thread(recording, UNKNOWN_TID, UNKNOWN_TID, (struct thread_life){0});
    vec_foreach (chunk, &recording->chunks)
        if (id_map_get(&recording->lives_by_tid, (uint32_t)chunk->head.tid) == NO_ID)
            note_thread(recording, chunk->head.tid, chunk->head.tid, (struct thread_life){0});
}

bool trace_recording_is_snapshot(const struct trace_recording *recording)
{
    return recording->is_snapshot;
}

bool trace_filter_admits(const struct trace_recording *recording, const struct module *module,
                         uint64_t file_offset)
{
    bool has_range = false;
    vec_foreach (range, &recording->filter) {
        if (!text_equal(path_base_name(range->path), module->name))
            continue;
        if (file_offset - range->file_offset < range->size)
            return true;
        has_range = true;
    }
    return !has_range;
}

void trace_recording_release(const struct trace_recording *recording, struct bytes bytes)
{
    if (!recording->file->is_mapped || bytes.size == 0)
        return;
    /* The kernel maps a file in pieces of up to this size, which go only when wholly passed. */
    const size_t piece = 2 * MIB;
    const uint8_t *file = recording->file->contents.data;
    const size_t first = (size_t)(bytes.data - file) / piece;
    const size_t end = ((size_t)(bytes.data - file) + bytes.size + piece / 64) / piece;
    const size_t last = MIN_OF(end, recording->file->contents.size / piece);
    if (last > first)
        madvise((void *)(uintptr_t)(file + (first - (first > 0)) * piece),
                (last - first + (first > 0)) * piece, MADV_DONTNEED);
}

/* The last item of `vec` that is from no later than `when`, or else the first. */
#define item_in_force(vec, when, valid_until)                                  \
    ({                                                                         \
        const size_t begun_ = vec_count_at_most(vec, time, when);              \
        const size_t next_ = MAX_OF(begun_, 1);                                \
        if (next_ < (vec)->count)                                              \
            *(valid_until) = MIN_OF(*(valid_until), (vec)->items[next_].time); \
        &(vec)->items[next_ - 1];                                              \
    })

int32_t trace_tid_on_cpu(const struct trace_recording *recording, int32_t cpu, uint64_t time,
                         uint64_t *valid_until)
{
    const uint32_t id = id_map_get(&recording->cpu_by_number, (uint32_t)cpu);
    if (id == NO_ID || recording->cpus.items[id].stints.count == 0)
        return UNKNOWN_TID;
    return item_in_force(&recording->cpus.items[id].stints, time, valid_until)->tid;
}

const struct thread_life *trace_life_of(const struct trace_recording *recording, int32_t tid,
                                        uint64_t time, uint64_t *valid_until)
{
    uint32_t id = id_map_get(&recording->lives_by_tid, (uint32_t)tid);
    if (id == NO_ID)
        id = id_map_get(&recording->lives_by_tid, (uint32_t)UNKNOWN_TID);
    return item_in_force(&recording->lives.items[id], time, valid_until);
}

uint64_t traced_process_next_change(const struct traced_process *process, uint64_t time)
{
    const struct address_space *space = process->space;
    const size_t changed = vec_count_at_most(&process->changes, time, time);
    const uint64_t regenerated_at = jit_next_change(space, time);
    uint64_t unmapped_at = address_space_next_replacement(space, time);
    unmapped_at = MIN_OF(unmapped_at, regenerated_at);
    return changed < process->changes.count
               ? MIN_OF(unmapped_at, process->changes.items[changed].time)
               : unmapped_at;
}

const struct generated_code *trace_generated_code(const struct trace_recording *recording,
                                                  const struct traced_process *process,
                                                  uint64_t runtime_address, uint64_t time)
{
    const uint32_t id = id_map_get(&process->code_by_address, runtime_address);
    uint64_t ignored = 0;
    return id == NO_ID ? NULL : item_in_force(&recording->code.items[id], time, &ignored);
}

static const struct mapping *nearest_mapping(const struct address_space *space,
                                             uint64_t runtime_address, uint64_t time)
{
    return runtime_address >> 63 ? address_space_find(space, runtime_address, time)
                                 : address_space_find_nearest(space, runtime_address, time);
}

const struct mapping *traced_process_mapping(const struct traced_process *process,
                                             uint64_t runtime_address, uint64_t time)
{
    return jit_overlay(process->space, nearest_mapping(process->space, runtime_address, time),
                       runtime_address, time, TIME_MAY_BE_EARLY);
}
