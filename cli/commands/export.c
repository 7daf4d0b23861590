#include "cli/commands/export.h"

#include "cli/output_file.h"
#include "cli/terminal/terminal.h"
#include "core/base/text.h"

#include <unistd.h>

static const struct export_format formats[] = {
    {"speedscope", ".speedscope.json", ".speedscope", DETAIL_TIMELINE, export_speedscope,
     "; open it at https://www.speedscope.app or with 'speedscope FILE'", NULL},
    {"folded", ".folded", ".collapsed .folded.txt .collapsed.txt .stacks", 0, export_folded, "",
     NULL},
    {"pprof", ".pb.gz", ".pprof .pprof.gz .pb", DETAIL_LINES, export_pprof,
     "; open it with 'go tool pprof FILE'", NULL},
    {"perfetto", ".perfetto.json", ".trace.json .perfetto .perfetto-trace .pftrace",
     DETAIL_TIMELINE, export_perfetto, "; open it at https://ui.perfetto.dev", NULL},
    {"svg", ".svg", "", 0, export_svg, "; open it in a browser", NULL},
    {"html", ".html", ".htm", 0, export_html, "; open it in a browser", NULL},
    {"llvm", ".llvm.prof", ".afdo", 0, export_llvm, NULL, &llvm_optimizer},
    {"bolt", ".fdata", "", 0, export_bolt, NULL, &bolt_optimizer},
};

/* Endings that mean none of those formats. */
static const struct {
    const char *suffixes;
    const char *advice;
} foreign_endings[] = {
    {".png .jpg .jpeg .gif .webp .bmp .tif .tiff .pdf .ps .eps .svgz .xhtml .dot .gv",
     "for a picture, end it in .svg or .html"},
    {".csv .tsv .xls .xlsx .xml .yaml .yml .toml .md .sql .sqlite .db .parquet .jsonl .ndjson",
     "for a table, see 'tracer report --json'"},
    {".gz .tgz .bz2 .xz .zst .lz4 .zip .7z .tar", "to compress an export, pipe it on with '-o -'"},
    {".cpuprofile .callgrind .cachegrind .jfr .nettrace .etl .profdata .profraw .gcov .gcda "
     ".pstats",
     "'tracer export --help' lists those that it does"},
};

struct export_settings {
    const struct export_format *format;
    const char *output;
    string_vec modules;
    bool is_inverted;
};

const struct export_format *export_format_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++)
        if (text_equal(name, formats[i].name))
            return &formats[i];
    return NULL;
}

static bool set_format(void *settings, const char *value, struct error *error)
{
    if ((((struct export_settings *)settings)->format = export_format_named(value)))
        return true;
    struct nearest_names nearest = {.typed = value};
    AUTO_BUFFER byte_buffer advice = {0};
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++) {
        buffer_printf(&advice, "%s%s", i ? ", " : "", formats[i].name);
        nearest_names_offer(&nearest, formats[i].name);
    }
    nearest_names_describe(&nearest, &advice);
    return error_set(error, ERROR_USAGE, "unknown format '%s'; the formats are %s", value,
                     buffer_text(&advice));
}

static bool set_output(void *settings, const char *value, struct error *error)
{
    (void)error;
    ((struct export_settings *)settings)->output = value;
    return true;
}

static bool add_module(void *settings, const char *value, struct error *error)
{
    (void)error;
    vec_push(&((struct export_settings *)settings)->modules, value);
    return true;
}

static bool set_invert(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct export_settings *)settings)->is_inverted = true;
    return true;
}

/* `suffixes` are between spaces. Returns the path's own ending, or NULL. */
static const char *find_ending(const char *path, const char *suffixes)
{
    const size_t path_length = strlen(path);
    for (size_t length; (length = strcspn(suffixes, " ")); suffixes += length + !!suffixes[length])
        if (length <= path_length && !strncasecmp(path + path_length - length, suffixes, length))
            return path + path_length - length;
    return NULL;
}

const struct export_format *export_format_of_path(const char *path)
{
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++)
        if (find_ending(path, formats[i].suffix) || find_ending(path, formats[i].other_suffixes))
            return &formats[i];
    return NULL;
}

