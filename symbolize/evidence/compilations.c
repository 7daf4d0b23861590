/* Compilations: from the marks of their starts and ends to nested spans on each thread. */
#include "formats/perf/record.h"
#include "symbolize/evidence/marks.h"

enum {
    MAX_DEPTH = 256
};

struct raw_span {
    struct compile_span span; /* without its stack, depth and time */
    struct raw_stack stack;
    uint32_t outer; /* the span that was open when it began, or NO_ID */
    uint32_t order;
    uint64_t cfa;
    uint64_t start_time;
    uint64_t read_time;
    uint64_t end_time; /* zero if its end was not seen */
};

struct compilations {
    struct evidence *evidence;
    struct compile_log log; /* without spans */
    VEC(struct raw_span) spans;
    struct id_map innermost_by_tid;
};

static void *open_compilations(struct evidence *evidence)
{
    struct compilations *all = xcalloc(1, sizeof *all);
    all->evidence = evidence;
    return all;
}

static void close_compilations(void *state)
{
    struct compilations *all = state;
    vec_free(&all->spans);
    id_map_free(&all->innermost_by_tid);
    free(all);
}

static const char *kept_text(struct compilations *all, const char *text)
{
    return text ? string_pool_intern(&all->evidence->machine.strings, text) : NULL;
}

static void begin_span(struct compilations *all, const struct compile_mark *mark,
                       const struct perf_sample_id *id)
{
    /* One whose frame is no longer above this one's was left by an exception. */
    uint32_t outer = id_map_get(&all->innermost_by_tid, (uint32_t)id->tid);
    while (outer < all->spans.count && all->spans.items[outer].cfa <= mark->cfa)
        outer = all->spans.items[outer].outer;
    const uint32_t depth = outer < all->spans.count ? all->spans.items[outer].span.depth + 1 : 0;
    if (depth > MAX_DEPTH)
        return;
    const struct compile_span span = {
        .method = {kept_text(all, mark->method.name), kept_text(all, mark->method.signature),
                   kept_text(all, mark->method.file), mark->method.line},
        .script = {kept_text(all, mark->script.function && mark->script.file ? mark->script.runner
                                                                             : NULL),
                   kept_text(all, mark->script.function), kept_text(all, mark->script.file),
                   mark->script.line},
        .phase = mark->phase,
        .thread = machine_thread(&all->evidence->machine, id->pid, id->tid),
        .depth = depth};
    id_map_put(&all->innermost_by_tid, (uint32_t)id->tid, (uint32_t)all->spans.count);
    vec_push(&all->spans, (struct raw_span){.span = span,
                                            .stack = unwind_mark(all->evidence, mark, id),
                                            .outer = outer,
                                            .order = (uint32_t)all->spans.count,
                                            .cfa = mark->cfa,
                                            .start_time = id->time,
                                            .read_time = mark->read_time});
    all->log.was_watched = all->log.has_phase[mark->phase] = true;
}

static void end_span(struct compilations *all, const struct compile_mark *mark,
                     const struct perf_sample_id *id)
{
    for (uint32_t at = id_map_get(&all->innermost_by_tid, (uint32_t)id->tid); at < all->spans.count;
         at = all->spans.items[at].outer) {
        struct raw_span *raw = &all->spans.items[at];
        if (raw->cfa == mark->cfa && raw->span.phase == mark->phase) {
            raw->end_time = MAX_OF(id->time, raw->start_time);
            id_map_put(&all->innermost_by_tid, (uint32_t)id->tid, raw->outer);
            return;
        }
    }
}

static bool take_record(void *state, const struct perf_timed_record *timed)
{
    struct compilations *all = state;
    if (timed->record.type != PERF_RECORD_TEXT_POKE || !record_is_compile_mark(timed->record.bytes))
        return true;
    struct compile_mark mark;
    if (!compile_mark_parse(timed->record.bytes, &mark))
        return false;
    if (mark.kind == COMPILE_BEGINS) {
        begin_span(all, &mark, &timed->id);
    } else if (mark.kind == COMPILE_ENDS) {
        end_span(all, &mark, &timed->id);
    } else if (mark.kind == COMPILE_ACCOUNT) {
        all->log.account = mark.account;
        all->log.account.obstacle = kept_text(all, mark.account.obstacle);
        all->log.was_watched |= !mark.account.obstacle;
    }
    return true;
}

static int compare_spans(const void *left, const void *right)
{
    const struct raw_span *a = left, *b = right;
    return COMPARE(a->span.thread, b->span.thread) ?: COMPARE(a->order, b->order);
}

/* Leaves the spans that ended, each after those that it is within. */
static void end_period(void *state)
{
    id_map_free(&((struct compilations *)state)->innermost_by_tid);
}

static void end_reading(void *state)
{
    struct compilations *all = state;
    struct raw_span *spans = all->spans.items;
    vec_foreach (raw, &all->spans) {
        while (raw->outer != NO_ID && !spans[raw->outer].end_time)
            raw->outer = spans[raw->outer].outer;
        raw->span.depth = raw->outer == NO_ID ? 0 : spans[raw->outer].span.depth + 1;
    }
    size_t count = 0;
    vec_foreach (raw, &all->spans) {
        /* By then the script may have moved on. */
        if (raw->read_time > raw->end_time)
            raw->span.script = (struct script_position){0};
        if (raw->end_time)
            spans[count++] = *raw;
    }
    all->log.unfinished = all->spans.count - count;
    all->spans.count = count;
    vec_sort(&all->spans, compare_spans);
}

/* The part of it that the query asks about. */
static uint64_t asked_ns(const struct draft *draft, const struct raw_span *raw)
{
    const struct time_range range = draft->query->time;
    if (!(draft->query->details & DETAIL_COMPILATIONS))
        return 0;
    if (!range.is_set)
        return raw->end_time - raw->start_time;
    const uint64_t from = MAX_OF(evidence_elapsed(draft->evidence, raw->start_time), range.from_ns);
    const uint64_t to = MIN_OF(evidence_elapsed(draft->evidence, raw->end_time), range.to_ns);
    return to - MIN_OF(from, to);
}

static void want_compilations(void *state, struct draft *draft)
{
    vec_foreach (raw, &((const struct compilations *)state)->spans)
        if (asked_ns(draft, raw))
            draft_want_stack(draft, raw->stack);
}

static void add_compilations(void *state, struct draft *draft)
{
    static const uint64_t LONGEST_NS = UINT64_C(1) << 44; /* keeps sums of damaged times in range */
    const struct compilations *all = state;
    struct compile_log *log = &draft->profile->compilations;
    *log = all->log;
    u32_vec open = {0};
    vec_foreach (raw, &all->spans) {
        struct compile_span span = raw->span;
        span.own_ns = MIN_OF(asked_ns(draft, raw), LONGEST_NS);
        if (!span.own_ns)
            continue;
        span.stack = draft_stack(draft, raw->stack);
        span.depth = (uint32_t)(open.count = MIN_OF(open.count, span.depth));
        if (open.count) {
            uint64_t *outer_ns = &log->spans.items[*vec_last(&open)].own_ns;
            *outer_ns -= MIN_OF(*outer_ns, span.own_ns);
        }
        vec_push(&open, (uint32_t)log->spans.count);
        vec_push(&log->spans, span);
    }
    vec_free(&open);
}

const struct evidence_source compilation_source = {
    .open = open_compilations,
    .close = close_compilations,
    .take_record = take_record,
    .end_period = end_period,
    .end_reading = end_reading,
    .want = want_compilations,
    .add = add_compilations,
};
