#include "symbolize/machine/processes.h"

#include "core/base/text.h"
#include "formats/jit/jitdump.h"
#include "formats/jit/perf_map.h"

enum {
    MAX_GENERATIONS = 64 /* of forks through which code is inherited */
};

static int compare_files(const void *left, const void *right)
{
    const struct jit_file *a = *(struct jit_file *const *)left;
    const struct jit_file *b = *(struct jit_file *const *)right;
    if (a->pid != b->pid)
        return COMPARE(a->pid, b->pid);
    const uint64_t a_time = a->growth.count ? a->growth.items[0].time : 0;
    const uint64_t b_time = b->growth.count ? b->growth.items[0].time : 0;
    return a_time != b_time ? COMPARE(a_time, b_time) : strcmp(a->path, b->path);
}

void jit_table_init(struct jit_table *table, struct perf_file *recording, struct notices *notices)
{
    table->recording = recording;
    table->notices = notices;
    table->notes = note_table_create(recording, notices);
    table->clock = (struct jit_clock){.metadata = &recording->metadata};
}

/* Most recordings have no generated code, and are spared this pass. */
static void seek_stored(struct jit_table *table)
{
    if (table->stored_were_sought)
        return;
    table->stored_were_sought = true;
    jit_files_from_recording(table->recording, &table->files, table->notices);
    vec_sort(&table->files, compare_files);
    table->stored_count = table->files.count;
}

void jit_table_free(struct jit_table *table)
{
    vec_foreach (file, &table->files)
        jit_file_destroy(*file);
    vec_foreach (process, &table->processes) {
        vec_free(&(*process)->files);
        vec_free(&(*process)->runtimes);
        free((*process)->missing_dump);
        free(*process);
    }
    note_table_destroy(table->notes);
    vec_free(&table->files);
    vec_free(&table->processes);
    vec_free(&table->runtimes);
}

static struct jit_process *start_process(struct jit_table *table, struct address_space *space,
                                         int32_t pid, uint64_t time)
{
    struct jit_process *process = xmalloc(sizeof *process);
    *process = (struct jit_process){.pid = pid,
                                    .notes = table->notes,
                                    .start_time = time,
                                    .earlier = space->generated,
                                    .space = space};
    vec_push(&table->processes, process);
    return space->generated = process;
}

static void adopt(struct jit_table *table, struct jit_process *process, struct jit_file *file)
{
    const struct perf_metadata *metadata = table->sources->metadata;
    if (metadata->events.count)
        file->arch = recorded_arch(metadata, &metadata->events.items[0].attr);
    file->space = process->space;
    struct module *module = module_create((uint32_t)table->modules->count, MODULE_JIT,
                                          JIT_MODULE_NAME, &(struct build_id){0}, table->sources);
    module->jit = file;
    vec_push(table->modules, module);
    jit_file_parse(file, module, &table->clock, table->notices);
    vec_foreach (known, &process->files) {
        jit_file_complete(*known, file);
        jit_file_complete(file, *known);
    }
    vec_push(&process->files, file);
}

static bool complete_from_disk(const struct jit_table *table, struct jit_file *file)
{
    return jit_files_may_be_on_disk(table->recording) &&
           jit_file_complete_from_disk(file, table->recording, table->sources->symfs,
                                       table->notices);
}

static void adopt_stored(struct jit_table *table, struct jit_process *process, int32_t pid,
                         uint64_t time)
{
    size_t first = 0;
    for (size_t end = table->stored_count; first < end;) {
        const size_t middle = (first + end) / 2;
        if (table->files.items[middle]->pid < pid)
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = first; i < table->stored_count && table->files.items[i]->pid == pid; i++) {
        struct jit_file *file = table->files.items[i];
        if (file->module || file->process_time > time)
            continue;
        complete_from_disk(table, file);
        adopt(table, process, file);
    }
}

static void adopt_from_disk(struct jit_table *table, struct jit_process *process, int32_t pid,
                            enum jit_format format, const char *path, uint64_t time)
{
    vec_foreach (known, &process->files)
        if ((*known)->format == format && (format == JIT_MAP || text_equal((*known)->path, path)))
            return;
    struct jit_file *file = jit_file_create(format, pid, path);
    file->process_time = time;
    if (complete_from_disk(table, file)) {
        vec_push(&table->files, file);
        adopt(table, process, file);
        return;
    }
    jit_file_destroy(file);
    if (format == JIT_DUMP && !process->missing_dump && jit_files_may_be_on_disk(table->recording))
        process->missing_dump = xstrdup(path);
}

static void seek_map(struct jit_table *table, struct jit_process *process, int32_t pid,
                     uint64_t time)
{
    if (process->map_was_sought)
        return;
    process->map_was_sought = true;
    AUTO_FREE char *path = xasprintf(PERF_MAP_PATH_FORMAT, (unsigned)pid);
    adopt_from_disk(table, process, pid, JIT_MAP, path, time);
}

void jit_note_start(struct jit_table *table, struct address_space *space, int32_t pid,
                    const struct jit_process *parent, uint64_t time)
{
    if (!table->recording)
        return;
    struct jit_process *process = start_process(table, space, pid, time);
    if (!parent)
        return;
    process->parent = parent;
    vec_foreach (runtime, &parent->runtimes)
        vec_push(&process->runtimes, *runtime);
    adopt_stored(table, process, pid, time);
    if (parent->map_was_sought)
        seek_map(table, process, pid, time);
}

