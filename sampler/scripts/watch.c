#include "sampler/scripts/watch.h"

#include "sampler/scripts/bpf/walker.h"
#include "sampler/scripts/discovery.h"
#include "sampler/scripts/readers.h"
#include "sampler/scripts/sampled.h"

#include <stdatomic.h>

enum {
    /* Other programs should not pay for readers that find nothing. */
    FOREIGN_SAMPLES_UNTIL_SLEEP = 200,
    BPF_TIME_TOLERANCE_NS = 250000,
    DRAINS_PER_FILL = 8,
    LONGEST_DRAIN_INTERVAL_MS = 20,
    EXPECTANT_DRAIN_INTERVAL_MS = 1,
};

static const uint64_t LONGEST_EXPECTATION_NS = NS_PER_SECOND / 2;

struct script_watch {
    const struct counter_set *counters;
    struct notices *notices;
    struct perf_event_attr first_attr;
    bool may_read;
    bool has_copies; /* else interpreters only get a notice */
    bool uses_bpf;
    uint64_t drain_interval_ms;
    atomic_bool is_armed;
    atomic_bool has_interpreters;
    _Atomic uint64_t expects_until; /* an interpreter's mapping, which should be seen at once */

    struct stack_exchange exchange;
    struct bpf_walker *bpf;
    pthread_mutex_t lock; /* for the next two */
    struct prompt_readers *readers;
    bool has_stopped;

    struct discovery discovery;
    struct id_map start_by_pid; /* into the next: when each last began with a fork or an exec */
    u64_vec start_times;
    taken_stacks taken; /* by thread and time */
    uint64_t latest_time;
    uint64_t foreign_samples;
    byte_buffer body;
};

static uint64_t choose_drain_interval_ms(const struct counter_set *counters)
{
    const struct ring_set *rings = counters->rings;
    const struct sample_flow flow = sampling_estimate_flow(counters->events, rings->plan.home_cpus);
    const uint64_t fill_ms = rings->plan.data_size * 1000 / MAX_OF(flow.bytes_per_second, 1);
    return MAX_OF(MIN_OF(fill_ms / DRAINS_PER_FILL, LONGEST_DRAIN_INTERVAL_MS), 1);
}

bool script_watch_open(struct script_watch **opened, const struct script_request *request,
                       const struct counter_set *counters, struct notices *notices,
                       struct error *error)
{
    const enum script_choice choice = request->choice;
    if (choice == SCRIPTS_NONE || counters->rings->kernel != running_kernel())
        return true;
    struct script_watch *watch = *opened = xcalloc(1, sizeof *watch);
    watch->counters = counters;
    watch->notices = notices;
    watch->first_attr = counters->events->items[0].attr;
    watch->drain_interval_ms = choose_drain_interval_ms(counters);
    vec_foreach (event, counters->events)
        watch->has_copies |= event_has_stack_copy(&event->attr);
    stack_exchange_init(&watch->exchange);
    pthread_mutex_init(&watch->lock, NULL);

    const bool needs_bpf = choice == SCRIPTS_BPF || choice == SCRIPTS_COMPARE;
    if (choice != SCRIPTS_AUTO && !watch->has_copies)
        return error_set(error, ERROR_USAGE, "--scripts needs --call-graph dwarf, the default");
    const bool is_expected =
        watch->has_copies && scripts_are_expected(request->command, request->pids);
    if (needs_bpf || (choice == SCRIPTS_AUTO && is_expected))
        watch->bpf = bpf_walker_start(counters, &watch->exchange, error);
    watch->expects_until = is_expected ? monotonic_ns() + LONGEST_EXPECTATION_NS : 0;
    watch->has_interpreters = is_expected;
    watch->uses_bpf = watch->bpf != NULL;
    watch->may_read = !watch->uses_bpf || choice == SCRIPTS_COMPARE;
    return watch->uses_bpf || !needs_bpf;
}

void script_watch_stop(struct script_watch *watch)
{
    if (!watch)
        return;
    pthread_mutex_lock(&watch->lock);
    prompt_readers_stop(watch->readers);
    watch->readers = NULL;
    watch->has_stopped = true;
    pthread_mutex_unlock(&watch->lock);
}

void script_watch_close(struct script_watch *watch)
{
    if (!watch)
        return;
    script_watch_stop(watch);
    bpf_walker_stop(watch->bpf);
    vec_foreach (taken, &watch->taken)
        vec_free(&taken->stack.frames);
    vec_free(&watch->taken);
    vec_free(&watch->start_times);
    id_map_free(&watch->start_by_pid);
    buffer_free(&watch->body);
    discovery_free(&watch->discovery);
    stack_exchange_free(&watch->exchange);
    pthread_mutex_destroy(&watch->lock);
    free(watch);
}