/* NULL unless the path's ending means a format that tracer does not write. */
static const char *advice_on_foreign_ending(const char *path)
{
    for (size_t i = 0; i < ARRAY_COUNT(foreign_endings) && !export_format_of_path(path); i++)
        if (find_ending(path, foreign_endings[i].suffixes))
            return foreign_endings[i].advice;
    return NULL;
}

static bool is_flame_graph(const struct export_format *format)
{
    return format->write == export_svg || format->write == export_html;
}

static bool choose_format(struct export_settings *settings, struct error *error)
{
    const char *path = settings->output ?: "";
    const char *advice = advice_on_foreign_ending(path);
    if (!settings->format && advice)
        return error_set(error, ERROR_USAGE,
                         "tracer does not write %s files; %s, or name a format with --format",
                         strrchr(path, '.'), advice);
    if (!settings->format && !export_format_of_path(path) && find_ending(path, ".txt .text .log"))
        say("%s gets speedscope's JSON; for lines of text, add '--format folded'", path);
    settings->format = settings->format ?: export_format_of_path(path);
    if (!settings->format && settings->is_inverted && !find_ending(path, ".json"))
        settings->format = export_format_named("svg");
    settings->format = settings->format ?: &formats[0];
    if (settings->modules.count && !settings->format->optimizer)
        return error_set(error, ERROR_USAGE, "--module needs --format llvm or --format bolt");
    return !settings->is_inverted || is_flame_graph(settings->format) ||
           error_set(error, ERROR_USAGE, "--invert needs --format svg or --format html");
}

static void check_ending(const struct export_format *format, const char *path)
{
    const struct export_format *meant = export_format_of_path(path);
    if (meant ? meant->write != format->write : advice_on_foreign_ending(path) != NULL)
        say("%s gets the format %s, although its ending means another", path, format->name);
}

char *export_default_path(const char *input, const struct export_format *format)
{
    return output_name_after(input, format->suffix);
}

static void mention_other_events(const struct analysis *analysis)
{
    const struct profile *profile = &analysis->selection.profile;
    vec_foreach (cost, &profile->costs) {
        if (cost->event != analysis->selection.event && !analysis->query.event) {
            say("exporting %s; --event chooses another, such as %s",
                profile->events.items[analysis->selection.event].name,
                profile->events.items[cost->event].name);
            return;
        }
    }
}

static void describe_trace(const struct analysis *analysis, const struct export_format *format)
{
    const struct profile_trace *trace = &analysis->selection.profile.trace;
    const uint64_t gaps = trace_gap_count(&trace->gaps);
    if (format->optimizer) {
        if (gaps)
            say("the trace has %s gap%s, and what ran there is not counted", count_text(gaps).text,
                plural(gaps));
        return;
    }
    if (trace->emulator)
        say("the trace is emulated, so its weights are instructions, not time");
    if (gaps)
        say("the trace has %s gap%s; stacks that lost their callers there are under " GAP_NAME,
            count_text(gaps).text, plural(gaps));
    if (trace->has_folded_recursion)
        say("the trace has so many different stacks that repeated calls in a stack are folded");
    if (!trace->merged_below || !(format->details & DETAIL_TIMELINE))
        return;
    const bool is_time =
        analysis->selection.profile.events.items[trace->event].unit == UNIT_NANOSECONDS;
    say("there are too many calls to show each, so those within %s%s are merged; totals are exact",
        is_time ? duration_text(trace->merged_below).text : count_text(trace->merged_below).text,
        is_time ? "" : " instructions");
}

/* Whoever recorded allocations wants to see those. */
static void prefer_allocations(struct analysis *analysis)
{
    const struct profile *profile = &analysis->selection.profile;
    vec_foreach (cost, &profile->costs)
        if (profile->events.items[cost->event].unit == UNIT_BYTES)
            analysis->selection.event = cost->event;
    if (profile->events.items[analysis->selection.event].unit == UNIT_BYTES &&
        profile->probes.allocation_rate < 1)
        say("the bytes are an estimate, scaled up from %g%% of the allocations",
            100 * profile->probes.allocation_rate);
}

