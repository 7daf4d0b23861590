#include "cli/views/comparison.h"

#include "cli/terminal/layout.h"
#include "cli/views/view.h"
#include "core/base/text.h"
#include "formats/json.h"

#include <math.h>

#define NOISE_MARK "~"

enum {
    TARGETS_SHOWN = 4,
    GROWN_FUNCTIONS_SHOWN = 5,
};

static const struct profile_event *event_of(const struct analysis *analysis)
{
    return selection_event(&analysis->selection);
}

static bool weighs_time(const struct comparison_view *view)
{
    return event_of(&view->runs[0])->unit == UNIT_NANOSECONDS;
}

static struct short_text weight_text(uint64_t weight, bool is_time)
{
    return weight == 0 ? (struct short_text){"0"}
           : is_time   ? duration_text(weight)
                       : count_text(weight);
}

static enum style style_of_change(struct change change)
{
    return !change_is_real(change) ? STYLE_FAINT : change.new > change.old ? STYLE_HOT : STYLE_GOOD;
}

static const char *noise_mark(struct change change)
{
    return change.old != change.new && !change_is_real(change) ? NOISE_MARK : "";
}

/* Old, new, and the change as a share of the old. */
static void add_change(struct table *table, struct change change, bool is_time)
{
    table_add(table, "%s", weight_text(change.old, is_time).text);
    table_add(table, "%s", weight_text(change.new, is_time).text);
    const char *mark = noise_mark(change);
    if (change.old == change.new)
        table_add(table, "=");
    else if (change.old == 0 || change.new == 0)
        table_add(table, "%s%s", mark, change.old ? "gone" : "new");
    else
        table_add(table, "%s%+.1f%%", mark, 100 * change_amount(change) / (double)change.old);
    vec_last(&table->cells)->style = style_of_change(change);
}

static void add_impact(struct table *table, const struct comparison_view *view,
                       struct change change)
{
    if (change.old == change.new)
        table_add(table, "=");
    else
        table_add(table, "%s%+.1f%%", noise_mark(change), change_percent(view->comparison, change));
    vec_last(&table->cells)->style = style_of_change(change);
}

struct run_figures {
    uint64_t samples;
    uint64_t weight;
    uint64_t lost;
};

static struct run_figures figures_of(const struct analysis *analysis)
{
    const struct profile_totals totals =
        profile_event_totals(&analysis->selection.profile, analysis->selection.event);
    return (struct run_figures){totals.samples, totals.weight, analysis->selection.profile.lost};
}

struct side_figures {
    const struct analysis *runs;
    size_t count;
    struct run_figures usual; /* the mean weight, but all samples and all losses */
    uint64_t least_weight;
    uint64_t most_weight;
    bool has_gaps;
};

static struct side_figures side_figures_of(const struct comparison_view *view, enum side side)
{
    struct side_figures all = {.runs = &view->runs[first_run(view->comparison->runs, side)],
                               .count = runs_on(view->comparison->runs, side),
                               .least_weight = UINT64_MAX};
    unsigned __int128 weight = all.count / 2;
    for (size_t i = 0; i < all.count; i++) {
        const struct run_figures run = figures_of(&all.runs[i]);
        weight += run.weight;
        all.usual.samples += run.samples;
        all.usual.lost += run.lost;
        all.least_weight = MIN_OF(all.least_weight, run.weight);
        all.most_weight = MAX_OF(all.most_weight, run.weight);
        all.has_gaps |= trace_gap_count(&all.runs[i].selection.profile.trace.gaps) > 0;
    }
    all.usual.weight = (uint64_t)(weight / MAX_OF(all.count, 1));
    return all;
}

static void print_side(const struct comparison_view *view, enum side side)
{
    const struct side_figures all = side_figures_of(view, side);
    const struct analysis *analysis = all.runs;
    const bool is_time = event_of(analysis)->unit == UNIT_NANOSECONDS;
    AUTO_BUFFER byte_buffer text = {0};
    buffer_printf(&text, "%s %s", side == SIDE_OLD ? "Old" : "New", analysis->input);
    if (all.count > 1)
        buffer_printf(&text, " and %zu more", all.count - 1);
    buffer_printf(&text, ": %s %s%s", weight_text(all.usual.weight, is_time).text,
                  is_time ? "of " : "", event_of(analysis)->name);
    if (all.count > 1)
        buffer_printf(&text, " a run (%s to %s)", weight_text(all.least_weight, is_time).text,
                      weight_text(all.most_weight, is_time).text);
    if (all.usual.samples)
        buffer_printf(&text, " in %s sample%s", count_text(all.usual.samples).text,
                      plural(all.usual.samples));
    if (all.usual.lost)
        buffer_printf(&text, ", %s lost", count_text(all.usual.lost).text);
    if (all.has_gaps)
        buffer_append_text(&text, ", with gaps");
    if (analysis->selection.profile.target)
        buffer_printf(&text, "; %s", analysis->selection.profile.target);
    AUTO_BUFFER byte_buffer line = {0};
    append_fitted(&line, buffer_text(&text), view->width, FIT_END);
    puts(buffer_text(&line));
}