uint64_t script_watch_drain_interval_ms(const struct script_watch *watch)
{
    if (!watch)
        return 0;
    if (watch->expects_until && monotonic_ns() < watch->expects_until)
        return EXPECTANT_DRAIN_INTERVAL_MS;
    return watch->is_armed ? watch->drain_interval_ms : 0;
}

bool script_watch_has_interpreters(const struct script_watch *watch)
{
    return watch && watch->has_interpreters;
}

static void arm(struct script_watch *watch, bool is_armed)
{
    watch->foreign_samples = 0;
    if (!watch->may_read || watch->is_armed == is_armed)
        return;
    struct error error;
    pthread_mutex_lock(&watch->lock);
    if (!watch->readers && !watch->has_stopped) {
        watch->readers = prompt_readers_start(watch->counters, &watch->exchange, &error);
        watch->may_read = watch->readers != NULL;
        if (!watch->readers)
            notices_add(watch->notices, "scripts get no frames: %s", error.message);
    }
    if (watch->readers)
        prompt_readers_arm(watch->readers, is_armed);
    watch->is_armed = watch->readers && is_armed;
    pthread_mutex_unlock(&watch->lock);
}

static int compare_taken(const void *left, const void *right)
{
    const struct taken_stack *a = left;
    const struct taken_stack *b = right;
    return COMPARE(a->tid, b->tid) ?: COMPARE(a->time, b->time);
}

void script_watch_begin_round(struct script_watch *watch)
{
    if (!watch)
        return;
    /* Those that are left are for samples that were lost, or are yet to be drained. */
    size_t kept = 0;
    vec_foreach (taken, &watch->taken) {
        if (taken->stack.outcome != SCRIPT_MISSED &&
            taken->time + NS_PER_SECOND > watch->latest_time)
            watch->taken.items[kept++] = *taken;
        else
            vec_free(&taken->stack.frames);
    }
    watch->taken.count = kept;
    pthread_mutex_lock(&watch->lock);
    if (watch->readers && watch->is_armed)
        prompt_readers_catch_up(watch->readers);
    pthread_mutex_unlock(&watch->lock);
    bpf_walker_catch_up(watch->bpf);
    stack_exchange_take(&watch->exchange, &watch->taken);
    vec_sort(&watch->taken, compare_taken);
}

static void set_interpreter(struct script_watch *watch, int32_t pid, enum script_language language,
                            const struct interpreter *interpreter)
{
    stack_exchange_set_interpreter(&watch->exchange, pid, language, interpreter);
    bpf_walker_set_interpreter(watch->bpf, pid, language, interpreter);
}

/* Records come ring by ring. False if a later one has told what the process is now. */
static bool is_news(struct script_watch *watch, int32_t pid, struct bytes record)
{
    struct perf_sample_id id;
    perf_sample_id_parse(&watch->first_attr, record, &id);
    uint32_t index = id_map_get(&watch->start_by_pid, (uint32_t)pid);
    if (index == NO_ID) {
        index = (uint32_t)watch->start_times.count;
        vec_push(&watch->start_times, 0);
        id_map_put(&watch->start_by_pid, (uint32_t)pid, index);
    }
    const bool is_later = id.time >= watch->start_times.items[index];
    watch->start_times.items[index] = MAX_OF(watch->start_times.items[index], id.time);
    return is_later;
}

static void note_mapping(struct script_watch *watch, const struct perf_mmap *mmap,
                         struct bytes record)
{
    for (uint32_t language = 0; language < SCRIPT_LANGUAGE_COUNT; language++) {
        struct interpreter interpreter;
        if (!discovery_examine(&watch->discovery, mmap, language, &interpreter))
            continue;
        if (!watch->has_copies) {
            notices_add(watch->notices, "%s's frames are %s",
                        script_reader_of(language)->runtime->title,
                        watch->first_attr.type == PERF_TYPE_TRACEPOINT
                            ? "not read at tracepoints"
                            : "read only with --call-graph dwarf, the default");
            continue;
        }
        is_news(watch, mmap->pid, record);
        set_interpreter(watch, mmap->pid, language, &interpreter);
        set_interpreter(watch, LATEST_PROCESS, language, &interpreter);
        watch->has_interpreters = true;
        arm(watch, true);
        watch->expects_until = 0;
    }
}

/* `parent_pid` is negative for an exec. */
static void note_start(struct script_watch *watch, int32_t pid, int32_t parent_pid,
                       struct bytes record)
{
    if (watch->start_times.count == 0 || !is_news(watch, pid, record))
        return;
    for (uint32_t language = 0; language < SCRIPT_LANGUAGE_COUNT; language++) {
        struct interpreter inherited;
        const bool inherits =
            stack_exchange_get_interpreter(&watch->exchange, parent_pid, language, &inherited);
        set_interpreter(watch, pid, language, inherits ? &inherited : NULL);
    }
}

