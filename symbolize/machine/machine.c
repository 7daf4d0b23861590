#include "symbolize/machine/machine.h"

#include "core/base/text.h"
#include "formats/perf/sideband.h"
#include "symbolize/machine/text_copies.h"

#include <sys/mman.h>

static struct module *intern_file(struct machine *machine, enum module_kind kind, const char *path,
                                  const struct build_id *build_id, const struct file_origin *origin)
{
    struct hash_probe probe = {hash_combine(hash_bytes(path, strlen(path)),
                                            hash_bytes(build_id->bytes, sizeof build_id->bytes))};
    for (uint32_t id; (id = hash_index_next(&machine->module_index, &probe)) != NO_ID;) {
        struct module *known = machine->modules.items[id];
        if (known->kind == kind && text_equal(known->path, path) &&
            file_origin_equal(&known->origin, origin) &&
            (!build_id->size || build_id_equal(&known->build_id, build_id)))
            return known;
    }
    const uint32_t id = (uint32_t)machine->modules.count;
    hash_index_add(&machine->module_index, &probe, id);
    vec_push(&machine->modules, module_create(id, kind, path, build_id, &machine->sources));
    machine->modules.items[id]->origin = *origin;
    return machine->modules.items[id];
}

static struct module *intern_module(struct machine *machine, enum module_kind kind,
                                    const char *path)
{
    return intern_file(machine, kind, path, &(struct build_id){0}, &(struct file_origin){0});
}

void machine_init(struct machine *machine, struct module_sources sources)
{
    *machine = (struct machine){.sources = sources};
    machine->sources.symfs_index = symfs_index_create(sources.symfs);
    machine->jit = (struct jit_table){.modules = &machine->modules,
                                      .sources = &machine->sources,
                                      .known_runtimes = known_runtimes};
    machine->kernel = intern_module(machine, MODULE_KERNEL, "[kernel]");
    machine->unmapped = intern_module(machine, MODULE_UNMAPPED, UNKNOWN_NAME);
}

void machine_free(struct machine *machine)
{
    vec_foreach (module, &machine->modules)
        module_destroy(*module);
    vec_foreach (space, &machine->spaces) {
        address_space_free(*space);
        free(*space);
    }
    mapping_store_free(&machine->mappings);
    symfs_index_destroy(machine->sources.symfs_index);
    script_table_free(&machine->scripts);
    jit_table_free(&machine->jit);
    vec_free(&machine->modules);
    vec_free(&machine->spaces);
    vec_free(&machine->threads);
    string_pool_free(&machine->strings);
    hash_index_free(&machine->module_index);
    id_map_free(&machine->space_by_pid);
    id_map_free(&machine->thread_by_tid);
}

struct address_space *machine_space(struct machine *machine, int32_t pid)
{
    uint32_t id = id_map_get(&machine->space_by_pid, (uint32_t)pid);
    if (id == NO_ID) {
        id = (uint32_t)machine->spaces.count;
        vec_push(&machine->spaces, xcalloc(1, sizeof(struct address_space)));
        machine->spaces.items[id]->store = &machine->mappings;
        id_map_put(&machine->space_by_pid, (uint32_t)pid, id);
    }
    return machine->spaces.items[id];
}

struct module *machine_script_module(struct machine *machine, enum script_language language)
{
    struct module **module = &machine->scripts.modules[language];
    if (!*module)
        *module = intern_module(
            machine, MODULE_SCRIPT,
            string_pool_printf(&machine->strings, "[%s]", script_runtime(language)->language));
    return *module;
}

static uint32_t start_thread(struct machine *machine, int32_t pid, int32_t tid, const char *name)
{
    const uint32_t id = (uint32_t)machine->threads.count;
    vec_push(&machine->threads,
             (struct profile_thread){pid, tid, string_pool_intern(&machine->strings, name)});
    id_map_put(&machine->thread_by_tid, (uint32_t)tid, id);
    return id;
}

static const char *name_of(const struct machine *machine, int32_t tid)
{
    const uint32_t id = id_map_get(&machine->thread_by_tid, (uint32_t)tid);
    if (id != NO_ID)
        return machine->threads.items[id].name;
    return tid == 0 ? "swapper" : UNKNOWN_NAME;
}

uint32_t machine_thread(struct machine *machine, int32_t pid, int32_t tid)
{
    const uint32_t id = id_map_get(&machine->thread_by_tid, (uint32_t)tid);
    return id != NO_ID ? id : start_thread(machine, pid, tid, name_of(machine, pid));
}

static struct module *module_of(struct machine *machine, const struct perf_mmap *mmap,
                                uint64_t time)
{
    if (mmap_is_anonymous(mmap))
        return intern_module(machine, MODULE_ANONYMOUS, "[anonymous]");
    /* A 32-bit process has a vdso of its own, which no recording holds. */
    if (text_equal(mmap->path, PERF_VDSO_NAME) && mmap->runtime_address > UINT32_MAX)
        return intern_module(machine, MODULE_VDSO, mmap->path);
    if (mmap->path[0] == '[')
        return intern_module(machine, MODULE_ANONYMOUS, mmap->path);
    const struct mapped_file file = mapped_file_of(machine->sources.metadata, mmap, time);
    AUTO_FREE char *path = file.path;
    return intern_file(machine, MODULE_FILE, path, &file.build_id, &file.origin);
}

