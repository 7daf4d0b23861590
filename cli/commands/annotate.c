#include "cli/terminal/layout.h"
#include "cli/terminal/pager.h"
#include "cli/views/annotation.h"

#include <sys/stat.h>

enum {
    DEFAULT_FUNCTION_LIMIT = 10
};

struct annotate_settings {
    bool json;
    bool shows_all;
    bool hides_code;
    double min_percent;
};

static bool set_json(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct annotate_settings *)settings)->json = true;
    return true;
}

static bool set_all(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct annotate_settings *)settings)->shows_all = true;
    return true;
}

static bool set_source_only(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct annotate_settings *)settings)->hides_code = true;
    return true;
}

static bool set_min_percent(void *settings, const char *value, struct error *error)
{
    return option_to_percent(value, 100, &((struct annotate_settings *)settings)->min_percent,
                             error);
}

/* Files on this machine say nothing of those that are packed, or in the symfs. */
static void check_age(const struct analysis *analysis, const char *recorded_path,
                      const struct profile_binary *binary, struct notices *notices)
{
    if (analysis->file.metadata.is_packed || analysis->options.symfs)
        return;
    AUTO_FREE char *found = analysis_find_source(analysis, recorded_path);
    const char *path = found ? found : recorded_path;
    /* Generated code and scripts have no binary, but are no newer than their recording. */
    const char *const code_paths[] = {binary->path, analysis->input};
    struct stat source, code;
    for (size_t i = 0; i < ARRAY_COUNT(code_paths) && stat(path, &source) == 0; i++) {
        if (code_paths[i] && stat(code_paths[i], &code) == 0 && source.st_mtime > code.st_mtime) {
            notices_add(notices, "%s is newer than %s, so its lines may have moved", path,
                        code_paths[i]);
            return;
        }
    }
}

static void check_sources(const struct annotation *annotation, const struct profile_binary *binary,
                          struct source_cache *sources, struct notices *notices)
{
    const char *checked = NULL;
    vec_foreach (line, &annotation->lines) {
        if (line->cost.total == 0 || line->file == checked)
            continue;
        checked = line->file;
        if (source_cache_line(sources, checked, 1))
            check_age(sources->context, checked, binary, notices);
        else
            notices_add(notices, "cannot find the source %s; --source-dir DIR says where to look",
                        checked);
    }
}

/* Says what the user will not see, and how to get it. */
static void check_annotation(const struct profile *profile, const struct annotation *annotation,
                             struct source_cache *sources, struct notices *notices)
{
    const struct annotated_instruction *first = annotation->instructions.items;
    const struct profile_function *function = &profile->functions.items[annotation->function];
    if (annotation->is_script) {
        check_sources(annotation, &profile->binaries.items[NO_BINARY], sources, notices);
        return;
    }
    if (!first || !first->code)
        notices_add(notices, "the machine code of %s is not at hand, so it has only addresses",
                    function->shown_name);
    else if (annotation->lines.count == 0)
        notices_add(notices,
                    "%s has no source lines; build it with -g, or install its debug package",
                    function->module);
    if (first)
        check_sources(annotation,
                      &profile->binaries.items[profile->frames.items[first->frame].binary], sources,
                      notices);
}

static void print_annotations_json(const struct annotation_view *page,
                                   const struct annotations *all)
{
    const struct view *view = page->view;
    struct json_writer json = {.out = stdout};
    json_write_object_start(&json, NULL);
    json_write_text(&json, "event", view_event(view)->name);
    json_write_u64(&json, "period", view_weight(view));
    json_write_text(&json, "evidence", dispatch_evidence_name(view->report->dispatch.evidence));
    json_write_array_start(&json, "functions");
    vec_foreach (annotation, &all->functions)
        write_annotation_json(&json, page, annotation);
    json_write_array_end(&json);
    json_write_object_end(&json);
    putchar('\n');
}

static void print_annotations(const struct annotation_view *page, const struct annotations *all)
{
    pager_start();
    print_summary(page->view);
    vec_foreach (annotation, &all->functions)
        print_annotation(page, annotation);
}

static bool annotate(struct analysis *analysis, const struct annotate_settings *settings,
                     struct error *error)
{
    if (!analysis_load(analysis, error))
        return false;
    const struct report_request request = {.kind = VIEW_DISPATCH,
                                           .dispatch = {.roles = &analysis->query.roles,
                                                        .shows_linkage = true,
                                                        .keeps_instructions_apart = true}};
    CLEANUP(report_free) struct report report;
    if (!report_build(&report, &analysis->selection, &request, error))
        return false;
    if (report.summary.totals.weight == 0)
        return error_set(error, ERROR_UNSUPPORTED, "nothing to annotate: %s",
                         analysis_why_empty(analysis));
    const size_t limit = settings->json || settings->shows_all ? SIZE_MAX : DEFAULT_FUNCTION_LIMIT;
    CLEANUP(annotations_free) struct annotations all;
    if (!annotations_build(&all, &analysis->selection, &report.dispatch, analysis->query.listed,
                           limit, error))
        return false;
    if (all.match_count > limit)
        say("%zu functions match; these are the heaviest %zu, and --all shows the rest",
            all.match_count, limit);
    const struct view view = {
        .analysis = analysis,
        .profile = &analysis->selection.profile,
        .report = &report,
        .min_percent = settings->min_percent,
        .width = terminal_width(),
    };

    CLEANUP(source_cache_free) struct source_cache sources = analysis_sources(analysis);
    vec_foreach (annotation, &all.functions)
        check_annotation(view.profile, annotation, &sources, &analysis->notices);
    const struct annotation_view page = {.view = &view,
                                         .sources = &sources,
                                         .shows_all = settings->shows_all,
                                         .shows_code = !settings->hides_code};
    (settings->json ? print_annotations_json : print_annotations)(&page, &all);
    return true;
}

static int run_annotate(int argc, char **argv)
{
    struct annotate_settings settings = {0};
    CLEANUP(analysis_free) struct analysis analysis;
    analysis_init(&analysis);
    analysis.query.listed = command_parse(&annotate_command, argc, argv, &settings, &analysis)[0];
    analysis.query.details |= DETAIL_SITES;
    struct error error;
    return annotate(&analysis, &settings, &error) ? EXIT_OK
                                                  : command_fail(&annotate_command, &error);
}

const struct command annotate_command = {
    .name = "annotate",
    .summary = "show a function's cost by source line and by instruction",
    .usage = "FUNC [-i FILE] [OPTIONS]",
    .description =
        "Shows the source and the machine code of FUNC with their cost, and the targets\n"
        "of each indirect branch. FUNC may be a glob, and may be an inlined function.",
    .options =
        (const struct command_option[]){
            {.name = "all", .apply = set_all, .help = "also the code that has no cost"},
            {.name = "min-percent",
             .value_name = "P",
             .apply = set_min_percent,
             .help = "only around code with this share of FUNC's total"},
            {.name = "source-only", .apply = set_source_only, .help = "leave out the machine code"},
            {.name = "json", .apply = set_json, .help = "print one JSON object, with every row"},
            {0},
        },
    .shared_options = analysis_options,
    .run = run_annotate,
    .min_operands = 1,
    .max_operands = 1,
    .operand_choices = " ",
    .is_paged = true,
};
