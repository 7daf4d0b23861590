#include "sampler/jit/watch.h"

#include "core/base/file.h"
#include "core/base/text.h"
#include "formats/jit/jitdump.h"
#include "formats/jit/perf_map.h"
#include "sampler/jit/covering_code.h"
#include "sampler/jit/held_back.h"
#include "sampler/jit/identity.h"
#include "sampler/jit/mapped_code.h"
#include "sampler/kernel.h"
#include "symbolize/machine/address_space.h"

#include <sys/mman.h>
#include <time.h>

enum {
    READ_SIZE = 256 * 1024,
    READS_PER_VISIT = 64, /* so that a huge file does not hold up the samples */
    MAX_FILES_OF_PROCESS = 16,
    MAX_BINARY_RANGES = 1 << 18,
};

static const uint64_t VISIT_INTERVAL_NS = NS_PER_SECOND / 25;
static const uint64_t HASTE_NS = NS_PER_SECOND; /* after the last sign of new code */

enum sighting_kind {
    SAW_EXEC,
    SAW_FORK,
    SAW_RUNTIME,
    SAW_GENERATED_MEMORY,
    SAW_JITDUMP,
    SAW_BINARY, /* which may be a runtime's image */
};

struct sighting {
    enum sighting_kind kind;
    int32_t pid;
    int32_t parent_pid;
    const struct runtime_recorder *recorder;
    uint64_t time;
    size_t sequence;
    char *path; /* of a jitdump; owned */
    struct generated_range range;
};

struct process_reader {
    const struct runtime_recorder *recorder;
    struct live_process process;
};

struct watched_process {
    int32_t pid;
    uint64_t sighting_time;
    VEC(struct process_reader)
    readers; /* for each of its runtimes; the files are the first one's */
    bool seeks_map;
    bool is_replaced; /* by an exec; its files stay until the end, as the next program may use them
                       */
    struct process_identity identity;
    VEC(struct growing_file) files;
    struct sampled_code sampled;
    covering_pages covering;
    struct map_index map_index;
    struct held_back held_back;
    uint64_t stored_code_size; /* of the jitdump that holds what was read from its memory */
    uint32_t code_file_number;
};

struct jit_watch {
    const struct runtime_recorder *const *recorders;
    const struct runtime_switches *switches;
    const struct perf_metadata *metadata;
    struct notices *notices;
    time_t start;
    bool is_trace;
    VEC(struct sighting) sightings;
    VEC(struct perf_sample) samples; /* since the last visit */
    VEC(struct watched_process) processes;
    struct range_pool range_pool; /* of their generated code */
    /* Where any process has had a binary's code. As addresses are random, that is a good sieve. */
    struct range_pool binary_pool;
    struct range_map binary_ranges;
    uint32_t file_count;
    uint64_t latest_time; /* of any record */
    uint64_t last_visit_ns;
    uint64_t haste_end_ns; /* atomic */
    byte_buffer contents;
    byte_buffer records;
};

static void hasten(struct jit_watch *watch)
{
    __atomic_store_n(&watch->haste_end_ns, monotonic_ns() + HASTE_NS, __ATOMIC_RELAXED);
}

bool jit_watch_is_in_haste(const struct jit_watch *watch)
{
    return monotonic_ns() < __atomic_load_n(&watch->haste_end_ns, __ATOMIC_RELAXED);
}

struct jit_watch *jit_watch_create(const struct runtime_recorder *const *recorders,
                                   const struct runtime_switches *switches,
                                   const struct perf_metadata *metadata, struct notices *notices)
{
    struct jit_watch *watch = xmalloc(sizeof *watch);
    *watch = (struct jit_watch){.recorders = recorders,
                                .switches = switches,
                                .metadata = metadata,
                                .notices = notices,
                                .start = time(NULL)};
    if (switches->ours.count)
        hasten(watch);
    return watch;
}

void jit_watch_expect_trace(struct jit_watch *watch)
{
    watch->is_trace = true;
}

static bool may_be_image(const char *path)
{
    return text_ends_with(path, ".so") && !text_starts_with(path_base_name(path), "libLLVM");
}

