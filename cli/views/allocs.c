#include "cli/terminal/terminal.h"
#include "cli/views/probes.h"
#include "core/analysis/work.h"
#include "core/base/text.h"

#include <math.h>
#include <stdio.h>

enum {
    DEFAULT_ROWS = 12
};

static bool is_estimate(const struct probe_log *log)
{
    return log->allocation_rate < 1;
}

void describe_allocations(const struct view *view, byte_buffer *out)
{
    const struct allocations *all = &view->report->allocations_by_line;
    const struct probe_log *log = &view->profile->probes;
    buffer_printf(out, "%s%s allocation%s of %s. ", is_estimate(log) ? "An estimate: about " : "",
                  count_text(all->count).text, plural(all->count), size_text(all->bytes).text);
    if (is_estimate(log) && all->kept)
        buffer_printf(out, "It is scaled up from a random %g%%, which is %s (count +/-%.1f%%). ",
                      100 * log->allocation_rate, count_text(all->kept).text,
                      200 * sqrt((1 - log->allocation_rate) / (double)all->kept));
    describe_probe_losses(log, out);
}

static void print_rows(const struct view *view, struct table *table, size_t unshown)
{
    putchar('\n');
    table_print(table, view->width);
    if (unshown)
        printf("%s more (--limit N)\n", count_text(unshown).text);
}

/* A row that stands for the runtime's own work has that in place of its type or its site. */
static void begin_row(struct table *table, const struct allocations *all,
                      const struct allocation_row *row, bool by_count)
{
    table_add(table, "%5.1f%%",
              by_count ? percent_of(row->all.count, all->count)
                       : percent_of(row->all.bytes, all->bytes));
    table_add(table, "%s", size_text(row->all.bytes).text);
    table_add(table, "%s", count_text(row->all.count).text);
    if (row->type)
        return;
    table_add(table, "[%s]", work_title(row->work));
    while (table->cells.count % table->column_count)
        table_add(table, "%s", "");
}

static void print_types(const struct view *view, const struct allocations *all)
{
    const struct table_column columns[] = {{.title = "Share", .is_number = true},
                                           {.title = "Bytes", .is_number = true},
                                           {.title = "Count", .is_number = true},
                                           {.title = "Types by bytes", .min_width = 30}};
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    const size_t shown = MIN_OF(all->rows.count, view->row_limit ?: DEFAULT_ROWS);
    for (const struct allocation_row *row = all->rows.items; row < all->rows.items + shown; row++) {
        begin_row(&table, all, row, false);
        if (row->type)
            table_add(&table, "%s", row->type);
    }
    print_rows(view, &table, all->rows.count - shown);
}

static void print_sites(const struct view *view, const struct allocations *all, bool by_count)
{
    const struct table_column columns[] = {
        {.title = "Share", .is_number = true},
        {.title = "Bytes", .is_number = true},
        {.title = "Count", .is_number = true},
        {.title = by_count ? "Sites by count" : "Sites by bytes",
         .fitting = FIT_FUNCTION,
         .min_width = 30},
        {.title = "Type", .min_width = 24},
        {.title = "Module", .min_width = 12},
        {.title = "Source", .fitting = FIT_START, .min_width = 20}};
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    const size_t shown = MIN_OF(all->rows.count, view->row_limit ?: DEFAULT_ROWS);
    for (const struct allocation_row *row = all->rows.items; row < all->rows.items + shown; row++) {
        begin_row(&table, all, row, by_count);
        if (!row->type)
            continue;
        table_add(&table, "%s", profile_function_of(view->profile, row->frame)->shown_name)->note =
            frame_is_inlined(&view->profile->frames.items[row->frame]) ? " [inlined]" : NULL;
        table_add(&table, "%s", row->type);
        add_frame_place(&table, view->profile, row->frame);
    }
    print_rows(view, &table, all->rows.count - shown);
}

static bool has_folded_row(const struct allocations *all)
{
    vec_foreach (row, &all->rows)
        if (!row->type)
            return true;
    return false;
}

void print_allocations(const struct view *view)
{
    const struct allocations *all = &view->report->allocations_by_line;
    print_introduction(view, describe_allocations);
    if (!all->rows.count)
        return;
    if (view->report->allocations_by_type.rows.count > 1)
        print_types(view, &view->report->allocations_by_type);
    print_sites(view, all, false);
    if (all->rows.count > 1)
        print_sites(view, &view->report->allocations_by_count, true);
    puts("\nFor their callers: --event " ALLOCATED_BYTES_EVENT " --tree, or 'tracer export'.");
    if (has_folded_row(all))
        puts("Rows in brackets are the runtime's own; --json has their types.");
}

static void write_rows(struct json_writer *json, const char *key, const struct profile *profile,
                       const struct allocations *all)
{
    json_write_array_start(json, key);
    vec_foreach (row, &all->rows) {
        json_write_object_start(json, NULL);
        if (row->frame != NO_ID)
            write_frame_place(json, profile, row->frame);
        json_write_text(json, "type", row->type);
        json_write_u64(json, "count", row->all.count);
        json_write_u64(json, "bytes", row->all.bytes);
        if (row->frame != NO_ID) {
            json_write_text(json, "work", work_key(row->work));
        } else {
            json_write_u64(json, "internal_count", row->internal.count);
            json_write_u64(json, "internal_bytes", row->internal.bytes);
        }
        json_write_object_end(json);
    }
    json_write_array_end(json);
}

void write_allocations_json(struct json_writer *json, const struct view *view)
{
    const struct probe_log *log = &view->profile->probes;
    const struct allocations *sites = &view->report->allocations_by_function;
    json_write_u64(json, "count", sites->count);
    json_write_u64(json, "bytes", sites->bytes);
    json_write_bool(json, "estimate", is_estimate(log));
    json_write_u64(json, "kept", sites->kept);
    json_write_u64(json, "lost_hits", log->lost_hits);
    json_write_u64(json, "lost_backtraces", log->lost_stacks);
    write_breakpoints_json(json, log);
    write_rows(json, "types", view->profile, &view->report->allocations_by_type);
    write_rows(json, "sites", view->profile, sites);
    write_rows(json, "lines", view->profile, &view->report->allocations_by_line);
}
