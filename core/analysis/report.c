#include "core/analysis/report.h"

#include "core/analysis/frame_filter.h"
#include "core/analysis/matching.h"

enum {
    USUAL_SITES = 8,
    USUAL_WAITS = 6,
};

void report_complete_query(enum view_kind kind, struct query *query)
{
    query->details |= kind == VIEW_DISPATCH ? DETAIL_SITES : kind == VIEW_LINES ? DETAIL_LINES : 0;
    query->details |=
        view_is_of_compilations(kind) || kind == VIEW_PAUSES ? DETAIL_COMPILATIONS : 0;
    query->prefers_time |= kind == VIEW_PROBES;
}

static void explain_functions(struct report *report, const struct selection *selection)
{
    if (selection_event(selection)->time == TIME_WALL) {
        report->waits = longest_waits(&selection->profile, USUAL_WAITS);
        return;
    }
    CLEANUP(profile_free) struct profile shown;
    profile_derive(&shown, &selection->profile);
    if (report->user_lines.count && selection->frames == FRAMES_MIXED)
        profile_drop_runtime_frames(&shown);
    report->hottest_path = call_tree_build(&shown, selection->event, GROUP_BY_FUNCTION);
    call_tree_keep_hottest_path(&report->hottest_path, report->summary.totals.weight);
}

/* Callers are measured against the function that they lead to. */
static void prune_tree(struct report *report, double min_percent)
{
    uint64_t reference = report->summary.totals.weight;
    size_t kept = 0;
    vec_foreach (row, &report->rows) {
        reference = report->kind == VIEW_CALLERS && row->depth == 0 ? row->total : reference;
        if (100.0 * (double)row->total >= min_percent * (double)reference)
            report->rows.items[kept++] = *row;
    }
    report->pruned_count = report->rows.count - kept;
    report->rows.count = kept;
}

static bool build_tree(struct report *report, const struct selection *selection,
                       const struct report_request *request, struct error *error)
{
    const struct profile *profile = &selection->profile;
    if (request->kind == VIEW_TREE) {
        report->rows = call_tree_build(profile, selection->event, GROUP_BY_FUNCTION);
    } else {
        AUTO_FREE bool *matched = xcalloc(profile->functions.count, sizeof *matched);
        if (!profile_match_functions(profile, request->callee, matched, error))
            return false;
        report->rows = call_tree_callers(profile, selection->event, matched);
        if (report->rows.count == 0)
            return error_set(error, ERROR_UNSUPPORTED,
                             "no sample that passes the filters is in '%s'", request->callee);
    }
    if (!request->is_complete)
        prune_tree(report, request->min_percent);
    return true;
}

static void drop_hidden_sites(struct dispatch_report *report, const struct selection *selection)
{
    const bool *is_hidden = selection->is_hidden;
    size_t kept = 0;
    vec_foreach (site, &report->sites) {
        if (is_hidden[selection->unhidden->frames.items[site->frame].function])
            dispatch_site_free(site);
        else
            report->sites.items[kept++] = *site;
    }
    report->sites.count = kept;
    kept = 0;
    vec_foreach (interpreter, &report->interpreters) {
        if (interpreter->function != NO_ID && is_hidden[interpreter->function])
            interpreter_free(interpreter);
        else
            report->interpreters.items[kept++] = *interpreter;
    }
    report->interpreters.count = kept;
}

/* Calls and jumps are between the machine's frames, whichever are shown. */
static void find_sites(struct dispatch_report *sites, struct profile *native,
                       const struct selection *selection, struct dispatch_options options)
{
    profile_derive(native, selection_true_calls(selection));
    profile_drop_script_frames(native);
    options.frames = selection->frames;
    dispatch_report_build(sites, native, selection->event, options);
    if (selection->is_hidden)
        drop_hidden_sites(sites, selection);
}

void report_find_sites(struct dispatch_report *sites, const struct selection *selection,
                       struct dispatch_options options)
{
    CLEANUP(profile_free) struct profile native;
    find_sites(sites, &native, selection, options);
}

/* A site on the way to a focus seems to have only the targets that lead there. */
static void withhold_devirtualizing(struct advice_list *advice)
{
    size_t kept = 0;
    vec_foreach (piece, &advice->pieces)
        if (piece->kind != ADVICE_DEVIRTUALIZE)
            advice->pieces.items[kept++] = *piece;
    advice->pieces.count = kept;
}