void script_watch_note(struct script_watch *watch, struct bytes record)
{
    const uint32_t type = perf_record_header(record).type;
    struct perf_mmap mmap;
    struct perf_comm comm;
    struct perf_task task;
    if (!watch)
        return;
    if (type == PERF_RECORD_MMAP2 && perf_mmap_parse(record, &mmap))
        note_mapping(watch, &mmap, record);
    else if (type == PERF_RECORD_COMM && perf_comm_parse(record, &comm) && comm.is_exec)
        note_start(watch, comm.pid, -1, record);
    else if (type == PERF_RECORD_FORK && perf_task_parse(record, &task) &&
             task.pid != task.parent_pid && !task.is_synthesized)
        note_start(watch, task.pid, task.parent_pid, record);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return MAX_OF(a, b) - MIN_OF(a, b);
}

/* The nearest in time that no sample has had, or NULL. */
static struct taken_stack *find_taken(struct script_watch *watch, const struct script_stack *kind,
                                      struct perf_sample_id sample)
{
    const uint64_t tolerance_ns = kind->method == SCRIPT_BY_BPF ? BPF_TIME_TOLERANCE_NS : 0;
    const struct taken_stack earliest = {.tid = sample.tid,
                                         .time = sample.time - MIN_OF(tolerance_ns, sample.time)};
    size_t low = 0;
    for (size_t high = watch->taken.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (compare_taken(&watch->taken.items[middle], &earliest) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    struct taken_stack *best = NULL;
    for (; low < watch->taken.count; low++) {
        struct taken_stack *taken = &watch->taken.items[low];
        if (taken->tid != sample.tid || taken->time > sample.time + tolerance_ns)
            break;
        if (taken->stack.language == kind->language && taken->stack.method == kind->method &&
            taken->stack.outcome != SCRIPT_MISSED &&
            (!best || distance(taken->time, sample.time) < distance(best->time, sample.time)))
            best = taken;
    }
    return best;
}

static void add_body(struct script_watch *watch, const struct perf_event_attr *attr,
                     struct perf_sample_id sample, byte_buffer *out)
{
    script_record_append(attr, sample, buffer_bytes(&watch->body), out);
    watch->body.count = 0;
}

/* Returns whether the sample's process has the language. */
static bool add_stack(struct script_watch *watch, const struct perf_event_attr *attr,
                      struct perf_sample_id sample, const struct script_stack *missed,
                      byte_buffer *out)
{
    struct taken_stack *taken = find_taken(watch, missed, sample);
    struct interpreter interpreter;
    if (!taken && !stack_exchange_get_interpreter(&watch->exchange, sample.pid, missed->language,
                                                  &interpreter))
        return false;
    if (taken)
        code_table_describe(watch->exchange.codes, &taken->stack, attr, sample, out);
    script_stack_encode(taken ? &taken->stack : missed, &watch->body);
    add_body(watch, attr, sample, out);
    if (taken)
        taken->stack.outcome = SCRIPT_MISSED;
    return true;
}

void script_watch_precede(struct script_watch *watch, const struct perf_event_attr *attr,
                          const struct perf_sample *sample, byte_buffer *out)
{
    if (!watch)
        return;
    vec_foreach (complaint, &watch->discovery.complaints) {
        notices_add(watch->notices, "%s", *complaint);
        script_notice_encode(*complaint, &watch->body);
        add_body(watch, attr, sample->id, out);
        free(*complaint);
    }
    watch->discovery.complaints.count = 0;
    if (watch->start_times.count == 0 || sample->id.pid == LATEST_PROCESS ||
        !event_has_stack_copy(attr))
        return;
    watch->latest_time = MAX_OF(watch->latest_time, sample->id.time);
    bool has_scripts = false;
    for (uint32_t language = 0; language < SCRIPT_LANGUAGE_COUNT; language++) {
        struct script_stack missed = {
            .language = language, .method = SCRIPT_BY_BPF, .outcome = SCRIPT_MISSED};
        if (watch->uses_bpf)
            has_scripts |= add_stack(watch, attr, sample->id, &missed, out);
        missed.method = SCRIPT_BY_READ;
        if (watch->may_read && !event_is_only_in_kernel(attr))
            has_scripts |= add_stack(watch, attr, sample->id, &missed, out);
    }
    if (has_scripts || ++watch->foreign_samples > FOREIGN_SAMPLES_UNTIL_SLEEP)
        arm(watch, has_scripts);
}
