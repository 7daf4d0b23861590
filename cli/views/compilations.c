#include "cli/views/compilations.h"

#include "cli/terminal/layout.h"
#include "core/base/text.h"

#include <stdio.h>

enum {
    DEFAULT_ROWS = 20
};

static bool has_inference(const struct view *view)
{
    return view->profile->compilations.has_phase[COMPILE_INFERENCE];
}

static void describe_gaps(const struct compile_log *log, byte_buffer *out)
{
    const struct compile_account *account = &log->account;
    buffer_append_text(out, " Breakpoints timed the compiler");
    if (account->longest_delay_ns)
        buffer_printf(out, " from %s after it was loaded",
                      duration_text(account->longest_delay_ns).text);
    buffer_append_text(out, "; times are elapsed ones, with any collections and waits.");
    if (account->lost_hits)
        buffer_printf(
            out, " %s of their hits %s lost, so methods may be missing or have another's time.",
            count_text(account->lost_hits).text, account->lost_hits == 1 ? "was" : "were");
    if (log->unfinished)
        buffer_printf(out, " %s compilation%s had no end, and %s left out.",
                      count_text(log->unfinished).text, plural(log->unfinished),
                      log->unfinished == 1 ? "is" : "are");
    if (account->missed_processes)
        buffer_printf(out, " Not every process got them in time.");
    if (account->obstacle)
        buffer_printf(out, " A part is missing: %s.", account->obstacle);
}

void describe_compilations(const struct view *view, byte_buffer *out)
{
    const struct compile_report *report = &view->report->compilations;
    buffer_printf(out, "Compiling %s method%s took %s", count_text(report->rows.count).text,
                  plural(report->rows.count), duration_text(report->totals.inclusive_ns).text);
    if (!has_inference(view) && report->compilations != report->rows.count)
        buffer_printf(out, ", in %s compilations", count_text(report->compilations).text);
    if (has_inference(view))
        buffer_printf(out, ": inference %s, code generation %s",
                      duration_text(report->totals.own_ns[COMPILE_INFERENCE]).text,
                      duration_text(report->totals.own_ns[COMPILE_CODEGEN]).text);
    buffer_append_text(out, ".");
    describe_gaps(&view->profile->compilations, out);
}

static const char *name_of(const struct compiled_method *method)
{
    return method->name ?: UNKNOWN_NAME;
}

static void add_time(struct table *table, uint64_t ns, bool is_shown)
{
    table_add(table, "%s", is_shown && ns ? duration_text(ns).text : "");
}

static void add_share(struct table *table, const struct view *view, uint64_t ns)
{
    table_add(table, "%.1f%%", percent_of(ns, view->report->compilations.totals.inclusive_ns));
}

static void add_place(struct table *table, const char *file, uint32_t line)
{
    if (file && line)
        table_add(table, "%s:%u", path_base_name(file), line);
    else
        table_add(table, "%s", file ? path_base_name(file) : "");
}

static void print_methods(const struct view *view)
{
    static const struct table_column columns[] = {
        {.title = "Share", .is_number = true},
        {.title = "Own", .is_number = true},
        {.title = "Inference", .is_number = true},
        {.title = "Codegen", .is_number = true},
        {.title = "+Nested", .is_number = true},
        {.title = "Method", .min_width = 36},
        {.title = "Set off by", .fitting = FIT_FUNCTION, .min_width = 15},
        {.title = "At", .fitting = FIT_START, .min_width = 16}};
    const struct compile_report *report = &view->report->compilations;
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    const size_t shown = MIN_OF(report->rows.count, view->row_limit ?: DEFAULT_ROWS);
    uint64_t rest_ns = report->totals.inclusive_ns;
    bool has_nested = false;
    for (size_t i = 0; i < shown; i++) {
        const struct compile_row *row = &report->rows.items[i];
        const uint64_t own_ns = compile_own_ns(&row->times);
        add_share(&table, view, own_ns);
        add_time(&table, own_ns, true);
        add_time(&table, row->times.own_ns[COMPILE_INFERENCE], true);
        add_time(&table, row->times.own_ns[COMPILE_CODEGEN], has_inference(view));
        add_time(&table, row->times.inclusive_ns, row->times.inclusive_ns > own_ns);
        table_add(&table, "%s", row->method.signature ?: name_of(&row->method));
        table_add(&table, "%s", row->trigger.function ?: "");
        add_place(&table, row->trigger.file, row->trigger.line);
        rest_ns -= own_ns;
        has_nested |= row->times.inclusive_ns > own_ns;
    }
    table_print(&table, view->width);
    if (shown < report->rows.count)
        printf("%s more took %s; -n 0 shows all.\n", count_text(report->rows.count - shown).text,
               duration_text(rest_ns).text);
    putchar('\n');
    AUTO_FREE char *legend = xasprintf(
        "Own has the callees that were compiled as part of a method%s. --tree shows the callers.",
        has_nested ? ", but not the methods that the compiler itself had to compile meanwhile; "
                     "+Nested has those too"
                   : "");
    print_wrapped(legend, view->width);
}