static void note_binary(struct jit_watch *watch, const struct perf_mmap *mmap)
{
    if (watch->binary_pool.nodes.count >= MAX_BINARY_RANGES) {
        range_pool_free(&watch->binary_pool);
        watch->binary_ranges = (struct range_map){0};
    }
    range_map_unite(&watch->binary_pool, &watch->binary_ranges, mmap->runtime_address,
                    mmap->runtime_address + mmap->size);
}

static bool describe_mapping(struct jit_watch *watch, const struct perf_mmap *mmap,
                             struct sighting *sighting)
{
    if (mmap->is_kernel)
        return false;
    sighting->pid = mmap->pid;
    sighting->recorder = recorder_of_binary(watch->recorders, mmap->path);
    if (is_jitdump_path(mmap->path)) {
        sighting->kind = SAW_JITDUMP;
        sighting->path = xstrdup(mmap->path);
        return true;
    }
    const bool is_generated = mmap_may_be_generated(mmap);
    if (!is_generated && (mmap->protection & PROT_EXEC))
        note_binary(watch, mmap);
    if (is_generated || !sighting->recorder)
        sighting->range =
            (struct generated_range){mmap->runtime_address, mmap->runtime_address + mmap->size};
    sighting->kind = sighting->recorder ? SAW_RUNTIME
                     : is_generated     ? SAW_GENERATED_MEMORY
                                        : SAW_BINARY;
    return (mmap->protection & PROT_EXEC) &&
           (sighting->kind != SAW_BINARY || may_be_image(mmap->path));
}

static bool describe(struct jit_watch *watch, struct bytes record, struct sighting *sighting)
{
    struct perf_mmap mmap;
    struct perf_comm comm;
    struct perf_task task;
    const uint32_t type = perf_record_header(record).type;
    if ((type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) && perf_mmap_parse(record, &mmap))
        return describe_mapping(watch, &mmap, sighting);
    if (type == PERF_RECORD_COMM && perf_comm_parse(record, &comm)) {
        *sighting = (struct sighting){.kind = SAW_EXEC, .pid = comm.pid};
        return comm.is_exec;
    }
    if (type == PERF_RECORD_FORK && perf_task_parse(record, &task)) {
        *sighting = (struct sighting){SAW_FORK, task.pid, task.parent_pid, .path = NULL};
        return task.pid != task.parent_pid && !task.is_synthesized;
    }
    return false;
}

void jit_watch_observe(struct jit_watch *watch, struct bytes record)
{
    struct perf_sample_id id;
    if (!perf_sample_id_parse(&watch->metadata->events.items[0].attr, record, &id))
        return;
    watch->latest_time = MAX_OF(watch->latest_time, id.time);
    struct sighting sighting = {0};
    if (!describe(watch, record, &sighting))
        return;
    sighting.time = id.time;
    sighting.sequence = watch->sightings.count;
    vec_push(&watch->sightings, sighting);
}

void jit_watch_observe_sample(struct jit_watch *watch, const struct perf_sample *sample)
{
    if (watch->processes.count || watch->sightings.count)
        vec_push(&watch->samples, *sample);
}

static void append_piece(struct jit_watch *watch, const struct watched_process *process,
                         struct jit_piece piece)
{
    const struct perf_event_info *event = watch->metadata->events.items;
    piece.pid = process->pid;
    piece.process_time = process->sighting_time;
    jit_piece_append(&event->attr, event->ids.count ? event->ids.items[0] : 0, &piece,
                     &watch->records);
}

static void store_piece(struct jit_watch *watch, struct watched_process *process,
                        struct growing_file *file)
{
    const uint64_t file_offset = growing_file_size(file) - watch->contents.count;
    if (file_offset == 0)
        file->number = watch->file_count++;
    if (file->format == JIT_MAP && file_offset == 0)
        map_index_free(&process->map_index);
    if (file->format == JIT_MAP)
        map_index_add(&process->map_index, buffer_bytes(&watch->contents));
    append_piece(watch, process,
                 (struct jit_piece){.file_number = file->number,
                                    .format = file->format,
                                    .written_after = file->last_look_time,
                                    .file_offset = file_offset,
                                    .path = file->path,
                                    .bytes = buffer_bytes(&watch->contents)});
}

