#include "cli/commands/diff_inputs.h"
#include "cli/terminal/layout.h"
#include "cli/terminal/pager.h"
#include "cli/views/comparison.h"
#include "core/analysis/matching.h"
#include "core/analysis/report.h"
#include "core/base/text.h"

#include <stdio.h>

enum {
    DEFAULT_ROWS = 15,
    REGRESSIONS_NAMED = 5,
};

struct diff_settings {
    bool json;
    bool only_dispatch;
    bool scales;
    bool has_gate;
    double gate_percent;
    uint64_t row_limit;
    struct diff_inputs inputs;
};

static bool set_json(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct diff_settings *)settings)->json = true;
    return true;
}

static bool set_dispatch(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct diff_settings *)settings)->only_dispatch = true;
    return true;
}

static bool set_normalize(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct diff_settings *)settings)->scales = true;
    return true;
}

static bool set_gate(void *settings, const char *value, struct error *error)
{
    struct diff_settings *diff = settings;
    diff->has_gate = true;
    return option_to_percent(value, 100000, &diff->gate_percent, error);
}

static bool set_limit(void *settings, const char *value, struct error *error)
{
    return option_to_u64(value, 0, UINT32_MAX, &((struct diff_settings *)settings)->row_limit,
                         error);
}

static bool start_old_side(void *settings, const char *value, struct error *error)
{
    (void)error;
    diff_inputs_start(&((struct diff_settings *)settings)->inputs, SIDE_OLD, value);
    return true;
}

static bool start_new_side(void *settings, const char *value, struct error *error)
{
    (void)error;
    diff_inputs_start(&((struct diff_settings *)settings)->inputs, SIDE_NEW, value);
    return true;
}

static bool load_run(struct analysis *analysis, struct error *error)
{
    if (!analysis_load(analysis, error))
        return false;
    analyzer_retire(analysis->analyzer);
    return profile_event_totals(&analysis->selection.profile, analysis->selection.event).weight ||
           error_set(error, ERROR_UNSUPPORTED, "nothing to compare in %s: %s", analysis->input,
                     analysis_why_empty(analysis));
}

/* The length of "cycles" in "cycles:u"; a tracepoint's colon starts no modifiers. */
static size_t event_name_stem(const char *name)
{
    const char *colon = strrchr(name, ':');
    const bool has_modifiers = colon && !colon[1 + strspn(colon + 1, "ukhpPGHI")];
    return has_modifiers ? (size_t)(colon - name) : strlen(name);
}

static bool differ_only_in_modifiers(const char *name, const char *other)
{
    const size_t length = event_name_stem(name);
    return length == event_name_stem(other) && strncmp(name, other, length) == 0;
}

/* The new recording may have the old one's event in another place. */
static bool agree_on_event(const struct analysis *old, struct analysis *new, bool scales,
                           struct error *error)
{
    const struct profile_event *wanted = &old->selection.profile.events.items[old->selection.event];
    const struct profile_event *found = &new->selection.profile.events.items[new->selection.event];
    if (text_equal(wanted->name, found->name))
        return true;
    for (uint32_t event = 0; event < new->selection.profile.events.count; event++) {
        if (text_equal(wanted->name, new->selection.profile.events.items[event].name) &&
            profile_event_totals(&new->selection.profile, event).weight) {
            new->selection.event = event;
            return true;
        }
    }
    if (!scales && !differ_only_in_modifiers(wanted->name, found->name))
        return error_set(error, ERROR_UNSUPPORTED,
                         "%s measures %s, but %s measures %s; record both alike, or compare their "
                         "shares with --normalize",
                         old->input, wanted->name, new->input, found->name);
    say("comparing %s with %s", wanted->name, found->name);
    return true;
}

static void describe_regressions(const regressions *failures, byte_buffer *verdict)
{
    for (size_t i = 0; i < MIN_OF(failures->count, REGRESSIONS_NAMED); i++) {
        const char *name = failures->items[i].function ?: "the total";
        buffer_printf(verdict, "%s%.*s %+.1f%%", i ? ", " : "", (int)function_name_parameters(name),
                      name, failures->items[i].percent);
    }
    if (failures->count > REGRESSIONS_NAMED)
        buffer_printf(verdict, " and %zu more", failures->count - REGRESSIONS_NAMED);
}

static int show(const struct comparison_view *view, const struct diff_settings *settings)
{
    const struct comparison *comparison = view->comparison;
    regressions failures = {0};
    if (settings->has_gate)
        failures = comparison_regressions(comparison, settings->gate_percent);
    AUTO_BUFFER byte_buffer verdict = {0};
    describe_regressions(&failures, &verdict);
    const int status = failures.count ? EXIT_FAILED : EXIT_OK;
    if (settings->json) {
        print_comparison_json(view, &failures);
    } else {
        pager_set_status(status);
        pager_start();
        print_comparison(view);
    }
    fflush(stdout);
    const double noise_percent = 100 * comparison->total.margin / (double)comparison->total.old;
    const bool has_spread = comparison->runs.all > SIDE_COUNT;
    if (failures.count)
        say("regression above %g%% of the old total: %s", settings->gate_percent,
            buffer_text(&verdict));
    else if (settings->has_gate && noise_percent > settings->gate_percent)
        say("no regression, but one of up to %.1f%% could hide in the noise; %s", noise_percent,
            has_spread ? "record more runs, or on a quieter machine"
                       : "record longer, or sample faster with -F");
    if (failures.count && !has_spread && comparison->total.margin > 0)
        say("one run on each side cannot show how much runs vary by themselves; to be sure, "
            "compare several with --old FILE... --new FILE...");
    vec_free(&failures);
    return status;
}

