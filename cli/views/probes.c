#include "cli/views/probes.h"

#include "cli/terminal/terminal.h"
#include "cli/views/slow_calls.h"
#include "core/base/text.h"

#include <stdio.h>

enum {
    DEFAULT_STACKS = 5,
    DETAILED_PROBES = 8,
    FRAMES_SHOWN = 16, /* enough to get through a runtime to the line that called it */
    VALUES_SHOWN = 5,
    BAR_WIDTH = 40,
};

void describe_breakpoints(const struct probe_log *log, byte_buffer *out)
{
    const struct breakpoint_account *account = &log->breakpoints;
    if (!account->slots)
        return;
    buffer_append_text(out, " The probes were hardware breakpoints");
    if (account->longest_delay_ns)
        buffer_printf(out,
                      ", set within %s of their file's mapping; a call before that is not counted",
                      duration_text(account->longest_delay_ns).text);
    buffer_append_text(out, ".");
    if (*account->left_out)
        buffer_printf(out, " There are only %u, which left out %s.", account->slots,
                      account->left_out);
    if (account->missed_processes)
        buffer_printf(out, " %s process%s ran wholly or partly without them.",
                      count_text(account->missed_processes).text,
                      account->missed_processes == 1 ? "" : "es");
    if (account->unknown_values)
        buffer_printf(out,
                      " %s target%s or argument%s in writable memory could not be read at the hit; "
                      "sudo would give them.",
                      count_text(account->unknown_values).text, plural(account->unknown_values),
                      plural(account->unknown_values));
}

void describe_probe_losses(const struct probe_log *log, byte_buffer *out)
{
    if (log->lost_hits)
        buffer_printf(out, "%s hit%s lost, so counts are too low.", count_text(log->lost_hits).text,
                      log->lost_hits == 1 ? " was" : "s were");
    else
        buffer_append_text(out, "No hits lost.");
    if (log->lost_stacks)
        buffer_printf(out,
                      " %s came too fast for a whole backtrace, and count with their nearest "
                      "callers only; --call-graph dwarf,4096 makes room for more.",
                      count_text(log->lost_stacks).text);
    describe_breakpoints(log, out);
}

void add_frame_place(struct table *table, const struct profile *profile, uint32_t frame)
{
    const struct profile_frame *place = &profile->frames.items[frame];
    table_add(table, "%s", profile_function_of(profile, frame)->module);
    if (place->file)
        table_add(table, "%s:%u", path_base_name(place->file), place->line);
    else
        table_add(table, "%s", "");
}

static void add_blanks(struct table *table, size_t count)
{
    while (count--)
        table_add(table, "%s", "");
}

static struct short_text cost_text(const struct view *view, int64_t cost)
{
    return view->report->probes.counts_instructions ? count_text((uint64_t)cost)
                                                    : duration_text((uint64_t)cost);
}

static void print_evidence(const struct view *view)
{
    const struct probe_log *log = &view->profile->probes;
    if (view->report->probes.is_from_trace) {
        print_summary(view);
        if (view->report->probes.counts_instructions)
            puts("This trace has no time, so inclusive and exclusive costs are instructions.");
        return;
    }
    print_target(view);
    AUTO_BUFFER byte_buffer text = {0};
    buffer_printf(&text, "%s hit%s of %zu probe%s. ", count_text(log->hits.count).text,
                  plural(log->hits.count), log->probes.count, plural(log->probes.count));
    describe_probe_losses(log, &text);
    if (log->calls.count && log->call_cost_ns)
        buffer_printf(&text,
                      " Probes add about %s to a call (+/-%.0f%%), which is taken off the times; "
                      "Correction is the part taken off Exclusive.",
                      duration_text(log->call_cost_ns).text, 100 * log->cost_uncertainty);
    else if (log->calls.count)
        buffer_append_text(&text, " Times include the cost of probes, which was not measured.");
    print_wrapped(buffer_text(&text), view->width);
}

static void add_time(struct table *table, const struct view *view, struct corrected_time time)
{
    if (is_too_short_to_measure(time))
        table_add(table, "%s", corrected_time_text(time).text);
    else if (time.uncertainty_ns > time.ns / 200)
        table_add(table, "%s +/- %s", duration_text(time.ns).text,
                  duration_text(time.uncertainty_ns).text);
    else
        table_add(table, "%s", cost_text(view, (int64_t)time.ns).text);
}

static void add_times(struct table *table, const struct view *view,
                      const struct probe_totals *totals)
{
    const int64_t correction_ns = totals->times.exclusive_correction_ns;
    add_time(table, view, totals->inclusive);
    add_time(table, view, totals->exclusive);
    table_add(table, "%s", correction_ns > 0 ? duration_text((uint64_t)correction_ns).text : "");
}

