#include "cli/terminal/pager.h"
#include "cli/views/compilations.h"
#include "cli/views/pauses.h"
#include "cli/views/probes.h"

#include <stdio.h>

struct report_settings {
    struct report_request request;
    uint64_t row_limit; /* zero for the view's default */
};

static bool choose_view(struct report_settings *settings, enum view_kind kind, struct error *error)
{
    const enum view_kind earlier = settings->request.kind;
    if ((kind == VIEW_TREE && view_is_of_compilations(earlier)) ||
        (kind == VIEW_COMPILE && (earlier == VIEW_TREE || earlier == VIEW_COMPILE_TREE)))
        kind = VIEW_COMPILE_TREE;
    else if (earlier != VIEW_FUNCTIONS && earlier != kind)
        return error_set(error, ERROR_USAGE,
                         "choose only one of --tree, --callers, --lines, --dispatch, --probes, "
                         "--allocs, --compile and --pauses");
    settings->request.kind = kind;
    return true;
}

static bool set_tree(void *settings, const char *value, struct error *error)
{
    (void)value;
    return choose_view(settings, VIEW_TREE, error);
}

static bool set_lines(void *settings, const char *value, struct error *error)
{
    (void)value;
    return choose_view(settings, VIEW_LINES, error);
}

static bool set_dispatch(void *settings, const char *value, struct error *error)
{
    (void)value;
    return choose_view(settings, VIEW_DISPATCH, error);
}

static bool set_linkage(void *settings, const char *value, struct error *error)
{
    ((struct report_settings *)settings)->request.dispatch.shows_linkage = true;
    return set_dispatch(settings, value, error);
}

static bool add_advised(void *settings, const char *value, struct error *error)
{
    vec_push(&((struct report_settings *)settings)->request.advised, value);
    return set_dispatch(settings, value, error);
}

static bool set_callers(void *settings, const char *value, struct error *error)
{
    ((struct report_settings *)settings)->request.callee = value;
    return choose_view(settings, VIEW_CALLERS, error);
}

static bool set_probes(void *settings, const char *value, struct error *error)
{
    if (value)
        vec_push(&((struct report_settings *)settings)->request.probe_names, value);
    return choose_view(settings, VIEW_PROBES, error);
}

static bool set_allocations(void *settings, const char *value, struct error *error)
{
    (void)value;
    return choose_view(settings, VIEW_ALLOCATIONS, error);
}

static bool set_compile(void *settings, const char *value, struct error *error)
{
    (void)value;
    return choose_view(settings, VIEW_COMPILE, error);
}

static bool set_pauses(void *settings, const char *value, struct error *error)
{
    (void)value;
    return choose_view(settings, VIEW_PAUSES, error);
}

static bool set_json(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct report_settings *)settings)->request.is_complete = true;
    return true;
}

static bool set_limit(void *settings, const char *value, struct error *error)
{
    uint64_t *limit = &((struct report_settings *)settings)->row_limit;
    if (!option_to_u64(value, 0, UINT32_MAX, limit, error))
        return false;
    *limit = *limit ? *limit : EVERY_ROW;
    return true;
}

static bool set_min_percent(void *settings, const char *value, struct error *error)
{
    return option_to_percent(value, 100, &((struct report_settings *)settings)->request.min_percent,
                             error);
}

/* For perf's options that ask for what is done anyway. */
static bool accept(void *settings, const char *value, struct error *error)
{
    (void)settings, (void)value, (void)error;
    return true;
}

static void print_text(const struct view *view)
{
    pager_start();
    if (view->report->kind == VIEW_PROBES || view->report->kind == VIEW_ALLOCATIONS) {
        (view->report->kind == VIEW_PROBES ? print_probes : print_allocations)(view);
        return;
    }
    if (view_is_of_compilations(view->report->kind)) {
        print_compilations(view);
        return;
    }
    if (view->report->kind == VIEW_PAUSES) {
        print_pauses(view);
        return;
    }
    print_summary(view);
    putchar('\n');
    if (view_weight(view) == 0) {
        AUTO_FREE char *reason =
            xasprintf("Nothing to show: %s.", analysis_why_empty(view->analysis));
        print_wrapped(reason, view->width);
    } else if (view->report->kind == VIEW_DISPATCH) {
        print_dispatch(view);
    } else if (view->report->kind == VIEW_TREE || view->report->kind == VIEW_CALLERS) {
        print_call_tree(view);
    } else {
        print_cost_table(view);
        print_longest_waits(view);
        print_hottest_path(view);
    }
}

