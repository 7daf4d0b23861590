/* The probes, and one probe's slowest calls, arguments and backtraces. */
#include "cli/browser/pages/pages.h"

#include "cli/views/probes.h"
#include "cli/views/slow_calls.h"
#include "core/base/text.h"

enum {
    MAX_LISTED = 1000 /* of values, and of backtraces */
};

static struct cell time_cell(struct corrected_time time)
{
    return is_too_short_to_measure(time) ? TEXT("too short") : NUMBER(time.ns);
}

struct page *probes_page(struct scene *scene, const struct link *link, struct error *error)
{
    (void)link;
    const struct view view = scene_view(scene, VIEW_PROBES, error);
    if (!view.report)
        return NULL;
    struct page *page =
        page_create(COLUMNS_OF(COLUMN("Hits", COLUMN_COUNT), COLUMN("Inclusive", COLUMN_TIME),
                               OPTIONAL_COLUMN("Median", COLUMN_TIME),
                               OPTIONAL_COLUMN("99%", COLUMN_TIME), COLUMN("Longest", COLUMN_TIME),
                               OPTIONAL_COLUMN("Exclusive", COLUMN_TIME), MAIN_COLUMN("Probe")));
    AUTO_BUFFER byte_buffer text = {0};
    const struct probe_log *log = &view.profile->probes;
    describe_probe_losses(log, &text);
    if (log->calls.count && log->call_cost_ns)
        buffer_printf(&text, " Probes add about %s to a call, which is taken off the times.",
                      duration_text(log->call_cost_ns).text);
    page_say(page, "%s", buffer_text(&text));
    vec_foreach (totals, &view.report->probes.probes)
        page_add(page, ROOT_ROW, (struct link){.kind = LINK_PROBE, .name = totals->probe.name},
                 CELLS(NUMBER(totals->hits), time_cell(totals->inclusive),
                       time_cell(totals->percentiles[CALL_P50]),
                       time_cell(totals->percentiles[CALL_P99]),
                       time_cell(totals->percentiles[CALL_MAX]), time_cell(totals->exclusive),
                       TEXT(totals->probe.name)));
    vec_foreach (kind, &view.report->probes.spans.kinds) {
        const uint32_t row = page_add(
            page, ROOT_ROW, (struct link){0},
            CELLS(NUMBER(kind->durations_ns.count), NUMBER(kind->total_ns),
                  NUMBER(span_percentile_ns(kind, 50)), NUMBER(span_percentile_ns(kind, 99)),
                  NUMBER(span_percentile_ns(kind, 100)), NUMBER(0),
                  TEXT(page_text(page, "%s", kind->name))));
        page_row(page, row)->note = " [span]";
    }
    return page;
}

static void add_slow_calls(struct page *page, const struct view *view,
                           const struct probe_totals *totals)
{
    if (totals->slowest.count == 0)
        return;
    const uint32_t heading =
        page_add_heading(page, ROOT_ROW, "The slowest calls; Enter keeps only the time of one");
    vec_foreach (call, &totals->slowest) {
        const int32_t tid = view->profile->threads.items[call->thread].tid;
        const struct link link = link_to_period(
            page, call->range,
            view->report->probes.has_several_threads ? page_text(page, "%d", tid) : NULL);
        const uint32_t row =
            page_add(page, heading, link,
                     CELLS(NUMBER(0), NUMBER(call->duration_ns),
                           TEXT(page_text(page, "at %s in thread %d",
                                          duration_text(call->range.from_ns).text, tid))));
        page_row(page, row)->is_open =
            (size_t)(call - totals->slowest.items) < totals->outlier_count;
        vec_foreach (cause, &call->causes) {
            AUTO_BUFFER byte_buffer place = {0};
            append_call_cause(&place, view, call, cause, view->width);
            const struct link origin =
                cause->frames.count
                    ? link_to_frame(LINK_FUNCTION, view->profile, cause->frames.items[0])
                    : (struct link){0};
            page_add(
                page, row, origin,
                CELLS(NUMBER(0), NUMBER(cause->ns),
                      TEXT(page_text(page, "%s %s", CAUSE_NAMES[cause->kind], buffer_text(&place))),
                      PLACE(origin.file, origin.line)));
        }
    }
}

static void add_values(struct page *page, const struct probe_totals *totals)
{
    for (size_t i = 0; i < totals->argument_count; i++) {
        const ranked_values *values = &totals->values[i];
        const uint32_t heading =
            page_add_heading(page, ROOT_ROW,
                             page_text(page, "Argument %zu: %s value%s", i + 1,
                                       count_text(values->count).text, plural(values->count)));
        page_row(page, heading)->is_open = values->count <= 5;
        for (size_t rank = 0; rank < MIN_OF(values->count, MAX_LISTED); rank++) {
            AUTO_BUFFER byte_buffer text = {0};
            probe_argument_append(&values->items[rank].value, &text);
            page_add(page, heading, (struct link){0},
                     CELLS(NUMBER(values->items[rank].hits), NUMBER(0),
                           TEXT(page_text(page, "%s", buffer_text(&text)))));
        }
    }
}

/* A backtrace is its nearest caller, with the others within that. */
static void add_backtraces(struct page *page, const struct profile *profile,
                           const struct probe_totals *totals)
{
    const struct stack_node *nodes = profile->stacks.nodes.items;
    const uint32_t heading =
        page_add_heading(page, ROOT_ROW,
                         page_text(page, "%s backtrace%s", count_text(totals->stacks.count).text,
                                   plural(totals->stacks.count)));
    for (size_t i = 0; i < MIN_OF(totals->stacks.count, MAX_LISTED); i++) {
        const struct ranked_stack *rank = &totals->stacks.items[i];
        const uint32_t callers = nodes[rank->stack].caller;
        uint32_t parent = heading;
        for (uint32_t stack = totals->probe.kind == PROBE_FUNCTION && callers ? callers
                                                                              : rank->stack;
             stack != EMPTY_STACK; stack = nodes[stack].caller) {
            const struct link link = link_to_frame(LINK_SOURCE, profile, nodes[stack].item);
            const bool is_first = parent == heading;
            const uint32_t row = page_add(page, parent, link,
                                          CELLS(NUMBER(is_first ? rank->hits : 0),
                                                NUMBER(is_first ? rank->inclusive : 0),
                                                TEXT(link.name), PLACE(link.file, link.line)));
            parent = is_first ? row : parent;
        }
    }
}

struct page *probe_page(struct scene *scene, const struct link *link, struct error *error)
{
    const struct view view = scene_view(scene, VIEW_PROBES, error);
    if (!view.report)
        return NULL;
    vec_foreach (totals, &view.report->probes.probes) {
        if (!text_equal(totals->probe.name, link->name) || totals->hits == 0)
            continue;
        struct page *page =
            page_create(COLUMNS_OF(COLUMN("Hits", COLUMN_COUNT), COLUMN("Time", COLUMN_TIME),
                                   MAIN_COLUMN("What"), SOURCE_COLUMN));
        page->title = link->name;
        add_slow_calls(page, &view, totals);
        add_values(page, totals);
        add_backtraces(page, view.profile, totals);
        return page;
    }
    return absent_page(link);
}
