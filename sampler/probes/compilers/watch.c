#include "sampler/probes/compilers/watch.h"

#include "core/base/search_path.h"
#include "core/base/text.h"
#include "sampler/plan/body.h"
#include "sampler/probes/breakpoints/slots.h"
#include "sampler/probes/breakpoints/values.h"
#include "sampler/runtimes/command.h"

#include <sys/mman.h>

enum {
    USUAL_DUMP_SIZE = 8192, /* the caller is near, and frame pointers lead on from there */
    SHARE_OF_MEMORY = 16,   /* one part in so many of what the user can lock */
    RAPID_DUMP_SIZE = 4096,
    RAPID_SHARE_OF_MEMORY = 4,
};

static const size_t LARGEST_RING_SIZE = 2 * MIB;
static const size_t SMALLEST_RING_SIZE = 64 * KIB;
static const uint64_t STARTUP_NS = NS_PER_SECOND / 4;

void compiler_watch_init(struct compiler_watch *watch, const struct event_support *support,
                         const struct sampling_options *sampling,
                         const struct runtime_choice *choice, struct notices *notices)
{
    *watch = (struct compiler_watch){.support = support,
                                     .sampling = sampling,
                                     .notices = notices,
                                     .are_named = choice->is_explicit};
    for (size_t i = 0; known_recorders[i]; i++)
        if (known_recorders[i]->compiler && (!choice->is_explicit || (choice->chosen >> i & 1)))
            vec_push(&watch->compilers, known_recorders[i]->compiler);
}

static void forget_process(struct compiler_watch *watch, int32_t pid)
{
    for (size_t i = watch->processes.count; i-- > 0;) {
        struct compiling_process *process = &watch->processes.items[i];
        if (process->pid != pid)
            continue;
        if (process->state)
            process->compiler->close(process->state);
        *process = watch->processes.items[--watch->processes.count];
    }
}

void compiler_watch_free(struct compiler_watch *watch)
{
    lookout_close(&watch->lookout);
    armer_free(&watch->armer);
    ring_set_close(&watch->rings);
    armed_index_free(&watch->index);
    while (watch->processes.count)
        forget_process(watch, watch->processes.items[0].pid);
    vec_free(&watch->processes);
    vec_free(&watch->compilers);
    vec_free(&watch->libraries);
    string_pool_free(&watch->paths);
    vec_free(&watch->places);
    buffer_free(&watch->hits);
    *watch = (struct compiler_watch){0};
}

/* False if there can be no breakpoints. */
static bool prepare(struct compiler_watch *watch, const struct runtime_compiler *compiler)
{
    if (watch->slots)
        return watch->rings.rings.count > 0;
    if (watch->obstacle.kind ||
        !(watch->slots = breakpoint_slot_count(watch->support, &watch->obstacle)))
        return false;
    const struct pmu_table *pmus = watch->support->pmus;
    const uint64_t share = ring_memory_limit(pmus) /
                           (compiler->is_rapid ? RAPID_SHARE_OF_MEMORY : SHARE_OF_MEMORY) /
                           pmus->online_cpus.count;
    struct ring_plan plan = {.owner = idle_event_attr(), .data_size = LARGEST_RING_SIZE};
    while (plan.data_size > MAX_OF(share, 2 * SMALLEST_RING_SIZE))
        plan.data_size /= 2;
    int failure;
    while ((failure = ring_set_try(&watch->rings, pmus, &plan)) &&
           plan.data_size > SMALLEST_RING_SIZE)
        plan.data_size /= 2;
    return !failure || error_set(&watch->obstacle, ERROR_SYSTEM,
                                 "no memory could be locked for its buffers; " LOCKED_MEMORY_FIX);
}

static const struct runtime_compiler *compiler_in(const struct compiler_watch *watch,
                                                  const struct perf_mmap *mmap)
{
    vec_foreach (compiler, &watch->compilers)
        if ((mmap->protection & PROT_EXEC) && compiler_may_be_in(*compiler, mmap->path))
            return *compiler;
    return NULL;
}