static void free_settings(struct report_settings *settings)
{
    vec_free(&settings->request.probe_names);
    vec_free(&settings->request.advised);
}

static int run_report(int argc, char **argv)
{
    CLEANUP(free_settings) struct report_settings settings = {.request.min_percent = 0.5};
    CLEANUP(analysis_free) struct analysis analysis;
    analysis_init(&analysis);
    analysis_parse(&analysis, &report_command, argc, argv, &settings);
    struct report_request *request = &settings.request;
    if (request->kind == VIEW_FUNCTIONS && analysis.query.roles.through.count)
        request->kind = VIEW_DISPATCH;
    request->dispatch.roles = &analysis.query.roles;
    request->site_limit = settings.row_limit;
    report_complete_query(request->kind, &analysis.query);

    struct error error;
    CLEANUP(report_free) struct report report = {0};
    if (!analysis_load(&analysis, &error) ||
        !report_build(&report, &analysis.selection, request, &error))
        return command_fail(&report_command, &error);
    const struct view view = {
        .analysis = &analysis,
        .profile = &analysis.selection.profile,
        .report = &report,
        .row_limit = settings.row_limit,
        .min_percent = request->min_percent,
        .width = terminal_width(),
    };
    (request->is_complete ? print_json : print_text)(&view);
    return EXIT_OK;
}

const struct command report_command = {
    .name = "report",
    .summary = "show where the time went",
    .usage = "[FILE] [--tree | --callers FUNC | --lines | --dispatch |\n"
             "                      --probes | --allocs | --compile | --pauses] [OPTIONS]",
    .description = "Shows the hottest functions of a recording and its hottest path. Self is the\n"
                   "share spent in a function itself; Total includes what it called.",
    .options =
        (const struct command_option[]){
            {.name = "tree", .apply = set_tree, .help = "the call tree, from the roots down"},
            {.name = "callers",
             .value_name = "FUNC",
             .apply = set_callers,
             .help = "the lines that call FUNC, and their callers;\nFUNC may be a glob"},
            {.name = "lines", .apply = set_lines, .help = "the hottest source lines"},
            {.name = "dispatch",
             .apply = set_dispatch,
             .help = "indirect calls and jumps, and their targets"},
            {.name = "linkage",
             .apply = set_linkage,
             .help = "the same, with calls through the PLT and GOT"},
            {.name = "advise-on",
             .value_name = "GLOB",
             .apply = add_advised,
             .help = "the same, with advice on these modules or functions\nof a library or a "
                     "runtime too; repeats"},
            {.name = "probes",
             .apply = set_probes,
             .help = "hits, times, spans and backtraces of probes"},
            {.name = "probe",
             .value_name = "FUNC",
             .apply = set_probes,
             .help =
                 "the same for only this probe, or for any function\nof a branch trace; repeats"},
            {.name = "allocs",
             .apply = set_allocations,
             .help = "allocation sites by bytes and by count"},
            {.name = "compile",
             .apply = set_compile,
             .help = "what a runtime compiled, for which line, at what\ncost; also with --tree"},
            {.name = "pauses",
             .apply = set_pauses,
             .help = "how long a runtime's collector stopped the program"},
            {.name = "json", .apply = set_json, .help = "print one JSON object, with every row"},
            {.name = "limit",
             .letter = 'n',
             .value_name = "N",
             .apply = set_limit,
             .help = "rows in a table; 0 for all"},
            {.name = "min-percent",
             .value_name = "P",
             .apply = set_min_percent,
             .help = "leave smaller branches off a tree (default: 0.5)"},
            {.name = "stdio", .apply = accept, .help = "as in perf; a report is always text"},
            {.name = "no-children",
             .apply = accept,
             .help = "as in perf; functions are ranked by Self anyway"},
            {0},
        },
    .shared_options = analysis_options,
    .hints =
        (const struct option_hint[]){
            {"-g -G --call-graph --inverted",
             "--tree shows the call tree, and --callers FUNC who calls a function"},
            {"--children", "the column Total is perf's Children; 'tracer browse' sorts by it"},
            {"--tui", "'tracer browse' is the interactive view"},
            {"-s --sort", "--lines ranks source lines, and 'tracer browse' sorts by any column"},
            {"-c --comms --tid --pid", "--thread takes an id or a name"},
            {"-S --symbols -d --dsos",
             "--focus keeps some functions, and --hide drops functions or modules"},
            {"--percent-limit", "use --min-percent, or --limit"},
            {0},
        },
    .run = run_report,
    .max_operands = 1,
    .is_paged = true,
};