/* Frees `code`. */
static void store_code(struct jit_watch *watch, struct watched_process *process, byte_buffer *code)
{
    if (code->count == 0)
        return;
    hasten(watch);
    watch->contents.count = 0;
    if (process->stored_code_size == 0) {
        process->code_file_number = watch->file_count++;
        read_code_append_file_header(process->pid, &watch->contents);
    }
    if (process->stored_code_size + code->count < JIT_MAX_FILE_SIZE)
        buffer_append(&watch->contents, code->items, code->count);
    append_piece(watch, process,
                 (struct jit_piece){.file_number = process->code_file_number,
                                    .format = JIT_READ,
                                    .file_offset = process->stored_code_size,
                                    .path = "the code read from memory",
                                    .bytes = buffer_bytes(&watch->contents)});
    process->stored_code_size += watch->contents.count;
    buffer_free(code);
}

/* Frees `notes`. */
static void store_notes(struct jit_watch *watch, const struct watched_process *process,
                        byte_buffer *notes)
{
    const struct perf_event_info *event = watch->metadata->events.items;
    live_notes_append(&event->attr, event->ids.count ? event->ids.items[0] : 0, process->pid,
                      buffer_bytes(notes), &watch->records);
    buffer_free(notes);
}

static void read_files(struct jit_watch *watch, struct watched_process *process, size_t max_reads)
{
    vec_foreach (file, &process->files) {
        for (size_t reads = 0; reads < max_reads && !process->is_replaced; reads++) {
            watch->contents.count = 0;
            growing_file_read(file, &process->identity.trust, READ_SIZE, &watch->contents,
                              watch->notices);
            if (watch->contents.count)
                store_piece(watch, process, file);
            if (watch->contents.count < READ_SIZE) {
                file->last_look_time = watch->latest_time;
                break;
            }
        }
    }
}

static struct growing_file *open_file_of(const struct watched_process *process,
                                         enum jit_format format)
{
    vec_foreach (file, &process->files)
        if (file->format == format && file->fd >= 0)
            return file;
    return NULL;
}

/* Only a map that lacks some sampled code is worth a search for its buffer. */
static void read_held_back(struct jit_watch *watch, struct watched_process *process,
                           struct growing_file *map)
{
    bool is_wanted = process->held_back.stream;
    vec_foreach (runtime_address, &process->sampled.runtime_addresses)
        is_wanted = is_wanted || !map_index_find(&process->map_index, *runtime_address);
    AUTO_BUFFER byte_buffer coming = {0};
    if (is_wanted)
        held_back_read(&process->held_back, map, &coming);
    watch->contents.count = 0;
    growing_file_foresee(map, buffer_bytes(&coming), &watch->contents);
    if (watch->contents.count)
        store_piece(watch, process, map);
}

static void complete_map(struct jit_watch *watch, struct watched_process *process)
{
    struct growing_file *map = open_file_of(process, JIT_MAP);
    if (!map)
        return;
    read_held_back(watch, process, map);
    vec_foreach (reader, &process->readers) {
        if (reader->recorder->read_source) {
            read_mapped_code(&process->sampled, &process->map_index, map, reader->recorder,
                             &reader->process);
            return;
        }
    }
    if (open_file_of(process, JIT_DUMP))
        return;
    struct live_process any = {.pid = process->pid, .notices = watch->notices};
    read_mapped_code(&process->sampled, &process->map_index, map, NULL, &any);
    store_code(watch, process, &any.code);
}

static void read_memory(struct jit_watch *watch, struct watched_process *process)
{
    if (process->is_replaced || process->identity.has_ended)
        return;
    complete_map(watch, process);
    byte_buffer page_notes = {0};
    covering_pages_note(&process->covering, process->pid, &page_notes);
    store_notes(watch, process, &page_notes);
    vec_foreach (reader, &process->readers) {
        reader->process.time = watch->latest_time;
        if (reader->recorder->read_process)
            reader->recorder->read_process(&reader->process, &watch->records);
        if (reader->recorder->read_code && process->sampled.runtime_addresses.count)
            reader->recorder->read_code(&reader->process, &process->sampled);
        store_code(watch, process, &reader->process.code);
        store_notes(watch, process, &reader->process.notes);
    }
    sampled_code_forget_addresses(&process->sampled);
}

