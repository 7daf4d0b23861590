#include "core/analysis/probe_report.h"

#include "core/analysis/matching.h"
#include "core/base/text.h"

static const uint64_t LONGEST_INTERRUPT_NS = 200000;

struct ranked_call {
    int64_t ns;
    uint32_t probe;
    uint32_t hit;
};

struct builder {
    struct probe_report *report;
    const struct profile *profile;
    uint32_t *line_stacks; /* by stack: the first that passes through the same lines */
    struct id_map stack_index;
    struct id_map value_index;
    VEC(struct ranked_call) calls;
};

static uint32_t *find_line_stacks(const struct profile *profile)
{
    uint32_t *first = xcalloc(profile->stacks.nodes.count, sizeof *first);
    CLEANUP(id_map_free) struct id_map index = {0};
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        const struct profile_frame *frame = &profile->frames.items[node.item];
        const uint64_t words[] = {id_pair(first[node.caller], frame->function),
                                  (uintptr_t)frame->file, frame->line};
        const uint64_t key = hash_bytes(words, sizeof words);
        if (id_map_get(&index, key) == NO_ID)
            id_map_put(&index, key, stack);
        first[stack] = id_map_get(&index, key);
    }
    return first;
}

/* Stacks with the same `group` share a rank, which shows the first of them. */
static struct ranked_stack *rank_of(struct builder *builder, uint32_t probe, uint32_t group,
                                    uint32_t stack)
{
    struct probe_totals *totals = &builder->report->probes.items[probe];
    const uint64_t key = id_pair(probe, builder->line_stacks[group]);
    if (id_map_get(&builder->stack_index, key) == NO_ID) {
        id_map_put(&builder->stack_index, key, (uint32_t)totals->stacks.count);
        vec_push(&totals->stacks, (struct ranked_stack){.stack = stack});
    }
    return &totals->stacks.items[id_map_get(&builder->stack_index, key)];
}

static void add_values(struct builder *builder, const struct probe_hit *hit)
{
    struct probe_totals *totals = &builder->report->probes.items[hit->probe];
    totals->argument_count = MAX_OF(totals->argument_count, hit->argument_count);
    for (uint32_t i = 0; i < hit->argument_count; i++) {
        const struct probe_argument *value = probe_hit_argument(&builder->profile->probes, hit, i);
        const uint64_t key = hash_combine(id_pair(hit->probe, i << 8 | value->kind), value->bits);
        if (id_map_get(&builder->value_index, key) == NO_ID) {
            id_map_put(&builder->value_index, key, (uint32_t)totals->values[i].count);
            vec_push(&totals->values[i], (struct ranked_value){*value, 0});
        }
        totals->values[i].items[id_map_get(&builder->value_index, key)].hits++;
    }
}

static void add_hit(struct builder *builder, const struct probe_hit *hit)
{
    struct probe_totals *totals = &builder->report->probes.items[hit->probe];
    const struct probed_call call = hit->call == NO_ID
                                        ? (struct probed_call){0}
                                        : builder->profile->probes.calls.items[hit->call];
    totals->hits++;
    totals->endings[call.ending]++;
    totals->times.exclusive_ns += call.times.exclusive_ns;
    totals->times.exclusive_cpu_ns += call.times.exclusive_cpu_ns;
    totals->times.exclusive_correction_ns += call.times.exclusive_correction_ns;
    totals->times.exclusive_unseen_ns += call.times.exclusive_unseen_ns;
    totals->times.preempted_ns += call.times.preempted_ns;
    if (totals->probe.kind == PROBE_USDT)
        add_values(builder, hit);
    if (!hit->is_outermost)
        return;
    totals->outermost++;
    totals->times.inclusive_ns += call.times.inclusive_ns;
    totals->times.inclusive_correction_ns += call.times.inclusive_correction_ns;
    totals->times.inclusive_unseen_ns += call.times.inclusive_unseen_ns;
    struct ranked_stack *rank = rank_of(builder, hit->probe, hit->stack, hit->stack);
    rank->hits++;
    rank->inclusive += call.times.inclusive_ns;
    if (hit->call == NO_ID)
        return;
    totals->timed_calls++;
    vec_push(&builder->calls,
             (struct ranked_call){call.times.inclusive_ns, hit->probe,
                                  (uint32_t)(hit - builder->profile->probes.hits.items)});
}