static int compare(struct analysis *runs, struct run_counts counts,
                   const struct diff_settings *settings)
{
    struct profile *profiles[MAX_RUNS];
    for (size_t run = 0; run < counts.all; run++)
        profiles[run] = &runs[run].selection.profile;
    profiles_join_nameless_code(profiles, counts);
    AUTO_FREE struct dispatch_report *sites = xcalloc(counts.all, sizeof *sites);
    struct compared_profile compared[MAX_RUNS];
    const struct dispatch_options options = {.roles = &runs->query.roles, .ignores_pauses = true};
    const struct dispatch_report *unlike = NULL;
    for (size_t run = 0; run < counts.all; run++) {
        report_find_sites(&sites[run], &runs[run].selection, options);
        compared[run] =
            (struct compared_profile){profiles[run], runs[run].selection.event, &sites[run]};
        unlike = sites[run].evidence == sites->evidence ? unlike : &sites[run];
    }
    if (unlike)
        say("dispatch sites are not compared: one recording has %s, and %s %s",
            dispatch_evidence_name(sites->evidence),
            counts.all > SIDE_COUNT ? "another" : "the other",
            dispatch_evidence_name(unlike->evidence));
    struct comparison comparison;
    comparison_build(&comparison, compared, counts, settings->scales);
    const struct comparison_view view = {
        .runs = runs,
        .comparison = &comparison,
        .evidence = sites->evidence,
        .is_scaled = settings->scales,
        .shows_functions = !settings->only_dispatch,
        .row_limit = settings->row_limit ? settings->row_limit : SIZE_MAX,
        .width = terminal_width(),
    };
    const int status = show(&view, settings);
    comparison_free(&comparison);
    for (size_t run = 0; run < counts.all; run++)
        dispatch_report_free(&sites[run]);
    return status;
}

/* Each run is a copy of `model`, and borrows its options. */
static int load_and_compare(const struct analysis *model, const struct diff_settings *settings)
{
    const struct diff_inputs *inputs = &settings->inputs;
    AUTO_FREE struct analysis *runs = xcalloc(inputs->counts.all, sizeof *runs);
    struct error error;
    size_t opened = 0;
    bool are_loaded = true;
    for (; opened < inputs->counts.all && are_loaded; opened++) {
        runs[opened] = *model;
        runs[opened].input = inputs->paths.items[opened];
        are_loaded = load_run(&runs[opened], &error) &&
                     agree_on_event(runs, &runs[opened], settings->scales, &error);
    }
    const int status =
        are_loaded ? compare(runs, inputs->counts, settings) : command_fail(&diff_command, &error);
    while (opened)
        analysis_close(&runs[--opened]);
    return status;
}

static int run_diff(int argc, char **argv)
{
    struct diff_settings settings = {.row_limit = DEFAULT_ROWS};
    CLEANUP(analysis_free) struct analysis model;
    analysis_init(&model);
    diff_inputs_init(&settings.inputs, argc, argv);
    char **operands = command_parse(&diff_command, argc, argv, &settings, &model);
    model.query.details |= DETAIL_SITES;
    model.input_is_operand = true;
    struct error error;
    const int status = diff_inputs_finish(&settings.inputs, operands, &error)
                           ? load_and_compare(&model, &settings)
                           : command_fail(&diff_command, &error);
    diff_inputs_free(&settings.inputs);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "compare recordings, by function and by dispatch site",
    .usage = "OLD NEW [--fail-above PERCENT] [OPTIONS]",
    .description = "Shows what has changed between two recordings, which may be of different\n"
                   "builds, and marks the changes that are within noise. Runs of one program\n"
                   "vary, so give several on each side, and they are judged by their spread:\n"
                   "\n"
                   "  tracer diff --old old-*.data --new new-*.data",
    .options =
        (const struct command_option[]){
            {.name = "old",
             .value_name = "FILE",
             .apply = start_old_side,
             .help = "in place of OLD: this run, and the files that follow"},
            {.name = "new",
             .value_name = "FILE",
             .apply = start_new_side,
             .help = "the same for NEW"},
            {.name = "fail-above",
             .value_name = "PERCENT",
             .apply = set_gate,
             .help = "exit 1 if the total, or a function's own cost, rose\nbeyond noise by more "
                     "than this share of OLD's total"},
            {.name = "normalize",
             .apply = set_normalize,
             .help = "scale NEW to OLD's total, to compare shares"},
            {.name = "dispatch", .apply = set_dispatch, .help = "only the dispatch sites"},
            {.name = "limit",
             .letter = 'n',
             .value_name = "N",
             .apply = set_limit,
             .help = "rows in a table; 0 for all"},
            {.name = "json", .apply = set_json, .help = "print one JSON object, with every row"},
            {0},
        },
    .shared_options = analysis_options + 1, /* all but --input */
    .run = run_diff,
    .max_operands = UINT8_MAX,
    .is_paged = true,
};