static void build_dispatch(struct report *report, const struct selection *selection,
                           const struct report_request *request)
{
    CLEANUP(profile_free) struct profile native;
    find_sites(&report->dispatch, &native, selection, request->dispatch);
    report->digest = dispatch_digest_of(
        &report->dispatch,
        (struct digest_limits){request->site_limit ?: USUAL_SITES, request->min_percent});
    if (report->dispatch.evidence != EVIDENCE_TRACE && !selection_event(selection)->is_probe)
        report->handler_costs = handler_costs_of(
            selection->frames == FRAMES_NATIVE ? &native : selection_true_calls(selection),
            selection->event, selection->frames == FRAMES_LANGUAGE);
    report->advice = advice_for(&report->dispatch, &native, selection->event, &request->advised);
    if (selection->unfocused_weight)
        withhold_devirtualizing(&report->advice);
}

static bool build_allocations(struct report *report, const struct profile *profile,
                              bool is_complete, struct error *error)
{
    if (!probe_log_has(&profile->probes, PROBE_ALLOCATOR))
        return error_set(error, ERROR_UNSUPPORTED,
                         "the recording has no allocations; record it with --alloc");
    report->allocations_by_line = allocations_sum(profile, ALLOCATIONS_BY_LINE, !is_complete);
    report->allocations_by_type = allocations_sum(profile, ALLOCATIONS_BY_TYPE, !is_complete);
    if (is_complete)
        report->allocations_by_function = allocations_sum(profile, ALLOCATIONS_BY_FUNCTION, false);
    else
        report->allocations_by_count = allocations_by_count(&report->allocations_by_line);
    return true;
}

struct overview {
    struct report *report;
    const struct selection *selection;
    const struct report_request *request;
};

static void build_overview(void *context)
{
    const struct overview *overview = context;
    const struct selection *selection = overview->selection;
    overview->report->summary = summary_of(selection);
    if (overview->request->is_complete || overview->request->kind == VIEW_FUNCTIONS)
        overview->report->functions =
            cost_table_build(&selection->profile, selection->event, GROUP_BY_FUNCTION);
}

bool report_build(struct report *report, const struct selection *selection,
                  const struct report_request *request, struct error *error)
{
    const struct profile *profile = &selection->profile;
    *report = (struct report){.kind = request->kind};
    struct overview overview = {report, selection, request};
    struct pool_task task;
    task_start(profile->workers, &task, build_overview, &overview);
    /* The other views may need the summary. */
    if (request->kind == VIEW_DISPATCH)
        build_dispatch(report, selection, request);
    task_finish(&task);
    switch (request->kind) {
    case VIEW_FUNCTIONS:
        if (selection->frames != FRAMES_NATIVE)
            report->user_lines = user_lines_of(selection_all_frames(selection), selection->event);
        if (!request->is_complete)
            explain_functions(report, selection);
        break;
    case VIEW_LINES:
        report->rows = cost_table_build(profile, selection->event, GROUP_BY_LINE);
        break;
    case VIEW_TREE:
    case VIEW_CALLERS:
        return build_tree(report, selection, request, error);
    case VIEW_DISPATCH:
        break;
    case VIEW_PROBES:
        return probe_report_build(&report->probes, profile, &request->probe_names, error);
    case VIEW_COMPILE:
    case VIEW_COMPILE_TREE:
        return compile_report_build(&report->compilations, selection_all_frames(selection), error);
    case VIEW_PAUSES:
        return pause_report_build(&report->pauses, selection_all_frames(selection), error);
    case VIEW_ALLOCATIONS:
        return build_allocations(report, profile, request->is_complete, error);
    }
    return true;
}

void report_free(struct report *report)
{
    summary_free(&report->summary);
    vec_free(&report->functions);
    vec_free(&report->rows);
    vec_free(&report->hottest_path);
    vec_free(&report->waits);
    vec_free(&report->user_lines);
    dispatch_report_free(&report->dispatch);
    dispatch_digest_free(&report->digest);
    advice_list_free(&report->advice);
    handler_costs_free(&report->handler_costs);
    probe_report_free(&report->probes);
    compile_report_free(&report->compilations);
    pause_report_free(&report->pauses);
    allocations_free(&report->allocations_by_line);
    allocations_free(&report->allocations_by_type);
    allocations_free(&report->allocations_by_count);
    allocations_free(&report->allocations_by_function);
}