/* A stall of the CPU that struck within a probe is no part of the function. */
static struct corrected_time corrected(const struct probe_log *log, int64_t ns,
                                       int64_t correction_ns, int64_t unseen_ns)
{
    const double uncertainty_ns =
        log->cost_uncertainty * (double)correction_ns + (double)MIN_OF(unseen_ns, correction_ns);
    return (struct corrected_time){(uint64_t)MAX_OF(ns, 0),
                                   (uint64_t)MIN_OF(MAX_OF(uncertainty_ns, 0), 0x1p62)};
}

static int compare_calls(const void *left, const void *right)
{
    const struct ranked_call *a = left;
    const struct ranked_call *b = right;
    return COMPARE(a->probe, b->probe) ?: COMPARE(a->ns, b->ns) ?: COMPARE(b->hit, a->hit);
}

static uint64_t elapsed_ns(const struct slow_call *call)
{
    return call->range.to_ns - call->range.from_ns;
}

/* `calls` are the probe's, the shortest first. */
static void rank_calls(struct probe_totals *totals, const struct probe_log *log,
                       const struct ranked_call *calls)
{
    static const unsigned percents[CALL_PERCENTILES] = {50, 90, 99, 100};
    const size_t count = totals->timed_calls;
    for (size_t i = 0; i < CALL_PERCENTILES; i++) {
        const struct probe_hit *hit =
            &log->hits.items[calls[(count * percents[i] + 99) / 100 - 1].hit];
        const struct call_times *times = &log->calls.items[hit->call].times;
        totals->percentiles[i] = corrected(log, times->inclusive_ns, times->inclusive_correction_ns,
                                           times->inclusive_unseen_ns);
    }
    const struct corrected_time median = totals->percentiles[CALL_P50];
    struct slow_call longest = {0};
    for (size_t rank = 0; rank < count; rank++) {
        const struct slow_call call =
            slow_call_of(log, &log->hits.items[calls[count - 1 - rank].hit]);
        if (rank < MAX_SLOW_CALLS) {
            vec_push(&totals->slowest, call);
            /* An interrupt is enough to make a short call last many times as long. */
            totals->outlier_count += call.duration_ns > 2 * median.ns + LONGEST_INTERRUPT_NS;
        }
        longest = elapsed_ns(&call) > elapsed_ns(&longest) ? call : longest;
    }
    if (longest.preempted_ns > totals->percentiles[CALL_MAX].ns + LONGEST_INTERRUPT_NS &&
        longest.range.from_ns != totals->slowest.items[0].range.from_ns)
        totals->most_delayed = longest;
}

static void rank_all_calls(struct builder *builder)
{
    vec_sort(&builder->calls, compare_calls);
    for (size_t first = 0; first < builder->calls.count;) {
        const struct ranked_call *calls = &builder->calls.items[first];
        struct probe_totals *totals = &builder->report->probes.items[calls->probe];
        rank_calls(totals, &builder->profile->probes, calls);
        first += totals->timed_calls;
    }
}

static void explain_slow_calls(struct probe_report *report, const struct profile *profile)
{
    CLEANUP(thread_histories_free)
    struct thread_histories histories = thread_histories_of(profile);
    report->has_waits = histories.has_waits;
    vec_foreach (cost, &profile->costs)
        report->has_several_threads |= profile->threads.items[cost->thread].tid !=
                                       profile->threads.items[profile->costs.items[0].thread].tid;
    vec_foreach (totals, &report->probes)
        vec_foreach (call, &totals->slowest)
            slow_call_explain(call, &histories);
}

static void free_totals(struct probe_totals *totals)
{
    vec_free(&totals->stacks);
    vec_foreach (call, &totals->slowest)
        slow_call_free(call);
    vec_free(&totals->slowest);
    for (size_t i = 0; i < MAX_PROBE_ARGUMENTS; i++)
        vec_free(&totals->values[i]);
}