bool compiler_watch_is_expectant(const struct compiler_watch *watch)
{
    return watch->expected_until && monotonic_ns() < watch->expected_until;
}

static bool is_start(const struct compiler_place *place)
{
    return place->kind == COMPILE_BEGINS || place->kind == PAUSE_BEGINS;
}

static struct perf_event_attr attr_for(const struct compiler_watch *watch,
                                       const struct compiler_place *place)
{
    struct perf_event_attr attr = breakpoint_attr(watch->support);
    if (is_start(place) && watch->sampling->call_graph != CALL_GRAPH_NONE) {
        const uint32_t size = place->compiler->is_rapid
                                  ? RAPID_DUMP_SIZE
                                  : watch->sampling->stack_dump_size ?: USUAL_DUMP_SIZE;
        sampling_set_call_graph(
            &(struct sampling_options){.stack_dump_size = MIN_OF(size, MAX_COMPILE_DUMP_SIZE)},
            watch->support, &attr);
    }
    attr.sample_type |= PERF_SAMPLE_REGS_USER;
    attr.sample_regs_user |= sampled_register_bit(stack_pointer_register(ARCH_HOST));
    if (place->argument.kind == OPERAND_REGISTER)
        attr.sample_regs_user |= sampled_register_bit(place->argument.base);
    /* To read the method while it is being compiled, and the counts before the next pause. */
    attr.wakeup_events = place->kind == COMPILE_BEGINS || place->kind == PAUSE_ENDS;
    return attr;
}

static struct compiling_process *open_process(struct compiler_watch *watch, int32_t pid,
                                              const struct runtime_compiler *compiler)
{
    struct compiling_process *process = NULL;
    vec_foreach (known, &watch->processes)
        if (known->pid == pid && known->compiler == compiler)
            process = known;
    if (!process) {
        vec_push(&watch->processes,
                 (struct compiling_process){pid, compiler, NULL, .has_new_counts = true});
        process = vec_last(&watch->processes);
    }
    struct error error;
    if (!process->state && !(process->state = compiler->open(pid, &error)) &&
        error.kind == ERROR_UNSUPPORTED)
        watch->obstacle = error;
    return process;
}

static void add_library(struct compiler_watch *watch, const struct runtime_compiler *compiler,
                        const char *path)
{
    path = string_pool_intern(&watch->paths, path);
    vec_foreach (known, &watch->libraries)
        if (*known == path)
            return;
    vec_push(&watch->libraries, path);
    const size_t first = watch->places.count;
    compiler_find_places(compiler, path, watch->slots, &watch->places);
    if (watch->places.count == first || vec_last(&watch->places)->kind != COMPILE_BEGINS)
        error_store(&watch->obstacle, ERROR_SYSTEM,
                    "%s has no known function that so few breakpoints can time%s",
                    path_base_name(path), compiler->host ? "; its debug symbols may help" : "");
    if (watch->places.count == first)
        return;
    if (!watch->armer.support) {
        armer_init(&watch->armer, watch->support, watch->notices);
        ask_for_prompt_turns();
    }
    for (size_t i = first; i < watch->places.count; i++) {
        watch->has_pauses |= watch->places.items[i].kind == PAUSE_BEGINS;
        armer_add(&watch->armer,
                  (struct breakpoint){.path = path,
                                      .file_offset = watch->places.items[i].file_offset,
                                      .attr = attr_for(watch, &watch->places.items[i]),
                                      .rings = &watch->rings});
    }
}

/* A rapid compiler is at work within milliseconds, so all is made ready before the program runs. */
static void expect(struct compiler_watch *watch, const struct runtime_compiler *compiler,
                   const char *program)
{
    if (!prepare(watch, compiler))
        return;
    watch->expected_until = monotonic_ns() + STARTUP_NS;
    AUTO_FREE char *usual = compiler->is_rapid ? find_in_path(compiler->host->name) : NULL;
    AUTO_FREE char *path = usual || program ? realpath(program ?: usual, NULL) : NULL;
    if (!compiler->is_rapid || !path || !compiler_may_be_in(compiler, path))
        return;
    add_library(watch, compiler, path);
    struct error error;
    if (watch->armer.support && !watch->lookout.counters.support &&
        !lookout_open(&watch->lookout, watch->support, &error))
        lookout_close(&watch->lookout);
}