static void note_runtime(struct jit_table *table, struct jit_process *process, const char *path)
{
    for (const struct runtime *const *runtime = table->known_runtimes; *runtime; runtime++) {
        if (runtime_has_binary(*runtime, path)) {
            runtime_set_add(&process->runtimes, *runtime);
            runtime_set_add(&table->runtimes, *runtime);
        }
    }
}

void jit_note_mapping(struct jit_table *table, struct address_space *space,
                      const struct perf_mmap *mmap, bool may_be_generated, uint64_t time)
{
    if (!table->recording)
        return;
    struct jit_process *process = space->generated ?: start_process(table, space, mmap->pid, 0);
    note_runtime(table, process, mmap->path);
    const bool is_dump = is_jitdump_path(mmap->path);
    if (is_dump || may_be_generated)
        seek_stored(table);
    adopt_stored(table, process, mmap->pid, time);
    if (is_dump)
        adopt_from_disk(table, process, mmap->pid, JIT_DUMP, mmap->path, time);
    else if (may_be_generated)
        seek_map(table, process, mmap->pid, time);
}

struct jit_process *jit_process_at(const struct address_space *space, uint64_t time)
{
    struct jit_process *process = space->generated;
    while (process && process->start_time > time && process->earlier)
        process = process->earlier;
    return process;
}

const struct live_note *jit_process_note(const struct jit_process *process, const char *topic,
                                         uint64_t key, uint64_t time)
{
    for (size_t generation = 0; process && generation < MAX_GENERATIONS; generation++) {
        const struct live_note *note =
            note_table_find(process->notes, process->pid, topic, key, process->start_time, time);
        if (note)
            return note;
        time = process->start_time;
        process = process->parent;
    }
    return NULL;
}

const char *jit_process_text(const struct jit_process *process, const char *topic, uint64_t key,
                             uint64_t time)
{
    const struct live_note *note = jit_process_note(process, topic, key, time);
    return note ? (const char *)note->value.data : NULL;
}

/* The newest file comes first, since a map that is written again replaces the old one. */
static const struct mapping *find_in_files(const struct jit_process *process,
                                           enum jit_format format, uint64_t runtime_address,
                                           uint64_t time, enum time_precision precision)
{
    const struct mapping *later = NULL;
    for (size_t i = process->files.count; i-- > 0;) {
        const struct jit_file *file = process->files.items[i];
        if (file->format != format)
            continue;
        const struct mapping *found = code_history_at(&file->history, runtime_address, time);
        if (found)
            return found->module ? found : NULL;
        if (!file->has_exact_times || precision == TIME_MAY_BE_EARLY)
            later = code_history_first(&file->history, runtime_address) ?: later;
    }
    return later && later->module ? later : NULL;
}

const struct mapping *jit_overlay(const struct address_space *space, const struct mapping *mapping,
                                  uint64_t runtime_address, uint64_t time,
                                  enum time_precision precision)
{
    if (mapping && !mapping->may_be_generated)
        return mapping;
    struct jit_process *asking = jit_process_at(space, time);
    const struct jit_process *process = asking;
    for (size_t generation = 0; process && generation < MAX_GENERATIONS; generation++) {
        const struct mapping *found =
            find_in_files(process, JIT_DUMP, runtime_address, time, precision)
                ?: find_in_files(process, JIT_READ, runtime_address, time, precision)
                ?: find_in_files(process, JIT_MAP, runtime_address, time, precision);
        if (found)
            return found;
        time = process->start_time;
        precision = TIME_IS_EXACT;
        process = process->parent;
    }
    if (asking && mapping)
        __atomic_store_n(&asking->has_unnamed_code, true, __ATOMIC_RELAXED);
    return mapping;
}

uint64_t jit_next_change(const struct address_space *space, uint64_t time)
{
    const struct jit_process *process = jit_process_at(space, time);
    uint64_t next = UINT64_MAX;
    for (size_t i = 0; process && i < process->files.count; i++) {
        const uint64_t change = code_history_next_change(&process->files.items[i]->history, time);
        next = MIN_OF(next, change);
    }
    return next;
}

static bool has_names(const struct jit_process *process)
{
    for (size_t generation = 0; process && generation < MAX_GENERATIONS; generation++) {
        vec_foreach (file, &process->files)
            if ((*file)->codes.count)
                return true;
        process = process->parent;
    }
    return false;
}

const struct runtime *jit_process_generator(const struct jit_process *process)
{
    vec_foreach (runtime, &process->runtimes)
        if ((*runtime)->advice)
            return *runtime;
    return NULL;
}

void jit_advise(const struct jit_table *table, struct notices *notices)
{
    vec_foreach (item, &table->processes) {
        const struct jit_process *process = *item;
        const struct runtime *runtime = jit_process_generator(process);
        if (!process->has_unnamed_code || has_names(process))
            continue;
        if (process->missing_dump)
            notices_add(notices,
                        "no names for generated code without %s; --symfs DIR says where to look",
                        process->missing_dump);
        else if (!runtime && process->covered_library)
            notices_add(notices,
                        "anonymous code lies where %s was mapped, and has no names: only 'tracer "
                        "record' can see whether it is a copy, if the process lives for a tenth of "
                        "a second",
                        process->covered_library->name);
        else if (!runtime)
            notices_add(notices, "generated code has no names, as its program left no perf map or "
                                 "jitdump; see tracer-runtimes(7)");
        else
            notices_add(notices,
                        "the code that %s generated has no names; record it with 'tracer record "
                        "--runtime=%s', or start it with %s",
                        runtime->title, runtime->name, runtime->advice);
    }
}