bool export_write(struct analysis *analysis, const struct export_format *format, const char *path,
                  bool is_inverted, struct error *error)
{
    if (is_same_file(path, analysis->input))
        return error_set(error, ERROR_USAGE,
                         "%s is the recording itself; name another file with -o", path);
    if (format->write == export_pprof && text_equal(path, "-") && isatty(STDOUT_FILENO))
        return error_set(error, ERROR_USAGE,
                         "pprof is binary; redirect it, or name a file with -o");
    CLEANUP(output_file_abandon) struct output_file output = {0};
    if (!output_file_open(&output, path, error))
        return false;
    check_ending(format, path);
    analysis->query.details |= format->details;
    analysis->query.counts_flow = analysis->options.keeps_branch_stacks = format->optimizer != NULL;
    if (!analysis_load(analysis, error))
        return false;
    if (!analysis->query.event && !format->optimizer)
        prefer_allocations(analysis);
    const struct profile_totals totals =
        profile_event_totals(&analysis->selection.profile, analysis->selection.event);
    /* No viewer opens an empty file. */
    if (totals.weight == 0)
        return error_set(error, ERROR_UNSUPPORTED, "nothing to export: %s",
                         analysis_why_empty(analysis));
    if (format->optimizer && !optimizer_check(format->optimizer, analysis, error))
        return false;
    const bool is_traced =
        analysis->selection.profile.events.items[analysis->selection.event].stacks == STACKS_TRACED;
    if (is_traced)
        describe_trace(analysis, format);
    mention_other_events(analysis);
    if (analysis->selection.profile.lost)
        say("%s sample%s lost while recording", count_text(analysis->selection.profile.lost).text,
            analysis->selection.profile.lost == 1 ? " was" : "s were");

    format->write(&(struct export_request){&analysis->selection.profile, analysis->selection.event,
                                           output.stream, &analysis->notices, is_inverted});
    if (!output_file_commit(&output, error))
        return false;
    if (text_equal(path, "-"))
        return true;
    if (format->optimizer)
        optimizer_conclude(format->optimizer, analysis, path);
    else if (is_traced)
        say("wrote the trace to %s%s", path, format->how_to_open);
    else
        say("wrote %s sample%s to %s%s", count_text(totals.samples).text, plural(totals.samples),
            path, format->how_to_open);
    return true;
}

static int run_export(int argc, char **argv)
{
    struct export_settings settings = {0};
    CLEANUP(analysis_free) struct analysis analysis;
    analysis_init(&analysis);
    analysis_parse(&analysis, &export_command, argc, argv, &settings);
    analysis.query.flow_modules = settings.modules;
    struct error error;
    if (!choose_format(&settings, &error))
        return command_fail(&export_command, &error);
    AUTO_FREE char *path = settings.output ? xstrdup(settings.output)
                                           : export_default_path(analysis.input, settings.format);
    const bool is_written =
        export_write(&analysis, settings.format, path, settings.is_inverted, &error);
    return is_written ? EXIT_OK : command_fail(&export_command, &error);
}

const struct command export_command = {
    .name = "export",
    .summary = "write a recording for a viewer such as speedscope, or for clang or BOLT",
    .usage = "[FILE] [--format FORMAT] [-o FILE|-] [OPTIONS]",
    .description = "Writes the stacks of a recording for another tool. By default that is\n"
                   "tracer.speedscope.json, with a profile for each thread, in time order.\n"
                   "The formats llvm and bolt are profiles with which to optimize the program.",
    .options =
        (const struct command_option[]){
            {.name = "format",
             .value_name = "FORMAT",
             .apply = set_format,
             .choices = "speedscope folded pprof perfetto svg html llvm bolt",
             .help =
                 "speedscope, folded, pprof, perfetto, svg, html, llvm\nor bolt (default: by the "
                 "output's ending, else\nspeedscope)"},
            {.name = "invert",
             .apply = set_invert,
             .help = "for svg and html: start from each function's own\ncost, with its callers "
                     "beneath"},
            {.name = "module",
             .value_name = "GLOB",
             .apply = add_module,
             .help = "for llvm and bolt: this binary (default: the program);\nrepeats"},
            {.name = "output",
             .letter = 'o',
             .value_name = "FILE",
             .apply = set_output,
             .help = "where to write; - for standard output (default:\nthe recording's name with "
                     "the format's ending)"},
            {0},
        },
    .shared_options = analysis_options,
    .run = run_export,
    .max_operands = 1,
};