void compiler_watch_reserve(struct compiler_watch *watch, char *const *argv, const u32_vec *pids)
{
    const bool is_started = argv && !pids->count;
    CLEANUP(runtime_command_free)
    struct runtime_command command =
        is_started ? runtime_command_find(argv) : (struct runtime_command){0};
    vec_foreach (compiler, &watch->compilers) {
        if (command.recorder && command.recorder->compiler == *compiler)
            expect(watch, *compiler, command.path);
        else if (is_started && watch->are_named)
            expect(watch, *compiler, NULL);
    }
    for (size_t i = 0; watch->compilers.count && i < pids->count; i++) {
        CLEANUP(process_maps_free) struct process_maps maps = {0};
        process_find_maps(watch->support->pmus->kernel, (int32_t)pids->items[i], &maps);
        vec_foreach (mmap, &maps.all) {
            const struct runtime_compiler *compiler = compiler_in(watch, mmap);
            if (compiler)
                prepare(watch, compiler);
        }
    }
}

/* A runtime of an unknown version gets no breakpoints, as its functions may be hot. */
static void note_mapping(struct compiler_watch *watch, const struct perf_mmap *mmap)
{
    const struct runtime_compiler *compiler = compiler_in(watch, mmap);
    if (compiler && prepare(watch, compiler) &&
        (open_process(watch, mmap->pid, compiler)->state ||
         watch->obstacle.kind != ERROR_UNSUPPORTED))
        add_library(watch, compiler, mmap->path);
}

void compiler_watch_attach(struct compiler_watch *watch, const u32_vec *pids)
{
    struct error error;
    if (watch->lookout.counters.support && !lookout_start(&watch->lookout, &watch->armer, &error))
        lookout_close(&watch->lookout);
    for (size_t i = 0; watch->compilers.count && i < pids->count; i++) {
        CLEANUP(process_maps_free) struct process_maps maps = {0};
        process_find_maps(watch->support->pmus->kernel, (int32_t)pids->items[i], &maps);
        vec_foreach (mmap, &maps.all)
            note_mapping(watch, mmap);
        if (watch->armer.support)
            armer_attach(&watch->armer, (int32_t)pids->items[i]);
    }
}

static void follow_processes(struct compiler_watch *watch, struct bytes records)
{
    struct cursor cursor = cursor_over(records);
    for (struct bytes record; (record = perf_record_next(&cursor)).size;) {
        struct perf_mmap mmap;
        struct perf_comm comm;
        struct perf_task task;
        const uint32_t type = perf_record_header(record).type;
        if (type == PERF_RECORD_MMAP2 && perf_mmap_parse(record, &mmap))
            note_mapping(watch, &mmap);
        else if (type == PERF_RECORD_COMM && perf_comm_parse(record, &comm) && comm.is_exec)
            forget_process(watch, comm.pid);
        else if (type == PERF_RECORD_EXIT && perf_task_parse(record, &task) && task.pid == task.tid)
            forget_process(watch, task.pid);
    }
}

