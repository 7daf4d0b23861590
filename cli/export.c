#include "formats/export.h"
#include "cli/analysis.h"
#include "cli/output_file.h"
#include "cli/terminal.h"
#include "core/text.h"

#include <sys/stat.h>

struct export_format {
    const char *name;
    const char *suffix;
    bool needs_timeline;
    void (*write)(const struct export_request *request);
    const char *how_to_open;
};

static const struct export_format formats[] = {
    {"speedscope", ".speedscope.json", true, export_speedscope,
     "; open it at https://www.speedscope.app or with 'speedscope FILE'"},
    {"folded", ".folded", false, export_folded, ""},
};

struct export_settings {
    const struct export_format *format;
    const char *output;
};

static bool set_format(void *settings, const char *value, struct error *error)
{
    AUTO_BUFFER byte_buffer known = {0};
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++) {
        if (text_equal(value, formats[i].name)) {
            ((struct export_settings *)settings)->format = &formats[i];
            return true;
        }
        buffer_printf(&known, "%s%s", i ? ", " : "", formats[i].name);
    }
    return error_set(error, ERROR_USAGE, "unknown format '%s'; the formats are %s", value,
                     buffer_text(&known));
}

static bool set_output(void *settings, const char *value, struct error *error)
{
    (void)error;
    ((struct export_settings *)settings)->output = value;
    return true;
}

static const struct export_format *format_for_path(const char *path)
{
    for (size_t i = 0; path && i < ARRAY_COUNT(formats); i++)
        if (text_ends_with(path, formats[i].suffix))
            return &formats[i];
    return &formats[0];
}

static char *default_output(const char *input, const struct export_format *format)
{
    const char *name = text_equal(input, "-") ? "tracer" : path_base_name(input);
    const size_t length = strlen(name) - (text_ends_with(name, ".data") ? strlen(".data") : 0);
    return xasprintf("%.*s%s", (int)length, name, format->suffix);
}

static bool is_same_file(const char *path, const char *other_path)
{
    struct stat status, other;
    return stat(path, &status) == 0 && stat(other_path, &other) == 0 && S_ISREG(status.st_mode) &&
           status.st_dev == other.st_dev && status.st_ino == other.st_ino;
}

static void mention_other_events(const struct analysis *analysis)
{
    const struct profile *profile = &analysis->profile;
    vec_foreach (cost, &profile->costs) {
        if (cost->event != analysis->event && !analysis->event_name) {
            say("exporting %s; --event chooses another, such as %s",
                profile->events.items[analysis->event].name,
                profile->events.items[cost->event].name);
            return;
        }
    }
}

static void describe_trace(const struct analysis *analysis, const struct export_format *format)
{
    const struct profile_trace *trace = &analysis->profile.trace;
    const uint64_t gaps = trace_gap_count(&trace->gaps);
    if (trace->emulator)
        say("the trace is emulated, so its weights are instructions, not time");
    if (gaps)
        say("the trace has %s gap%s; stacks that lost their callers there are under " GAP_NAME,
            count_text(gaps).text, plural(gaps));
    if (trace->has_folded_recursion)
        say("the trace has so many different stacks that repeated calls in a stack are folded");
    if (!trace->merged_below || !format->needs_timeline)
        return;
    const bool is_time = analysis->profile.events.items[trace->event].unit == UNIT_NANOSECONDS;
    say("there are too many calls to show each, so those within %s%s are merged; totals are exact",
        is_time ? duration_text(trace->merged_below).text : count_text(trace->merged_below).text,
        is_time ? "" : " instructions");
}

static bool write_export(struct analysis *analysis, const struct export_format *format,
                         const char *path, struct error *error)
{
    if (is_same_file(path, analysis->input))
        return error_set(error, ERROR_USAGE,
                         "%s is the recording itself; name another file with -o", path);
    analysis->load.keep_timeline = format->needs_timeline;
    if (!analysis_load(analysis, error))
        return false;
    const struct profile_totals totals = profile_event_totals(&analysis->profile, analysis->event);
    /* No viewer opens an empty file. */
    if (totals.weight == 0)
        return error_set(error, ERROR_UNSUPPORTED, "nothing to export: %s",
                         analysis_why_empty(analysis));
    const bool is_traced = analysis->profile.events.items[analysis->event].stacks == STACKS_TRACED;
    if (is_traced)
        describe_trace(analysis, format);
    mention_other_events(analysis);
    if (analysis->profile.lost)
        say("%s sample%s lost while recording", count_text(analysis->profile.lost).text,
            analysis->profile.lost == 1 ? " was" : "s were");

    struct output_file output;
    if (!output_file_open(&output, path, error))
        return false;
    format->write(&(struct export_request){&analysis->profile, analysis->event, output.stream,
                                           &analysis->notices});
    if (!output_file_commit(&output, error))
        return false;
    if (!text_equal(path, "-") && is_traced)
        say("wrote the trace to %s%s", path, format->how_to_open);
    else if (!text_equal(path, "-"))
        say("wrote %s sample%s to %s%s", count_text(totals.samples).text, plural(totals.samples),
            path, format->how_to_open);
    return true;
}

static int run_export(int argc, char **argv)
{
    struct export_settings settings = {0};
    CLEANUP(analysis_free) struct analysis analysis;
    analysis_init(&analysis);
    command_parse(&export_command, argc, argv, &settings, &analysis);
    const struct export_format *format =
        settings.format ? settings.format : format_for_path(settings.output);
    AUTO_FREE char *path =
        settings.output ? xstrdup(settings.output) : default_output(analysis.input, format);
    struct error error;
    return write_export(&analysis, format, path, &error) ? EXIT_OK
                                                         : command_fail(&export_command, &error);
}

const struct command export_command = {
    .name = "export",
    .summary = "write a recording for speedscope, or as folded stacks",
    .usage = "[-i FILE] [--format FORMAT] [-o FILE|-] [OPTIONS]",
    .description = "Writes the stacks of a recording for another tool. By default that is\n"
                   "tracer.speedscope.json, with a profile for each thread, in time order.",
    .options =
        (const struct command_option[]){
            {.name = "format",
             .value_name = "FORMAT",
             .apply = set_format,
             .help = "speedscope or folded (default: by the output's\nending, else speedscope)"},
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
};