static void print_verdict(const struct comparison_view *view)
{
    const struct change total = view->comparison->total;
    AUTO_BUFFER byte_buffer text = {0};
    const bool has_spread = view->comparison->runs.all > SIDE_COUNT;
    const char *noise = has_spread ? "the noise of these runs" : "sampling noise";
    if (view->is_scaled)
        buffer_append_text(&text, has_spread ? "Every run is scaled to the old total."
                                             : "The new weights are scaled to the old total.");
    else if (total.old == total.new)
        buffer_append_text(&text, "The total is the same.");
    else
        buffer_printf(&text, "The total %s by %.1f%%%s%s.", total.new > total.old ? "rose" : "fell",
                      fabs(change_percent(view->comparison, total)),
                      change_is_real(total) ? "" : ", which is within ",
                      change_is_real(total) ? "" : noise);
    if (has_spread)
        buffer_append_text(&text, " Weights are means.");
    if (total.margin > 0 || has_spread)
        buffer_printf(&text, " " NOISE_MARK " marks a change within %s.", noise);
    else
        buffer_append_text(&text, " Nothing was sampled, so there is no sampling noise.");
    print_wrapped(buffer_text(&text), view->width);
}

static void append_range(byte_buffer *text, uint64_t low, uint64_t high)
{
    buffer_append_text(text, count_text(low).text);
    if (high != low)
        buffer_printf(text, " to %s", count_text(high).text);
}

static void print_all_misses(const struct comparison_view *view)
{
    const struct compared_misses misses = view->comparison->misses;
    const struct change change = misses_change(misses);
    AUTO_BUFFER byte_buffer text = {0};
    buffer_printf(&text, "Estimated mispredictions of dispatch %s: ",
                  !change_is_real(change)   ? "are much the same"
                  : change.new > change.old ? "rose"
                                            : "fell");
    append_range(&text, misses.low.old, misses.high.old);
    buffer_append_text(&text, " before, and ");
    append_range(&text, misses.low.new, misses.high.new);
    buffer_append_text(&text, " now.");
    print_wrapped(buffer_text(&text), view->width);
}

static void print_rest(struct left_out others)
{
    const size_t count = others.count;
    if (others.real_count)
        printf("%s more, %s beyond noise (--limit N)\n", count_text(count).text,
               count_text(others.real_count).text);
    else if (count)
        printf("%s more, all within noise (--limit N)\n", count_text(count).text);
}

static void print_functions(const struct comparison_view *view,
                            const struct comparison_digest *digest)
{
    static const struct table_column columns[] = {
        {.title = "Impact", .is_number = true},
        {.title = "Old self", .is_number = true},
        {.title = "New self", .is_number = true},
        {.title = "Change", .is_number = true},
        {.title = "With callees", .is_number = true},
        {.title = "Function", .fitting = FIT_FUNCTION, .min_width = 40},
        {.title = "Module", .fitting = FIT_END, .min_width = 12},
    };
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    vec_foreach (chosen, &digest->functions) {
        const struct compared_function *row = *chosen;
        add_impact(&table, view, row->self);
        add_change(&table, row->self, weighs_time(view));
        add_impact(&table, view, row->total);
        table_add(&table, "%s", row->function->shown_name);
        table_add(&table, "%s", row->function->module);
    }
    putchar('\n');
    if (digest->functions.count == 0) {
        puts("No function's own cost has changed.");
        return;
    }
    table_print(&table, view->width);
    print_rest(digest->other_functions);
    print_wrapped("Impact and With callees are shares of the old total.", view->width);
}

static void add_callers(struct table *table, const struct comparison_view *view,
                        const struct compared_function *row, const struct grown_callers *callers)
{
    const size_t name_width = view->width / 4;
    AUTO_BUFFER byte_buffer chain = {0};
    append_fitted(&chain, row->function->shown_name, name_width, FIT_FUNCTION);
    for (size_t i = 0; i < callers->count; i++) {
        /* The last one is what sets the growth apart. */
        if (i > 0 && i + 1 < callers->count && callers->count > 3) {
            buffer_append_text(&chain, i == 1 ? " < " ELLIPSIS : "");
            continue;
        }
        buffer_append_text(&chain, " < ");
        append_fitted(&chain, callers->functions[i]->shown_name, name_width, FIT_FUNCTION);
    }
    add_impact(table, view, callers->self);
    add_change(table, callers->self, weighs_time(view));
    table_add(table, "%s", buffer_text(&chain));
}