static void explain_bounds(const struct view *view)
{
    bool has_bounds = false;
    vec_foreach (totals, &view->report->probes.probes)
        has_bounds |= is_too_short_to_measure(totals->inclusive) ||
                      is_too_short_to_measure(totals->exclusive) ||
                      is_too_short_to_measure(totals->percentiles[CALL_P50]);
    if (has_bounds)
        print_wrapped("A time after < is too short to measure beside the cost of probes. For such "
                      "code, sample without probes, or probe only a caller.",
                      view->width);
}

static void print_totals(const struct view *view)
{
    static const struct table_column columns[] = {
        {.title = "Hits", .is_number = true},       {.title = "Outermost", .is_number = true},
        {.title = "Inclusive", .is_number = true},  {.title = "Exclusive", .is_number = true},
        {.title = "Correction", .is_number = true}, {.title = "Probe", .min_width = 30}};
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    size_t silent = 0;
    vec_foreach (totals, &view->report->probes.probes) {
        if (!totals->hits && view->report->probes.probes.count > DETAILED_PROBES) {
            silent++;
            continue;
        }
        table_add(&table, "%s", count_text(totals->hits).text);
        table_add(&table, "%s",
                  totals->probe.kind == PROBE_FUNCTION ? count_text(totals->outermost).text : "");
        if (totals->probe.is_timed)
            add_times(&table, view, totals);
        else
            add_blanks(&table, 3);
        table_add(&table, "%s", totals->probe.name);
    }
    putchar('\n');
    if (table.cells.count)
        table_print(&table, view->width);
    if (silent)
        printf("%zu probe%s never fired.\n", silent, plural(silent));
}

void print_histogram(const struct view *view, const struct span_kind *kind)
{
    span_histogram histogram = span_histogram_build(kind);
    uint64_t most = 1;
    vec_foreach (bucket, &histogram)
        most = MAX_OF(most, bucket->count);
    AUTO_FREE char *title = xasprintf("Durations of %s:", kind->name);
    putchar('\n');
    print_wrapped(title, view->width);
    vec_foreach (bucket, &histogram) {
        printf("%9s to %-9s %9s ", duration_text(bucket->from_ns).text,
               duration_text(2 * bucket->from_ns).text, count_text(bucket->count).text);
        for (uint64_t i = 0; i * most < bucket->count * BAR_WIDTH; i++)
            putchar('#');
        putchar('\n');
    }
    vec_free(&histogram);
}

void add_span_figures(struct table *table, const struct span_kind *kind)
{
    static const unsigned percents[] = {50, 90, 99, 100};
    table_add(table, "%s", count_text(kind->durations_ns.count).text);
    table_add(table, "%s", duration_text(kind->total_ns).text);
    for (size_t i = 0; i < ARRAY_COUNT(percents); i++)
        table_add(table, "%s", duration_text(span_percentile_ns(kind, percents[i])).text);
}

static void print_spans(const struct view *view)
{
    static const struct table_column columns[] = {
        {.title = "Spans", .is_number = true},    {.title = "Total", .is_number = true},
        {.title = "Median", .is_number = true},   {.title = "90%", .is_number = true},
        {.title = "99%", .is_number = true},      {.title = "Longest", .is_number = true},
        {.title = "Unpaired", .is_number = true}, {.title = "Span", .min_width = 30}};
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    vec_foreach (kind, &view->report->probes.spans.kinds) {
        if (!kind->durations_ns.count && !kind->unpaired)
            continue;
        add_span_figures(&table, kind);
        table_add(&table, "%s", kind->unpaired ? count_text(kind->unpaired).text : "");
        table_add(&table, "%s", kind->name);
    }
    if (!table.cells.count)
        return;
    putchar('\n');
    table_print(&table, view->width);
    vec_foreach (kind, &view->report->probes.spans.kinds)
        if (kind->durations_ns.count > 1)
            print_histogram(view, kind);
}

static void print_heading(const struct view *view, const struct probe_totals *totals)
{
    static const char *const remarks[CALL_ENDINGS] = {
        [CALL_THREW] = "ended by an exception",
        [CALL_JUMPED_AWAY] = "ended in a tail call whose time is not included",
        [CALL_ABANDONED] = "left without returning, and timed until last seen",
        [CALL_UNFINISHED] = "still running at the end",
    };
    AUTO_BUFFER byte_buffer text = {0};
    buffer_printf(&text, "%s: %s hit%s", totals->probe.name, count_text(totals->hits).text,
                  plural(totals->hits));
    if (is_too_short_to_measure(totals->inclusive))
        buffer_append_text(&text, "; too short to measure");
    for (size_t i = 0; i < CALL_ENDINGS; i++)
        if (remarks[i] && totals->endings[i])
            buffer_printf(&text, "; %s %s", count_text(totals->endings[i]).text, remarks[i]);
    if (totals->times.preempted_ns > totals->times.exclusive_ns / 100)
        buffer_printf(&text, "; preempted for %s, which is not in its times",
                      duration_text((uint64_t)totals->times.preempted_ns).text);
    putchar('\n');
    print_wrapped(buffer_text(&text), view->width);
}