static bool keep_named(struct probe_report *report, const string_vec *names, struct error *error)
{
    AUTO_FREE bool *is_kept = xcalloc(report->probes.count, sizeof *is_kept);
    vec_foreach (name, names) {
        struct nearest_names nearest = {.typed = *name};
        bool found = false;
        for (size_t i = 0; i < report->probes.count; i++) {
            nearest_names_offer(&nearest, report->probes.items[i].probe.name);
            if (function_name_matches(report->probes.items[i].probe.name, *name))
                is_kept[i] = found = true;
        }
        AUTO_BUFFER byte_buffer advice = {0};
        nearest_names_describe(&nearest, &advice);
        if (!found)
            return error_set(error, ERROR_UNSUPPORTED, "the recording has no probe '%s'%s", *name,
                             advice.count ? buffer_text(&advice) : "; record it with --probe");
    }
    size_t count = 0;
    for (size_t i = 0; i < report->probes.count; i++) {
        if (is_kept[i] || !names->count)
            report->probes.items[count++] = report->probes.items[i];
        else
            free_totals(&report->probes.items[i]);
    }
    report->probes.count = count;
    return true;
}

static bool add_probes(struct builder *builder, const string_vec *names, struct error *error)
{
    const struct probe_log *log = &builder->profile->probes;
    if (!log->probes.count)
        return error_set(error, ERROR_UNSUPPORTED,
                         "the recording has no probes; record with --probe FUNC, --usdt "
                         "PROVIDER:NAME or --trace");
    vec_foreach (probe, &log->probes)
        vec_push(&builder->report->probes, (struct probe_totals){.probe = *probe});
    vec_foreach (hit, &log->hits)
        add_hit(builder, hit);
    builder->report->spans = probe_spans_find(log);
    rank_all_calls(builder);
    if (!keep_named(builder->report, names, error))
        return false;
    explain_slow_calls(builder->report, builder->profile);
    return true;
}

/* By stack: the stack that ends with the outermost real call of a matched function, or zero. */
static uint32_t *find_outermost_calls(const struct profile *profile, const bool *matched)
{
    uint32_t *outermost = xcalloc(profile->stacks.nodes.count, sizeof *outermost);
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        const struct profile_frame *frame = &profile->frames.items[node.item];
        outermost[stack] = outermost[node.caller]
                               ?: matched[frame->function] && !frame_is_inlined(frame) ? stack
                                                                                       : 0;
    }
    return outermost;
}

/* Also marks the function's frames in `owners`, a list by function. */
static void add_traced_function(struct builder *builder, uint32_t probe, const bool *matched,
                                uint32_t *owners)
{
    const struct profile *profile = builder->profile;
    const struct stack_node *nodes = profile->stacks.nodes.items;
    struct probe_totals *totals = &builder->report->probes.items[probe];
    AUTO_FREE uint32_t *outermost = find_outermost_calls(profile, matched);
    for (size_t i = 0; i < profile->functions.count; i++)
        owners[i] = matched[i] ? probe + 1 : owners[i];
    vec_foreach (cost, &profile->costs) {
        const uint32_t outer = outermost[cost->stack];
        if (cost->event != profile->trace.event || !outer)
            continue;
        const uint32_t called = profile_without_inlined(profile, cost->stack);
        const uint64_t calls =
            matched[profile->frames.items[nodes[called].item].function] ? cost->calls : 0;
        struct ranked_stack *rank = rank_of(builder, probe, nodes[outer].caller, outer);
        totals->hits += calls;
        totals->outermost += called == outer ? calls : 0;
        rank->hits += called == outer ? calls : 0;
        totals->times.inclusive_ns += (int64_t)cost->weight;
        rank->inclusive += (int64_t)cost->weight;
    }
}