static void print_callers(const struct comparison_view *view,
                          const struct comparison_digest *digest)
{
    static const struct table_column columns[] = {
        {.title = "Impact", .is_number = true},
        {.title = "Old self", .is_number = true},
        {.title = "New self", .is_number = true},
        {.title = "Change", .is_number = true},
        {.title = "What grew, and under which callers", .min_width = 40},
    };
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    size_t left = view->row_limit == SIZE_MAX ? SIZE_MAX : GROWN_FUNCTIONS_SHOWN;
    for (size_t i = 0; i < digest->functions.count && left; i++) {
        const struct compared_function *row = digest->functions.items[i];
        vec_foreach (callers, &row->callers)
            add_callers(&table, view, row, callers);
        left -= row->callers.count > 0;
    }
    if (!table.cells.count)
        return;
    putchar('\n');
    table_print(&table, view->width);
}

static void add_misses(struct table *table, const char *end, struct change misses)
{
    add_change(table, misses, false);
    table_add(table, "mispredicted, %s estimate", end)->indent = 2;
    table_add(table, "%s", "");
    table_add(table, "%s", "");
}

static void add_site(struct table *table, const struct comparison_view *view,
                     const struct compared_site *site)
{
    const bool is_time = weighs_time(view) && view->evidence == EVIDENCE_CALL_STACKS;
    const struct dispatch_site *old = site->sites[SIDE_OLD], *new = site->sites[SIDE_NEW];
    add_change(table, site->weight, is_time);
    table_add(table, "%s", site->shown_function)->style = STYLE_TITLE;
    if (site->file)
        table_add(table, "%s:%u", path_base_name(site->file),
                  site->lines[new ? SIDE_NEW : SIDE_OLD]);
    else
        table_add(table, "%s", "");
    const uint32_t *counts = site->target_counts;
    if (old && new &&counts[SIDE_OLD] != counts[SIDE_NEW])
        table_add(table, "%u -> %u", counts[SIDE_OLD], counts[SIDE_NEW]);
    else
        table_add(table, "%u", counts[old ? SIDE_OLD : SIDE_NEW]);

    if (change_is_real(misses_change(site->misses))) {
        add_misses(table, "low", site->misses.low);
        add_misses(table, "high", site->misses.high);
    }

    const size_t limit = view->row_limit == SIZE_MAX ? SIZE_MAX : TARGETS_SHOWN;
    for (size_t i = 0; i < MIN_OF(site->targets.count, limit); i++) {
        add_change(table, site->targets.items[i].weight, is_time);
        table_add(table, "%s", site->targets.items[i].shown_name)->indent = 2;
        table_add(table, "%s", "");
        table_add(table, "%s", "");
    }
}

static void print_sites(const struct comparison_view *view, const struct comparison_digest *digest)
{
    static const struct table_column columns[] = {
        {.title = "Old", .is_number = true},
        {.title = "New", .is_number = true},
        {.title = "Change", .is_number = true},
        {.title = "Dispatch site, and targets", .fitting = FIT_FUNCTION, .min_width = 40},
        {.title = "Source", .fitting = FIT_START, .min_width = 20},
        {.title = "Targets", .is_number = true},
    };
    static const char *const weights[] = {
        [EVIDENCE_CALL_STACKS] = ("the sampled cost of its targets and of looking them up, without "
                                  "any collection or compilation"),
        [EVIDENCE_BRANCH_STACKS] = "how often it is in the sampled branch stacks",
        [EVIDENCE_PROBES] = "how often probes saw it dispatch",
        [EVIDENCE_TRACE] = "how often it dispatched in the trace",
    };
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    vec_foreach (site, &digest->sites)
        add_site(&table, view, *site);
    if (digest->sites.count == 0) {
        if (view->comparison->sites.count || !view->shows_functions)
            puts("\nNo dispatch site has changed.");
        return;
    }
    putchar('\n');
    table_print(&table, view->width);
    print_rest(digest->other_sites);
    AUTO_FREE char *legend = xasprintf("A site's weight is %s.", weights[view->evidence]);
    print_wrapped(legend, view->width);
}

void print_comparison(const struct comparison_view *view)
{
    const size_t site_limit = view->shows_functions && view->row_limit != SIZE_MAX
                                  ? (view->row_limit + 2) / 3
                                  : view->row_limit;
    CLEANUP(comparison_digest_free)
    struct comparison_digest digest =
        comparison_digest_of(view->comparison, view->row_limit, site_limit);
    print_side(view, SIDE_OLD);
    print_side(view, SIDE_NEW);
    print_verdict(view);
    if (view->comparison->misses.high.old || view->comparison->misses.high.new)
        print_all_misses(view);
    if (view->shows_functions) {
        print_functions(view, &digest);
        print_callers(view, &digest);
    }
    print_sites(view, &digest);
}