static void print_values(const struct view *view, const struct probe_totals *totals)
{
    static const struct table_column columns[] = {{.title = "Argument", .min_width = 8},
                                                  {.title = "Hits", .is_number = true},
                                                  {.title = "Value", .min_width = 20}};
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    for (size_t i = 0; i < totals->argument_count; i++) {
        const ranked_values *values = &totals->values[i];
        uint64_t others = 0;
        for (size_t rank = 0; rank < values->count; rank++) {
            if (rank >= VALUES_SHOWN) {
                others += values->items[rank].hits;
                continue;
            }
            AUTO_BUFFER byte_buffer text = {0};
            probe_argument_append(&values->items[rank].value, &text);
            if (rank)
                add_blanks(&table, 1);
            else
                table_add(&table, "arg%zu", i + 1);
            table_add(&table, "%s", count_text(values->items[rank].hits).text);
            table_add(&table, "%s", buffer_text(&text));
        }
        if (!others)
            continue;
        add_blanks(&table, 1);
        table_add(&table, "%s", count_text(others).text);
        table_add(&table, "(%s more)", count_text(values->count - VALUES_SHOWN).text);
    }
    if (table.cells.count)
        table_print(&table, view->width);
}

static void add_backtrace(struct table *table, const struct view *view,
                          const struct probe_totals *totals, const struct ranked_stack *rank,
                          const bool *is_thread_start)
{
    const struct profile *profile = view->profile;
    const struct stack_node *nodes = profile->stacks.nodes.items;
    const uint32_t callers = nodes[rank->stack].caller;
    const uint32_t first = totals->probe.kind == PROBE_FUNCTION && callers ? callers : rank->stack;
    size_t depth = 0;
    for (uint32_t stack = first; stack && (stack == first || !is_thread_start[stack]);
         stack = nodes[stack].caller, depth++) {
        if (depth == (view->row_limit ? UINT32_MAX : FRAMES_SHOWN)) {
            add_blanks(table, 2);
            table_add(table, "... (--limit N shows whole stacks)")->indent = 1;
            add_blanks(table, 2);
            break;
        }
        table_add(table, "%s", depth ? "" : count_text(rank->hits).text);
        table_add(table, "%s",
                  depth || !totals->probe.is_timed || is_too_short_to_measure(totals->inclusive)
                      ? ""
                      : cost_text(view, rank->inclusive).text);
        struct table_cell *cell =
            table_add(table, "%s", profile_function_of(profile, nodes[stack].item)->shown_name);
        cell->indent = depth > 0;
        cell->note =
            frame_is_inlined(&profile->frames.items[nodes[stack].item]) ? " [inlined]" : NULL;
        add_frame_place(table, profile, nodes[stack].item);
    }
}

static void print_backtraces(const struct view *view, const struct probe_totals *totals,
                             const bool *is_thread_start)
{
    const struct table_column columns[] = {
        {.title = totals->probe.kind == PROBE_FUNCTION ? "Outermost" : "Hits", .is_number = true},
        {.title = "Inclusive", .is_number = true},
        {.title = totals->probe.kind == PROBE_FUNCTION ? "Called from" : "Stack",
         .fitting = FIT_FUNCTION,
         .min_width = 40},
        {.title = "Module", .min_width = 12},
        {.title = "Source", .fitting = FIT_START, .min_width = 20}};
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    const size_t shown = MIN_OF(totals->stacks.count, view->row_limit ?: DEFAULT_STACKS);
    for (size_t i = 0; i < shown; i++)
        add_backtrace(&table, view, totals, &totals->stacks.items[i], is_thread_start);
    if (shown)
        table_print(&table, view->width);
    if (shown < totals->stacks.count)
        printf("%s more backtrace%s (--limit N)\n", count_text(totals->stacks.count - shown).text,
               plural(totals->stacks.count - shown));
}

void print_probes(const struct view *view)
{
    print_evidence(view);
    print_totals(view);
    print_call_durations(view);
    explain_bounds(view);
    print_spans(view);
    AUTO_FREE bool *is_thread_start = profile_mark_thread_starts(view->profile);
    size_t detailed = 0;
    vec_foreach (totals, &view->report->probes.probes) {
        if (!totals->hits)
            continue;
        if (detailed++ == DETAILED_PROBES && !view->row_limit) {
            puts("\nFor the arguments and backtraces of the others, add --probe NAME.");
            break;
        }
        print_heading(view, totals);
        print_slow_calls(view, totals);
        print_values(view, totals);
        print_backtraces(view, totals, is_thread_start);
    }
}