static void remove_files(const struct watched_process *process,
                         const struct runtime_recorder *recorder)
{
    AUTO_FREE char *litter = recorder->litter ? recorder->litter(process->identity.own_pid) : NULL;
    vec_foreach (file, &process->files) {
        growing_file_remove(file);
        if (litter && file->format == JIT_DUMP)
            growing_file_remove_beside(file, &process->identity.trust, litter);
    }
}

/* This moves another process to its place. */
static void retire(struct jit_watch *watch, struct watched_process *process)
{
    read_files(watch, process, SIZE_MAX);
    const struct runtime_recorder *first =
        process->readers.count ? process->readers.items[0].recorder : NULL;
    if (process->readers.count && runtime_switches_own_files(watch->switches, first->runtime))
        remove_files(process, first);
    vec_foreach (reader, &process->readers)
        if (reader->recorder->forget_process)
            reader->recorder->forget_process(&reader->process);
    vec_free(&process->readers);
    vec_foreach (file, &process->files)
        growing_file_close(file);
    vec_free(&process->files);
    sampled_code_free(&process->sampled);
    vec_free(&process->covering);
    map_index_free(&process->map_index);
    held_back_free(&process->held_back);
    process_identity_free(&process->identity);
    *process = watch->processes.items[--watch->processes.count];
}

static struct watched_process *find_process(const struct jit_watch *watch, int32_t pid)
{
    vec_foreach (process, &watch->processes)
        if (process->pid == pid && !process->is_replaced)
            return process;
    return NULL;
}

static struct watched_process *add_process(struct jit_watch *watch, const struct sighting *sighting)
{
    struct watched_process process = {.pid = sighting->pid,
                                      .sighting_time = sighting->time,
                                      .sampled.pool = &watch->range_pool,
                                      .held_back.memory.pid = sighting->pid};
    process_identity_init(&process.identity, sighting->pid, watch->start);
    vec_push(&watch->processes, process);
    return vec_last(&watch->processes);
}

static void add_reader(const struct jit_watch *watch, struct watched_process *process,
                       const struct runtime_recorder *recorder)
{
    vec_foreach (reader, &process->readers)
        if (reader->recorder == recorder)
            return;
    const struct live_process live = {.pid = process->pid,
                                      .start_time = process->sighting_time,
                                      .event = watch->metadata->events.items,
                                      .is_traced = watch->is_trace,
                                      .notices = watch->notices};
    vec_push(&process->readers, (struct process_reader){recorder, live});
}

static void add_file(struct watched_process *process, enum jit_format format, const char *path)
{
    vec_foreach (file, &process->files)
        if (strcmp(file->path, path) == 0)
            return;
    if (process->files.count < MAX_FILES_OF_PROCESS)
        vec_push(&process->files, growing_file_create(format, process->identity.root_fd, path));
}

static void seek_map(struct watched_process *process)
{
    if (process->seeks_map)
        return;
    process->seeks_map = true;
    AUTO_FREE char *path = xasprintf(PERF_MAP_PATH_FORMAT, process->identity.own_pid);
    add_file(process, JIT_MAP, path);
}

static void follow_fork(struct jit_watch *watch, const struct sighting *sighting)
{
    const struct watched_process *parent = find_process(watch, sighting->parent_pid);
    if (!parent || !parent->seeks_map)
        return;
    /* Adding the child may move the parent. */
    const typeof(parent->readers) inherited = parent->readers;
    const struct sampled_code sampled = parent->sampled;
    struct watched_process *child = add_process(watch, sighting);
    sampled_code_inherit_ranges(&child->sampled, &sampled);
    vec_foreach (reader, &inherited)
        add_reader(watch, child, reader->recorder);
    seek_map(child);
}