static void add_traced_exclusive(struct builder *builder, const uint32_t *owners)
{
    const struct profile *profile = builder->profile;
    AUTO_FREE uint32_t *innermost = xcalloc(profile->stacks.nodes.count, sizeof *innermost);
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        const struct profile_frame *frame = &profile->frames.items[node.item];
        innermost[stack] =
            (frame_is_inlined(frame) ? 0 : owners[frame->function]) ?: innermost[node.caller];
    }
    vec_foreach (cost, &profile->costs)
        if (cost->event == profile->trace.event && innermost[cost->stack])
            builder->report->probes.items[innermost[cost->stack] - 1].times.exclusive_ns +=
                (int64_t)cost->weight;
}

static bool add_from_trace(struct builder *builder, const string_vec *names, struct error *error)
{
    const struct profile *profile = builder->profile;
    struct probe_report *report = builder->report;
    report->is_from_trace = true;
    report->counts_instructions =
        profile->events.items[profile->trace.event].unit != UNIT_NANOSECONDS;
    if (!names->count)
        return error_set(error, ERROR_USAGE,
                         "a branch trace has every function; name those to show with --probe FUNC");
    AUTO_FREE uint32_t *owners = xcalloc(profile->functions.count, sizeof *owners);
    vec_foreach (name, names) {
        AUTO_FREE bool *matched = xcalloc(profile->functions.count, sizeof *matched);
        if (!profile_match_functions(profile, *name, matched, error))
            return false;
        vec_push(&report->probes,
                 (struct probe_totals){.probe = {*name, PROBE_FUNCTION, .is_timed = true}});
        add_traced_function(builder, (uint32_t)report->probes.count - 1, matched, owners);
    }
    add_traced_exclusive(builder, owners);
    return true;
}

static int compare_stacks(const void *left, const void *right)
{
    const struct ranked_stack *a = left;
    const struct ranked_stack *b = right;
    return COMPARE(b->inclusive, a->inclusive) ?: COMPARE(b->hits, a->hits) ?: COMPARE(a->stack, b->stack);
}

static int compare_values(const void *left, const void *right)
{
    const struct ranked_value *a = left;
    const struct ranked_value *b = right;
    if (a->hits != b->hits || a->value.kind != b->value.kind)
        return COMPARE(b->hits, a->hits) ?: COMPARE(a->value.kind, b->value.kind);
    return a->value.kind == ARGUMENT_TEXT ? strcmp(a->value.text, b->value.text)
                                          : COMPARE(a->value.bits, b->value.bits);
}

static void finish_totals(struct probe_totals *totals, const struct probe_log *log)
{
    struct call_times *times = &totals->times;
    times->exclusive_ns = MAX_OF(times->exclusive_ns, 0);
    times->exclusive_cpu_ns = MAX_OF(times->exclusive_cpu_ns, 0);
    times->inclusive_ns = MAX_OF(times->inclusive_ns, totals->outermost ? times->exclusive_ns : 0);
    totals->inclusive = corrected(log, times->inclusive_ns, times->inclusive_correction_ns,
                                  times->inclusive_unseen_ns);
    totals->exclusive = corrected(log, times->exclusive_ns, times->exclusive_correction_ns,
                                  times->exclusive_unseen_ns);
    vec_foreach (rank, &totals->stacks)
        rank->inclusive = MAX_OF(rank->inclusive, 0);
    vec_sort(&totals->stacks, compare_stacks);
    for (size_t i = 0; i < totals->argument_count; i++)
        vec_sort(&totals->values[i], compare_values);
}

bool probe_report_build(struct probe_report *report, const struct profile *profile,
                        const string_vec *names, struct error *error)
{
    *report = (struct probe_report){0};
    struct builder builder = {report, profile, .line_stacks = find_line_stacks(profile)};
    const bool succeeded = profile->trace.kind ? add_from_trace(&builder, names, error)
                                               : add_probes(&builder, names, error);
    vec_foreach (totals, &report->probes)
        finish_totals(totals, &profile->probes);
    free(builder.line_stacks);
    id_map_free(&builder.stack_index);
    id_map_free(&builder.value_index);
    vec_free(&builder.calls);
    return succeeded;
}

void probe_report_free(struct probe_report *report)
{
    vec_foreach (totals, &report->probes)
        free_totals(totals);
    vec_free(&report->probes);
    probe_spans_free(&report->spans);
}