static void print_tree(const struct view *view)
{
    static const struct table_column columns[] = {
        {.title = "Share", .is_number = true},
        {.title = "Total", .is_number = true},
        {.title = "Inference", .is_number = true},
        {.title = "Codegen", .is_number = true},
        {.title = "Your lines, and what they had compiled", .min_width = 44},
        {.title = "Source", .fitting = FIT_START, .min_width = 16}};
    const struct compile_report *report = &view->report->compilations;
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    size_t pruned = 0;
    vec_foreach (node, &report->tree) {
        const bool is_line = node->trigger.function;
        if (percent_of(node->times.inclusive_ns, report->totals.inclusive_ns) < view->min_percent) {
            pruned += !is_line;
            continue;
        }
        add_share(&table, view, node->times.inclusive_ns);
        add_time(&table, node->times.inclusive_ns, true);
        add_time(&table, node->times.own_ns[COMPILE_INFERENCE], true);
        add_time(&table, node->times.own_ns[COMPILE_CODEGEN], true);
        table_add(&table, "%s%s", is_line ? "" : "compile ",
                  is_line ? node->trigger.shown_name : node->method.signature ?: name_of(&node->method))
            ->indent = 2 * (size_t)node->depth;
        add_place(&table, is_line ? node->trigger.file : node->method.file,
                  is_line ? node->trigger.line : node->method.line);
    }
    table_print(&table, view->width);
    if (pruned)
        printf("%s under %g%% %s left out; see --min-percent.\n", count_text(pruned).text,
               view->min_percent, pruned == 1 ? "is" : "are");
    putchar('\n');
    print_wrapped("Total includes the rows beneath; Inference and Codegen do not.", view->width);
}

void print_compilations(const struct view *view)
{
    print_introduction(view, describe_compilations);
    putchar('\n');
    if (!view->report->compilations.rows.count)
        puts("Nothing was compiled in this part of the recording.");
    else
        (view->report->kind == VIEW_COMPILE_TREE ? print_tree : print_methods)(view);
}

static void write_place(struct json_writer *json, const char *file, uint32_t line)
{
    json_write_text(json, "file", file);
    if (line)
        json_write_u64(json, "line", line);
    else
        json_write_text(json, "line", NULL);
}

static void write_times(struct json_writer *json, const struct compile_times *times)
{
    json_write_u64(json, "inference_ns", times->own_ns[COMPILE_INFERENCE]);
    json_write_u64(json, "codegen_ns", times->own_ns[COMPILE_CODEGEN]);
    json_write_u64(json, "total_ns", compile_own_ns(times));
}

static void write_method(struct json_writer *json, const struct compiled_method *method)
{
    json_write_text(json, "name", name_of(method));
    json_write_text(json, "signature", method->signature);
    write_place(json, method->file, method->line);
}

static void write_trigger(struct json_writer *json, const struct compile_trigger *trigger)
{
    json_write_text(json, "function", trigger->function);
    write_place(json, trigger->file, trigger->line);
}

void write_trigger_object(struct json_writer *json, const struct compile_trigger *trigger)
{
    json_write_object_start(json, "trigger");
    write_trigger(json, trigger);
    json_write_object_end(json);
}

void write_compile_account(struct json_writer *json, const struct compile_account *account)
{
    json_write_u64(json, "lost_hits", account->lost_hits);
    json_write_u64(json, "missed_processes", account->missed_processes);
    json_write_u64(json, "longest_delay_ns", account->longest_delay_ns);
}

static void write_tree(struct json_writer *json, const struct compile_report *report)
{
    json_write_array_start(json, "compile_tree");
    vec_foreach (node, &report->tree) {
        json_write_object_start(json, NULL);
        json_write_u64(json, "depth", node->depth);
        if (node->trigger.function) {
            write_trigger(json, &node->trigger);
        } else {
            write_method(json, &node->method);
            write_times(json, &node->times);
        }
        json_write_u64(json, "inclusive_ns", node->times.inclusive_ns);
        json_write_object_end(json);
    }
    json_write_array_end(json);
}

void write_compilations_json(struct json_writer *json, const struct view *view)
{
    const struct compile_report *report = &view->report->compilations;
    const struct compile_log *log = &view->profile->compilations;
    write_times(json, &report->totals);
    json_write_u64(json, "compilations", report->compilations);
    json_write_u64(json, "unfinished", log->unfinished);
    write_compile_account(json, &log->account);
    json_write_array_start(json, "methods");
    vec_foreach (row, &report->rows) {
        json_write_object_start(json, NULL);
        write_method(json, &row->method);
        write_times(json, &row->times);
        json_write_u64(json, "inclusive_ns", row->times.inclusive_ns);
        json_write_u64(json, "compilations", row->compilations);
        write_trigger_object(json, &row->trigger);
        json_write_object_end(json);
    }
    json_write_array_end(json);
    if (view->report->kind == VIEW_COMPILE_TREE)
        write_tree(json, report);
}