static void append_mark(struct compiler_watch *watch, const struct perf_event_info *event,
                        uint32_t index, struct bytes record, byte_buffer *out)
{
    const struct compiler_place *place = &watch->places.items[index];
    const struct perf_event_attr *attr = &watch->armer.breakpoints.items[index].attr;
    struct perf_sample sample;
    if (!perf_sample_parse(attr, record, &sample))
        return;
    const uint64_t argument = place->argument.kind == OPERAND_REGISTER
                                  ? sampled_register(attr, &sample, place->argument.base)
                                  : (uint64_t)place->argument.displacement;
    struct compile_mark mark = {
        .kind = place->kind,
        .phase = place->phase,
        .cfa = sampled_register(attr, &sample, stack_pointer_register(ARCH_HOST)) +
               empty_frame_size(ARCH_HOST),
        .attr = *attr,
        .generation = (int32_t)argument > 0};
    if (place->kind == COMPILE_BEGINS) {
        void *state = open_process(watch, sample.id.pid, place->compiler)->state;
        if (state)
            place->compiler->describe(state, argument, &mark.method, &mark.script);
        mark.read_time = monotonic_ns();
    } else if (place->kind == PAUSE_ENDS) {
        open_process(watch, sample.id.pid, place->compiler)->has_new_counts = true;
    }
    AUTO_BUFFER byte_buffer compact = {0};
    if (attr->sample_stack_user)
        perf_sample_append_compact(attr, record, &sample, &compact);
    mark.sample = buffer_bytes(&compact);
    sample.id.event_id = event->ids.items[0];
    compile_mark_append(&event->attr, &sample.id, &mark, out);
}

static void append_marks(struct compiler_watch *watch, const struct perf_event_info *event,
                         byte_buffer *out)
{
    watch->hits.count = 0;
    ring_set_drain(&watch->rings, &watch->hits);
    struct cursor cursor = cursor_over(buffer_bytes(&watch->hits));
    for (struct bytes record; (record = perf_record_next(&cursor)).size;) {
        const struct armed_breakpoint *armed = armer_find(&watch->armer, &watch->index, record);
        if (armed)
            append_mark(watch, event, armed->index, record, out);
    }
}

static void append_counts(struct compiler_watch *watch, const struct perf_event_info *event,
                          byte_buffer *out)
{
    vec_foreach (process, &watch->processes) {
        const struct runtime_collector *collector = process->compiler->collector;
        struct compile_mark mark = {.kind = COLLECTIONS_COUNTED, .count_time = monotonic_ns()};
        if (!collector || !process->has_new_counts || !process->state ||
            !collector->count(process->state, mark.collections))
            continue;
        process->has_new_counts = false;
        const struct perf_sample_id id = {.pid = process->pid,
                                          .tid = process->pid,
                                          .time = monotonic_ns(),
                                          .event_id = event->ids.items[0]};
        compile_mark_append(&event->attr, &id, &mark, out);
    }
}

void compiler_watch_visit(struct compiler_watch *watch, const struct perf_event_info *event,
                          byte_buffer *round, size_t start)
{
    if (!watch->compilers.count)
        return;
    const size_t size = round->count - start;
    append_marks(watch, event, round);
    struct cursor cursor = cursor_at(buffer_bytes(round), start);
    const struct bytes records = cursor_bytes(&cursor, size);
    const size_t known_places = watch->places.count;
    follow_processes(watch, records);
    /* A lookout has let the mappings of a library pass that was not known yet. */
    if (watch->armer.support &&
        (!watch->lookout.counters.support || watch->places.count > known_places))
        armer_observe(&watch->armer, &event->attr, records);
    if (watch->has_pauses)
        append_counts(watch, event, round);
}

void compiler_watch_finish(struct compiler_watch *watch, const struct perf_event_info *event,
                           byte_buffer *round)
{
    if (!watch->armer.support && !watch->obstacle.kind)
        return;
    lookout_close(&watch->lookout);
    armer_stop(&watch->armer);
    append_marks(watch, event, round);
    const struct compile_mark mark = {
        .kind = COMPILE_ACCOUNT,
        .account = {.obstacle = watch->obstacle.kind ? watch->obstacle.message : NULL,
                    .longest_delay_ns = watch->armer.longest_delay_ns,
                    .missed_processes = watch->armer.missed_processes,
                    .lost_hits = watch->armer.lost_hits}};
    const struct perf_sample_id id = {
        .pid = -1, .tid = -1, .time = monotonic_ns(), .event_id = event->ids.items[0]};
    compile_mark_append(&event->attr, &id, &mark, round);
}
