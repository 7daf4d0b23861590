/*
 * A collector's pauses, from the marks of its stops and restarts. A restart tells the oldest
 * generation, but a pause may hold two collections or none. The runtime's own counts settle that,
 * wherever the recorder has read them between two pauses.
 */
#include "formats/perf/record.h"
#include "symbolize/evidence/marks.h"

enum {
    MOST_COLLECTIONS = 4 /* of one generation in a pause */
};

struct raw_pause {
    struct pause pause; /* without its stack and start */
    struct raw_stack stack;
    uint64_t start_time;
};

struct collecting_process {
    bool is_stopped;
    struct raw_pause open;
    uint64_t restart_time;
    bool has_counts;
    uint32_t counts[GENERATIONS]; /* as last read */
    u32_vec since_counts;         /* the pauses */
};

struct pauses {
    struct evidence *evidence;
    struct pause_log log; /* without pauses */
    VEC(struct raw_pause) pauses;
    VEC(struct collecting_process) processes;
    struct id_map process_by_pid;
};

static void *open_pauses(struct evidence *evidence)
{
    return xcopy(&(struct pauses){.evidence = evidence}, sizeof(struct pauses));
}

static void close_pauses(void *state)
{
    struct pauses *all = state;
    vec_foreach (process, &all->processes)
        vec_free(&process->since_counts);
    vec_free(&all->processes);
    vec_free(&all->pauses);
    id_map_free(&all->process_by_pid);
    free(all);
}

static struct collecting_process *process_of(struct pauses *all, int32_t pid)
{
    if (id_map_get(&all->process_by_pid, (uint32_t)pid) >= all->processes.count) {
        id_map_put(&all->process_by_pid, (uint32_t)pid, (uint32_t)all->processes.count);
        vec_push(&all->processes, (struct collecting_process){0});
    }
    return &all->processes.items[id_map_get(&all->process_by_pid, (uint32_t)pid)];
}

static void stop(struct pauses *all, struct collecting_process *process,
                 const struct compile_mark *mark, const struct perf_sample_id *id)
{
    all->log.unpaired += process->is_stopped;
    process->has_counts &= !process->is_stopped;
    process->is_stopped = true;
    process->open = (struct raw_pause){
        .pause.thread = machine_thread(&all->evidence->machine, id->pid, id->tid),
        .stack = unwind_mark(all->evidence, mark, id),
        .start_time = id->time};
}

static void restart(struct pauses *all, struct collecting_process *process, uint8_t generation,
                    uint64_t time)
{
    static const uint64_t LONGEST_NS = UINT64_C(1) << 44; /* keeps sums of damaged times in range */
    process->restart_time = time;
    if (!process->is_stopped) {
        all->log.unpaired++;
        process->has_counts = false;
        return;
    }
    struct raw_pause raw = process->open;
    raw.pause.kind = generation;
    raw.pause.collections[generation] = 1;
    raw.pause.duration_ns = MIN_OF(time - MIN_OF(time, raw.start_time), LONGEST_NS);
    process->is_stopped = false;
    all->log.unconfirmed++;
    vec_push(&process->since_counts, (uint32_t)all->pauses.count);
    vec_push(&all->pauses, raw);
}

/* Of several pauses, nothing tells which had more or less: the latest that can do is taken. */
static bool correct(struct pauses *all, const u32_vec *indexes, size_t generation, uint32_t made)
{
    int64_t missing = made;
    vec_foreach (index, indexes)
        missing -= all->pauses.items[*index].pause.collections[generation];
    for (size_t i = indexes->count; missing && i-- > 0;) {
        uint32_t *count = &all->pauses.items[indexes->items[i]].pause.collections[generation];
        const int64_t corrected = MAX_OF(*count + missing, 0);
        if (corrected > MOST_COLLECTIONS)
            return false;
        missing -= corrected - *count;
        *count = (uint32_t)corrected;
    }
    return true;
}

static void compare_counts(struct pauses *all, struct collecting_process *process,
                           const struct compile_mark *mark)
{
    if (process->is_stopped || mark->count_time < process->restart_time)
        return;
    const u32_vec *indexes = &process->since_counts;
    bool is_confirmed = process->has_counts;
    for (size_t i = 0; i < GENERATIONS; i++) {
        is_confirmed =
            is_confirmed && correct(all, indexes, i, mark->collections[i] - process->counts[i]);
        process->counts[i] = mark->collections[i];
    }
    all->log.unconfirmed -= is_confirmed ? indexes->count : 0;
    if (is_confirmed && indexes->count == 1) {
        struct pause *pause = &all->pauses.items[indexes->items[0]].pause;
        pause->kind = pause->collections[PAUSE_MAJOR]   ? PAUSE_MAJOR
                      : pause->collections[PAUSE_MINOR] ? PAUSE_MINOR
                                                        : PAUSE_OTHER;
    }
    process->has_counts = true;
    process->since_counts.count = 0;
}

/* The source of compilations tells of damaged marks. */
static bool take_record(void *state, const struct perf_timed_record *timed)
{
    struct pauses *all = state;
    struct compile_mark mark;
    if (timed->record.type != PERF_RECORD_TEXT_POKE ||
        !compile_mark_parse(timed->record.bytes, &mark) || mark.kind < PAUSE_BEGINS)
        return true;
    struct collecting_process *process = process_of(all, timed->id.pid);
    all->log.was_watched = true;
    if (mark.kind == PAUSE_BEGINS)
        stop(all, process, &mark, &timed->id);
    else if (mark.kind == PAUSE_ENDS)
        restart(all, process, mark.generation, timed->id.time);
    else
        compare_counts(all, process, &mark);
    return true;
}

static int compare_starts(const void *left, const void *right)
{
    const struct raw_pause *a = left, *b = right;
    return COMPARE(a->start_time, b->start_time) ?: COMPARE(a->pause.thread, b->pause.thread);
}

static void end_period(void *state)
{
    struct pauses *all = state;
    vec_foreach (process, &all->processes) {
        all->log.unpaired += process->is_stopped;
        process->is_stopped = process->has_counts = false;
    }
}

static void end_reading(void *state)
{
    struct pauses *all = state;
    end_period(all);
    vec_sort(&all->pauses, compare_starts);
}

static bool is_asked(const struct draft *draft, const struct raw_pause *raw)
{
    const struct time_range range = draft->query->time;
    const uint64_t start_ns = evidence_elapsed(draft->evidence, raw->start_time);
    return (draft->query->details & DETAIL_COMPILATIONS) &&
           (!range.is_set || (start_ns >= range.from_ns && start_ns < range.to_ns));
}

static void want_pauses(void *state, struct draft *draft)
{
    vec_foreach (raw, &((const struct pauses *)state)->pauses)
        if (is_asked(draft, raw))
            draft_want_stack(draft, raw->stack);
}

static void add_pauses(void *state, struct draft *draft)
{
    const struct pauses *all = state;
    struct pause_log *log = &draft->profile->pauses;
    *log = all->log;
    vec_foreach (raw, &all->pauses) {
        if (!is_asked(draft, raw))
            continue;
        struct pause pause = raw->pause;
        pause.stack = draft_stack(draft, raw->stack);
        pause.start_ns = evidence_elapsed(draft->evidence, raw->start_time);
        vec_push(&log->pauses, pause);
    }
}

const struct evidence_source pause_source = {
    .open = open_pauses,
    .close = close_pauses,
    .take_record = take_record,
    .end_period = end_period,
    .end_reading = end_reading,
    .want = want_pauses,
    .add = add_pauses,
};