static void follow(struct jit_watch *watch, const struct sighting *sighting)
{
    struct watched_process *process = find_process(watch, sighting->pid);
    if (sighting->kind == SAW_EXEC || sighting->kind == SAW_FORK) {
        if (process && process->sighting_time > sighting->time)
            return;
        if (process) {
            read_files(watch, process, SIZE_MAX);
            process->is_replaced = true;
        }
        if (sighting->kind == SAW_FORK)
            follow_fork(watch, sighting);
        return;
    }
    if (sighting->kind == SAW_BINARY) {
        if (process && process->readers.count && process->readers.items[0].recorder->has_images)
            sampled_code_add_range(&process->sampled, sighting->range);
        return;
    }
    process = process ?: add_process(watch, sighting);
    sampled_code_add_range(&process->sampled, sighting->range);
    if (sighting->range.runtime_end)
        hasten(watch);
    if (sighting->kind == SAW_GENERATED_MEMORY &&
        range_map_at(&watch->binary_pool, watch->binary_ranges, sighting->range.runtime_address)
                .end >= sighting->range.runtime_end)
        covering_pages_add(&process->covering, sighting->range, sighting->time);
    if (sighting->recorder)
        add_reader(watch, process, sighting->recorder);
    if (sighting->kind == SAW_JITDUMP)
        add_file(process, JIT_DUMP, sighting->path);
    else
        seek_map(process);
}

static int compare_sightings(const void *left, const void *right)
{
    const struct sighting *a = left;
    const struct sighting *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->sequence, b->sequence);
}

static void take_samples(struct jit_watch *watch)
{
    struct watched_process *process = NULL;
    vec_foreach (sample, &watch->samples) {
        if (!process || process->pid != sample->id.pid)
            process = find_process(watch, sample->id.pid);
        if (process)
            sampled_code_add_sample(&process->sampled, sample);
    }
    watch->samples.count = 0;
}

static void visit(struct jit_watch *watch, size_t max_reads)
{
    vec_sort(&watch->sightings, compare_sightings);
    vec_foreach (sighting, &watch->sightings) {
        follow(watch, sighting);
        free(sighting->path);
    }
    watch->sightings.count = 0;
    take_samples(watch);
    for (size_t i = watch->processes.count; i-- > 0;) {
        struct watched_process *process = &watch->processes.items[i];
        /* The last records of a process may come after its end, so it gets one more visit. */
        const bool had_ended = process->identity.has_ended;
        process_identity_refresh(&process->identity, process->pid);
        if (had_ended) {
            retire(watch, process);
            continue;
        }
        read_files(watch, process, max_reads);
        if (max_reads)
            read_memory(watch, process);
    }
}

bool jit_watch_is_busy(const struct jit_watch *watch)
{
    return watch->processes.count > 0;
}

static bool write_pieces(struct jit_watch *watch, struct perf_writer *writer, struct error *error)
{
    const struct bytes records = buffer_bytes(&watch->records);
    watch->records.count = 0;
    return records.size == 0 || perf_writer_add_plain(writer, records, error);
}

bool jit_watch_visit(struct jit_watch *watch, struct perf_writer *writer, struct error *error)
{
    const uint64_t now_ns = monotonic_ns();
    if (watch->sightings.count == 0 && now_ns - watch->last_visit_ns < VISIT_INTERVAL_NS &&
        !jit_watch_is_in_haste(watch)) {
        take_samples(watch);
        return true;
    }
    watch->last_visit_ns = now_ns;
    visit(watch, READS_PER_VISIT);
    return write_pieces(watch, writer, error);
}

bool jit_watch_finish(struct jit_watch *watch, struct perf_writer *writer, struct error *error)
{
    visit(watch, SIZE_MAX);
    return write_pieces(watch, writer, error);
}

void jit_watch_destroy(struct jit_watch *watch)
{
    if (!watch)
        return;
    vec_free(&watch->samples);
    visit(watch, 0);
    while (watch->processes.count)
        retire(watch, vec_last(&watch->processes));
    vec_free(&watch->processes);
    range_pool_free(&watch->range_pool);
    range_pool_free(&watch->binary_pool);
    vec_free(&watch->sightings);
    buffer_free(&watch->contents);
    buffer_free(&watch->records);
    free(watch);
}
