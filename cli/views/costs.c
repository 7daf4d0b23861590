/* The views that list rows of costs: flat tables, the hottest path, waits, and trees. */
#include "cli/terminal/layout.h"
#include "cli/terminal/terminal.h"
#include "cli/views/work.h"
#include "core/base/text.h"

#include <stdio.h>

enum {
    FUNCTION_ROWS = 12,
    FUNCTION_ROWS_AFTER_LINES = 7,
    LINE_ROWS = 20,
};

#define NUMBER_COLUMN(name)                \
    {                                      \
        .title = (name), .is_number = true \
    }
#define FUNCTION_COLUMN(name)                                     \
    {                                                             \
        .title = (name), .fitting = FIT_FUNCTION, .min_width = 40 \
    }
#define MODULE_COLUMN                                          \
    {                                                          \
        .title = "Module", .fitting = FIT_END, .min_width = 12 \
    }
#define SOURCE_COLUMN                                            \
    {                                                            \
        .title = "Source", .fitting = FIT_START, .min_width = 20 \
    }

static void add_share(struct table *table, const struct view *view, uint64_t weight)
{
    const double percent = percent_of(weight, view_weight(view));
    table_add(table, "%5.1f%%", percent)->style = style_of_share(percent);
}

static void add_calls(struct table *table, const struct view *view, const struct cost_row *row)
{
    table_add(table, "%s",
              row->calls && view->report->kind != VIEW_LINES ? count_text(row->calls).text : "");
}

static void add_function(struct table *table, const struct view *view, const struct cost_row *row,
                         size_t indent)
{
    struct table_cell *cell =
        table_add(table, "%s", profile_function_of(view->profile, row->frame)->shown_name);
    cell->indent = indent;
    cell->note = row->is_inlined ? " [inlined]" : NULL;
}

/* Where the function is defined, or with `by_line` the row's own line. */
static void add_place(struct table *table, const struct view *view, const struct cost_row *row,
                      bool by_line)
{
    const struct profile_frame *frame = &view->profile->frames.items[row->frame];
    const struct profile_function *function = profile_function_of(view->profile, row->frame);
    const bool use_frame = by_line || !function->file || (!function->line && frame->line);
    const char *file = use_frame ? frame->file : function->file;
    table_add(table, "%s", function->module);
    if (file)
        table_add(table, "%s:%u", path_base_name(file), use_frame ? frame->line : function->line);
    else
        table_add(table, "%s", "");
}

void print_introduction(const struct view *view,
                        void (*describe)(const struct view *view, byte_buffer *out))
{
    print_target(view);
    AUTO_BUFFER byte_buffer text = {0};
    describe(view, &text);
    print_wrapped(buffer_text(&text), view->width);
}

void print_cost_table(const struct view *view)
{
    static const struct table_column columns[] = {
        NUMBER_COLUMN("Self"),       NUMBER_COLUMN("Total"), NUMBER_COLUMN("Calls"),
        FUNCTION_COLUMN("Function"), MODULE_COLUMN,          SOURCE_COLUMN};
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    const cost_rows *rows =
        view->report->kind == VIEW_LINES ? &view->report->rows : &view->report->functions;
    const bool has_lines = print_user_lines(view);
    const size_t limit = view->row_limit
                             ?: view->report->kind == VIEW_LINES ? LINE_ROWS
                            : has_lines                          ? FUNCTION_ROWS_AFTER_LINES
                                                                 : FUNCTION_ROWS;
    const size_t shown = MIN_OF(rows->count, limit);
    uint64_t unshown_weight = view_weight(view);
    for (size_t i = 0; i < shown; i++) {
        const struct cost_row *row = &rows->items[i];
        add_share(&table, view, row->self);
        add_share(&table, view, row->total);
        add_calls(&table, view, row);
        add_function(&table, view, row, 0);
        add_place(&table, view, row, view->report->kind == VIEW_LINES);
        unshown_weight -= row->self;
    }
    table_print(&table, view->width);
    if (shown < rows->count)
        printf("%5.1f%%  in %s more (--limit N)\n", percent_of(unshown_weight, view_weight(view)),
               count_text(rows->count - shown).text);
}

void print_hottest_path(const struct view *view)
{
    static const struct table_column columns[] = {
        NUMBER_COLUMN("Total"), FUNCTION_COLUMN("Hottest path"), MODULE_COLUMN, SOURCE_COLUMN};
    const cost_rows *path = &view->report->hottest_path;
    if (path->count < 2)
        return;
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    for (size_t i = 0; i < path->count; i++) {
        const struct cost_row *row = &path->items[i];
        const uint32_t skipped = row->depth - (i ? row[-1].depth + 1 : 0);
        if (skipped) {
            table_add(&table, "%s", "");
            table_add(&table, "... %u frame%s%s", skipped, plural(skipped), i ? "" : " (--tree)")
                ->indent = i;
            table_add(&table, "%s", "");
            table_add(&table, "%s", "");
        }
        add_share(&table, view, row->total);
        add_function(&table, view, row, i);
        add_place(&table, view, row, false);
    }
    putchar('\n');
    table_print(&table, view->width);
}

void print_longest_waits(const struct view *view)
{
    static const struct table_column columns[] = {
        NUMBER_COLUMN("Share"),
        NUMBER_COLUMN("Blocked"),
        {.title = "In, and called from", .min_width = 30}};
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    vec_foreach (wait, &view->report->waits) {
        AUTO_BUFFER byte_buffer text = {0};
        for (size_t i = 0; i < wait->frame_count; i++) {
            buffer_append_text(&text, i ? " < " : "");
            append_fitted(&text, profile_function_of(view->profile, wait->frames[i])->shown_name,
                          view->width / 3, FIT_FUNCTION);
        }
        table_add(&table, "%.1f%%", percent_of(wait->weight, view_weight(view)));
        table_add(&table, "%s", duration_text(wait->weight).text);
        table_add(&table, "%s", buffer_text(&text));
    }
    if (view->report->waits.count) {
        putchar('\n');
        table_print(&table, view->width);
    }
}

void print_call_tree(const struct view *view)
{
    static const struct table_column columns[] = {
        NUMBER_COLUMN("Total"), NUMBER_COLUMN("Self"),
        NUMBER_COLUMN("Calls"), {.title = "Function", .fitting = FIT_FUNCTION, .min_width = 60},
        MODULE_COLUMN,          SOURCE_COLUMN};
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    const bool is_inverted = view->report->kind == VIEW_CALLERS;
    /* Past this depth the indentation starts over, and a number tells the depth. */
    const size_t max_indent = view->width / 5;
    vec_foreach (row, &view->report->rows) {
        add_share(&table, view, row->total);
        if (row->self)
            add_share(&table, view, row->self);
        else
            table_add(&table, "%s", "");
        add_calls(&table, view, row);
        add_function(&table, view, row, row->depth % max_indent);
        if (row->depth >= max_indent) {
            struct table_cell *cell = vec_last(&table.cells);
            AUTO_FREE char *name = cell->text;
            cell->text = xasprintf("[%u] %s", row->depth, name);
        }
        add_place(&table, view, row, is_inverted && row->depth > 0);
    }
    table_print(&table, view->width);
    if (view->report->pruned_count)
        printf("%s more below %g%% (--min-percent P)\n",
               count_text(view->report->pruned_count).text, view->min_percent);
}
