#include "cli/views/pauses.h"

#include "cli/views/compilations.h"
#include "cli/views/probes.h"
#include "core/base/text.h"

#include <stdio.h>

enum {
    DEFAULT_ROWS = 5
};

void describe_pauses(const struct view *view, byte_buffer *out)
{
    const struct pause_report *report = &view->report->pauses;
    const struct pause_log *log = &view->profile->pauses;
    const struct compile_account *account = &view->profile->compilations.account;
    buffer_printf(out,
                  "The collector stopped the program %s time%s, for %s in all, and made %s minor "
                  "and %s major collections. Breakpoints timed it",
                  count_text(report->longest.count).text, plural(report->longest.count),
                  duration_text(report->all.total_ns).text,
                  count_text(report->collections[PAUSE_MINOR]).text,
                  count_text(report->collections[PAUSE_MAJOR]).text);
    if (account->longest_delay_ns)
        buffer_printf(out, " from %s after it was loaded",
                      duration_text(account->longest_delay_ns).text);
    buffer_append_text(out, ".");
    if (log->unconfirmed)
        buffer_printf(out,
                      " For %s pause%s the runtime's own counts could not be read, so one "
                      "collection is assumed.",
                      count_text(log->unconfirmed).text, plural(log->unconfirmed));
    if (account->lost_hits || account->missed_processes || log->unpaired)
        buffer_printf(out,
                      " Pauses may be missing: %s hits were lost, %s had no partner, and %s "
                      "processes got no breakpoints in time.",
                      count_text(account->lost_hits).text, count_text(log->unpaired).text,
                      count_text(account->missed_processes).text);
}

static void print_kinds(const struct view *view)
{
    static const struct table_column columns[] = {
        {.title = "Pauses", .is_number = true}, {.title = "Total", .is_number = true},
        {.title = "Median", .is_number = true}, {.title = "90%", .is_number = true},
        {.title = "99%", .is_number = true},    {.title = "Longest", .is_number = true},
        {.title = "Kind", .min_width = 10}};
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    for (size_t i = 0; i < PAUSE_KINDS; i++) {
        const struct span_kind *kind = &view->report->pauses.kinds[i];
        if (!kind->durations_ns.count)
            continue;
        add_span_figures(&table, kind);
        table_add(&table, "%s", kind->name);
    }
    putchar('\n');
    table_print(&table, view->width);
}

static void print_longest(const struct view *view)
{
    static const struct table_column columns[] = {
        {.title = "Longest", .is_number = true},
        {.title = "At", .is_number = true},
        {.title = "Thread", .is_number = true},
        {.title = "Kind", .min_width = 5},
        {.title = "Set off by", .fitting = FIT_FUNCTION, .min_width = 30}};
    const struct pause_report *report = &view->report->pauses;
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    for (size_t i = 0; i < MIN_OF(report->longest.count, view->row_limit ?: DEFAULT_ROWS); i++) {
        const struct long_pause *row = &report->longest.items[i];
        table_add(&table, "%s", duration_text(row->pause->duration_ns).text);
        table_add(&table, "%s", duration_text(row->pause->start_ns).text);
        table_add(&table, "%d", view->profile->threads.items[row->pause->thread].tid);
        table_add(&table, "%s", report->kinds[row->pause->kind].name);
        table_add(&table, "%s", row->trigger.shown_name ?: "");
    }
    putchar('\n');
    table_print(&table, view->width);
}

void print_pauses(const struct view *view)
{
    print_introduction(view, describe_pauses);
    if (!view->report->pauses.longest.count)
        return;
    print_kinds(view);
    print_histogram(view, &view->report->pauses.all);
    print_longest(view);
}

void write_pauses_json(struct json_writer *json, const struct view *view)
{
    const struct pause_report *report = &view->report->pauses;
    json_write_u64(json, "minor_collections", report->collections[PAUSE_MINOR]);
    json_write_u64(json, "major_collections", report->collections[PAUSE_MAJOR]);
    json_write_u64(json, "unconfirmed", view->profile->pauses.unconfirmed);
    write_compile_account(json, &view->profile->compilations.account);
    json_write_array_start(json, "spans");
    write_span(json, &report->all);
    for (size_t i = 0; i < PAUSE_KINDS; i++)
        write_span(json, &report->kinds[i]);
    json_write_array_end(json);
    json_write_array_start(json, "pauses");
    vec_foreach (row, &report->longest) {
        json_write_object_start(json, NULL);
        json_write_text(json, "kind", report->kinds[row->pause->kind].name);
        json_write_u64(json, "start_ns", row->pause->start_ns);
        json_write_u64(json, "duration_ns", row->pause->duration_ns);
        json_write_u64(json, "thread",
                       (uint32_t)view->profile->threads.items[row->pause->thread].tid);
        write_trigger_object(json, &row->trigger);
        json_write_object_end(json);
    }
    json_write_array_end(json);
}
