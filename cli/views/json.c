#include "cli/views/compilations.h"
#include "cli/views/extent.h"
#include "cli/views/pauses.h"
#include "cli/views/probes.h"
#include "cli/views/scripts.h"
#include "cli/views/work.h"
#include "core/base/text.h"
#include "core/profile/shown_names.h"

static void write_events(struct json_writer *json, const struct view *view)
{
    json_write_array_start(json, "events");
    vec_foreach (row, &view->report->summary.events) {
        const struct profile_event *event = &view->profile->events.items[row->event];
        const struct profile_totals totals = row->totals;
        json_write_object_start(json, NULL);
        json_write_text(json, "name", event->name);
        json_write_u64(json, "samples", totals.samples);
        json_write_u64(json, "period", totals.weight);
        json_write_text(json, "unit", weight_unit_name(event->unit, "count"));
        json_write_u64(json, "truncated", totals.truncated_samples);
        json_write_u64(json, "joined", row->deep.joined);
        json_write_object_end(json);
    }
    json_write_array_end(json);
}

static void write_threads(struct json_writer *json, const struct view *view)
{
    json_write_array_start(json, "threads");
    vec_foreach (row, &view->report->summary.threads) {
        const struct profile_thread *thread = &view->profile->threads.items[row->thread];
        json_write_object_start(json, NULL);
        json_write_text(json, "name", thread->name);
        json_write_u64(json, "pid", (uint64_t)MAX_OF(thread->pid, 0));
        json_write_u64(json, "tid", (uint64_t)MAX_OF(thread->tid, 0));
        json_write_u64(json, "samples", row->samples);
        json_write_u64(json, "period", row->weight);
        json_write_object_end(json);
    }
    json_write_array_end(json);
}

void write_function_names(struct json_writer *json, const struct profile_function *function)
{
    json_write_text(json, "name", function->name);
    json_write_text(json, "language", function->language);
    AUTO_FREE char *shown =
        xstrndup(function->shown_name, shown_name_aliases(function->shown_name));
    json_write_text(json, "signature",
                    text_equal(shown, function->name) ? function->signature : shown);
    if (!function->aliases)
        return;
    json_write_array_start(json, "aliases");
    const char *aliases = function->aliases;
    for (char *alias; (alias = function_next_alias(&aliases)); free(alias))
        json_write_text(json, NULL, alias);
    json_write_array_end(json);
}

static void write_rows(struct json_writer *json, const struct view *view, enum view_kind kind,
                       const cost_rows *rows)
{
    const struct profile *profile = view->profile;
    const bool has_calls = view_is_traced(view) && kind != VIEW_LINES;
    static const char *const keys[] = {[VIEW_FUNCTIONS] = "functions",
                                       [VIEW_LINES] = "lines",
                                       [VIEW_TREE] = "tree",
                                       [VIEW_CALLERS] = "callers"};
    json_write_array_start(json, keys[kind]);
    vec_foreach (row, rows) {
        const struct profile_frame *frame = &profile->frames.items[row->frame];
        const struct profile_function *function = profile_function_of(profile, row->frame);
        const bool by_line = kind == VIEW_LINES || (kind == VIEW_CALLERS && row->depth > 0);
        json_write_object_start(json, NULL);
        write_function_names(json, function);
        json_write_text(json, "module", function->module);
        json_write_u64(json, "self", row->self);
        json_write_u64(json, "total", row->total);
        if (has_calls)
            json_write_u64(json, "calls", row->calls);
        json_write_text(json, "file", by_line ? frame->file : function->file);
        json_write_u64(json, "line", by_line ? frame->line : function->line);
        json_write_bool(json, "inlined", row->is_inlined);
        if (kind == VIEW_TREE || kind == VIEW_CALLERS)
            json_write_u64(json, "depth", row->depth);
        json_write_object_end(json);
    }
    json_write_array_end(json);
}

static void write_trace(struct json_writer *json, const struct profile_trace *trace)
{
    const char *format = trace->kind->name;
    json_write_object_start(json, "trace");
    json_write_text(json, "source", trace->emulator ? "emulated" : format);
    json_write_text(json, "format", format);
    json_write_text(json, "emulator", trace->emulator);
    json_write_u64(json, "instructions", trace->instructions);
    json_write_u64(json, "gaps", trace_gap_count(&trace->gaps));
    json_write_u64(json, "overflows", trace->gaps.overflows);
    json_write_u64(json, "losses", trace->gaps.losses);
    json_write_u64(json, "missing_code", trace->gaps.missing_code);
    json_write_u64(json, "damage", trace->gaps.damage);
    json_write_bool(json, "folded_recursion", trace->has_folded_recursion);
    json_write_object_end(json);
}

static void write_sampled_branches(struct json_writer *json,
                                   const struct sampled_branches *branches)
{
    json_write_object_start(json, "branches");
    json_write_u64(json, "count", branches->count);
    json_write_u64(json, "mispredicted", branches->mispredicted);
    json_write_object_end(json);
}

void print_json(const struct view *view)
{
    const struct profile *profile = view->profile;
    struct json_writer writer = {.out = stdout};
    struct json_writer *json = &writer;
    json_write_object_start(json, NULL);
    json_write_text(json, "target", profile->target);
    json_write_u64(json, "duration_ns", profile->duration_ns);
    write_extent_json(json, &profile->extent);
    write_events(json, view);
    json_write_text(json, "event", view_event(view)->name);
    json_write_u64(json, "lost", profile->lost);
    json_write_u64(json, "throttled", profile->throttled);
    json_write_array_start(json, "warnings");
    if (view_is_distorted(view))
        json_write_text(json, NULL, DISTORTION_WARNING);
    vec_foreach (line, &view->analysis->notices.lines)
        json_write_text(json, NULL, *line);
    json_write_array_end(json);
    if (profile->trace.kind)
        write_trace(json, &profile->trace);
    if (profile->sampled_branches.count)
        write_sampled_branches(json, &profile->sampled_branches);
    write_scripts_json(json, profile);
    write_threads(json, view);
    write_work_json(json, view);
    write_rows(json, view, VIEW_FUNCTIONS, &view->report->functions);
    if (view->report->kind == VIEW_DISPATCH)
        write_dispatch_json(json, view);
    else if (view->report->kind == VIEW_PROBES)
        write_probes_json(json, view);
    else if (view->report->kind == VIEW_ALLOCATIONS)
        write_allocations_json(json, view);
    else if (view_is_of_compilations(view->report->kind))
        write_compilations_json(json, view);
    else if (view->report->kind == VIEW_PAUSES)
        write_pauses_json(json, view);
    else if (view->report->kind != VIEW_FUNCTIONS)
        write_rows(json, view, view->report->kind, &view->report->rows);
    json_write_object_end(json);
    putchar('\n');
}