static void write_change(struct json_writer *json, const char *key, struct change change)
{
    json_write_object_start(json, key);
    json_write_u64(json, "old", change.old);
    json_write_u64(json, "new", change.new);
    json_write_u64(json, "margin", (uint64_t)MIN_OF(change.margin, 0x1p63));
    json_write_bool(json, "significant", change_is_real(change));
    json_write_object_end(json);
}

static void write_figures(struct json_writer *json, const char *file, struct run_figures figures)
{
    json_write_text(json, "file", file);
    json_write_u64(json, "samples", figures.samples);
    json_write_u64(json, "period", figures.weight);
    json_write_u64(json, "lost", figures.lost);
}

static void write_side(struct json_writer *json, const struct comparison_view *view, enum side side)
{
    const struct side_figures all = side_figures_of(view, side);
    json_write_object_start(json, side == SIDE_OLD ? "old" : "new");
    write_figures(json, all.runs->input, all.usual);
    json_write_text(json, "target", all.runs->selection.profile.target);
    json_write_text(json, "event", event_of(all.runs)->name);
    json_write_array_start(json, "runs");
    for (size_t i = 0; i < all.count; i++) {
        json_write_object_start(json, NULL);
        write_figures(json, all.runs[i].input, figures_of(&all.runs[i]));
        json_write_object_end(json);
    }
    json_write_array_end(json);
    json_write_object_end(json);
}

static void write_callers(struct json_writer *json, const struct compared_function *row)
{
    json_write_array_start(json, "callers");
    vec_foreach (callers, &row->callers) {
        json_write_object_start(json, NULL);
        json_write_array_start(json, "functions");
        for (size_t i = 0; i < callers->count; i++)
            json_write_text(json, NULL, callers->functions[i]->name);
        json_write_array_end(json);
        write_change(json, "self", callers->self);
        json_write_object_end(json);
    }
    json_write_array_end(json);
}

static void write_misses(struct json_writer *json, const struct comparison *comparison,
                         struct compared_misses misses)
{
    if (!comparison->estimates_misses)
        return;
    json_write_object_start(json, "estimated_mispredictions");
    write_change(json, "low", misses.low);
    write_change(json, "high", misses.high);
    json_write_object_end(json);
}

static void write_site(struct json_writer *json, const struct comparison *comparison,
                       const struct compared_site *site)
{
    json_write_object_start(json, NULL);
    json_write_text(json, "function", site->function);
    json_write_text(json, "file", site->file);
    json_write_u64(json, "old_line", site->lines[SIDE_OLD]);
    json_write_u64(json, "line", site->lines[SIDE_NEW]);
    json_write_text(json, "kind", site->is_jump ? "jump" : "call");
    write_change(json, "weight", site->weight);
    write_misses(json, comparison, site->misses);
    json_write_array_start(json, "targets");
    vec_foreach (target, &site->targets) {
        json_write_object_start(json, NULL);
        json_write_text(json, "name", target->name);
        json_write_text(json, "signature",
                        target->shown_name == target->name ? NULL : target->shown_name);
        write_change(json, "weight", target->weight);
        json_write_object_end(json);
    }
    json_write_array_end(json);
    json_write_object_end(json);
}

void print_comparison_json(const struct comparison_view *view, const regressions *failures)
{
    struct json_writer writer = {.out = stdout};
    struct json_writer *json = &writer;
    json_write_object_start(json, NULL);
    write_side(json, view, SIDE_OLD);
    write_side(json, view, SIDE_NEW);
    write_change(json, "total", view->comparison->total);
    write_misses(json, view->comparison, view->comparison->misses);
    json_write_array_start(json, "functions");
    vec_foreach (row, &view->comparison->functions) {
        json_write_object_start(json, NULL);
        write_function_names(json, row->function);
        json_write_text(json, "module", row->function->module);
        write_change(json, "self", row->self);
        write_change(json, "total", row->total);
        write_callers(json, row);
        json_write_object_end(json);
    }
    json_write_array_end(json);
    json_write_text(json, "evidence", dispatch_evidence_name(view->evidence));
    json_write_array_start(json, "sites");
    vec_foreach (site, &view->comparison->sites)
        write_site(json, view->comparison, site);
    json_write_array_end(json);
    json_write_array_start(json, "regressions");
    vec_foreach (failure, failures)
        json_write_text(json, NULL, failure->function ?: "[total]");
    json_write_array_end(json);
    json_write_object_end(json);
    putchar('\n');
}