/* What was mapped before the recording is listed without a time, by address. */
static void recognize_copy(struct machine *machine, int32_t pid, struct mapping *mapping)
{
    const struct perf_mmap *last = &machine->last_listed;
    if (mapping->mapped_at == 0 && last->path && last->pid == pid &&
        last->runtime_address + last->size == mapping->runtime_address)
        recognize_earlier_copy(&(struct neighbour){module_of(machine, last, 0), last->file_offset,
                                                   last->size, last->protection & PROT_EXEC},
                               mapping);
    else
        recognize_covering_copy(machine_space(machine, pid), mapping);
}

static void map_code(struct machine *machine, const struct perf_mmap *mmap, uint64_t time)
{
    struct address_space *space = machine_space(machine, mmap->pid);
    struct module *module = module_of(machine, mmap, time);
    struct mapping mapping = {
        .runtime_address = mmap->runtime_address,
        .runtime_end = mmap->runtime_address + mmap->size,
        .file_offset = module->kind == MODULE_FILE   ? mmap->file_offset
                       : module->kind == MODULE_VDSO ? 0
                                                     : mmap->runtime_address,
        .module = module,
        .mapped_at = time,
        .may_be_generated = mmap_may_be_generated(mmap),
    };
    /* Another deleted binary is no copy. Huge pages may come as a deleted file that is none. */
    if (mapping.may_be_generated && !module->build_id.size && !module->origin.checksum.size)
        recognize_copy(machine, mmap->pid, &mapping);
    if (!space->program && mapping.module->kind == MODULE_FILE)
        space->program = mapping.module;
    address_space_map(space, mapping);
    machine->mapping_count =
        machine->mappings.mappings.count + machine->mappings.ranges.nodes.count / 2;
}

static void apply_mmap(struct machine *machine, const struct perf_mmap *mmap, uint64_t time)
{
    if (mmap->is_kernel && text_starts_with(mmap->path, PERF_KERNEL_NAME)) {
        machine->kernel_anchor =
            string_pool_intern(&machine->strings, mmap->path + strlen(PERF_KERNEL_NAME));
        machine->kernel_anchor_runtime_address = mmap->file_offset;
    }
    if (mmap->is_kernel)
        return;
    const bool is_code = mmap->protection & PROT_EXEC;
    const bool may_be_generated = is_code && mmap_may_be_generated(mmap);
    jit_note_mapping(&machine->jit, machine_space(machine, mmap->pid), mmap, may_be_generated,
                     time);
    if (is_code)
        map_code(machine, mmap, time);
    machine->last_listed = *mmap;
    machine->last_listed.path = time == 0 && mmap->path[0] == '/' && !mmap_is_anonymous(mmap)
                                    ? string_pool_intern(&machine->strings, mmap->path)
                                    : NULL;
}

static void apply_comm(struct machine *machine, const struct perf_comm *comm, uint64_t time)
{
    if (comm->is_exec) {
        address_space_reset(machine_space(machine, comm->pid), NULL, time);
        jit_note_start(&machine->jit, machine_space(machine, comm->pid), comm->pid, NULL, time);
        start_thread(machine, comm->pid, comm->tid, comm->name);
    } else {
        const uint32_t thread = machine_thread(machine, comm->pid, comm->tid);
        machine->threads.items[thread].name = string_pool_intern(&machine->strings, comm->name);
    }
}

static void apply_fork(struct machine *machine, const struct perf_task *task, uint64_t time)
{
    if (task->is_synthesized) {
        machine_thread(machine, task->pid, task->tid);
        return;
    }
    start_thread(machine, task->pid, task->tid, name_of(machine, task->parent_tid));
    if (task->pid == task->parent_pid)
        return;
    const struct address_space *parent = machine_space(machine, task->parent_pid);
    address_space_reset(machine_space(machine, task->pid), parent, time);
    jit_note_start(&machine->jit, machine_space(machine, task->pid), task->pid, parent->generated,
                   time);
}

bool machine_apply(struct machine *machine, const struct perf_timed_record *timed)
{
    const struct bytes bytes = timed->record.bytes;
    const uint64_t time = timed->id.time == UINT64_MAX ? 0 : timed->id.time;
    struct perf_mmap mmap;
    struct perf_comm comm;
    struct perf_task task;
    switch (timed->record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (!perf_mmap_parse(bytes, &mmap))
            return false;
        apply_mmap(machine, &mmap, time);
        return true;
    case PERF_RECORD_COMM:
        if (!perf_comm_parse(bytes, &comm))
            return false;
        apply_comm(machine, &comm, time);
        return true;
    case PERF_RECORD_FORK:
        if (!perf_task_parse(bytes, &task))
            return false;
        apply_fork(machine, &task, time);
        return true;
    case PERF_RECORD_TEXT_POKE:
        return script_table_apply(&machine->scripts, &machine->strings, &timed->id, bytes);
    default:
        jit_clock_observe(&machine->jit.clock, timed->record.type, bytes);
        return true;
    }
}

enum arch machine_arch(const struct machine *machine, const struct perf_event_attr *attr)
{
    return recorded_arch(machine->sources.metadata, attr);
}
