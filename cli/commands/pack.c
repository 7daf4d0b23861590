#include "symbolize/pack.h"
#include "cli/analysis.h"
#include "cli/output_file.h"
#include "cli/terminal/terminal.h"
#include "core/base/text.h"
#include "sampler/output/destination.h"
#include "sampler/output/occupant.h"

struct pack_settings {
    const char *output;
    bool omits_sources;
};

static bool set_output(void *settings, const char *value, struct error *error)
{
    (void)error;
    ((struct pack_settings *)settings)->output = value;
    return true;
}

static bool set_no_sources(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct pack_settings *)settings)->omits_sources = true;
    return true;
}

static void say_totals(const char *path, const struct pack_totals *totals)
{
    say("wrote %s (%s) with %s binar%s, %s debug file%s and %s source file%s", path,
        size_text(totals->file_size).text, count_text(totals->binaries).text,
        totals->binaries == 1 ? "y" : "ies", count_text(totals->debug_files).text,
        plural(totals->debug_files), count_text(totals->source_files).text,
        plural(totals->source_files));
    if (totals->missing_binaries)
        say("it lacks %s binar%s; to add what you have elsewhere, pack it again with --symfs DIR",
            count_text(totals->missing_binaries).text, totals->missing_binaries == 1 ? "y" : "ies");
}

/* An earlier PATH becomes PATH.old, so packing may displace a recording at either. */
static bool check_displaced(const char *input, const char *path, struct error *error)
{
    const bool is_in_place = is_same_file(path, input);
    const enum occupant occupant = occupant_of(path);
    if (!is_in_place && occupant != OCCUPANT_EXPENDABLE && occupant != OCCUPANT_PACKED_RECORDING)
        return occupant_refuse(occupant, path, error);
    AUTO_FREE char *old_path = xasprintf("%s.old", path);
    const enum occupant old_occupant = occupant_of(old_path);
    const bool is_input = !is_in_place && is_same_file(old_path, input);
    if (!destination_keeps_earlier(path) ||
        (!is_input &&
         (old_occupant == OCCUPANT_EXPENDABLE || old_occupant == OCCUPANT_PACKED_RECORDING)))
        return true;
    return error_set(error, ERROR_USAGE,
                     "an earlier %s would be kept as %s, which is %s; name another file with -o",
                     path, old_path, is_input ? "the recording itself" : "another recording");
}

static bool write_packed(struct analysis *analysis, const struct pack_settings *settings,
                         const char *path, struct error *error)
{
    CLEANUP(destination_close) struct destination destination = {.fd = -1};
    if (!destination_open(&destination, path, error) ||
        !check_displaced(analysis->input, path, error) || !analysis_open(analysis, error))
        return false;
    const struct pack_options options = {analysis->options, settings->omits_sources};
    struct pack_totals totals;
    if (!pack_recording(&analysis->file, &options, destination.fd, &totals, &analysis->notices,
                        error) ||
        !destination_commit(&destination, error)) {
        error_prefix(error, "%s", path);
        return error_advise(error, "make room there, or choose another file with -o");
    }
    say_totals(path, &totals);
    return true;
}

static int run_pack(int argc, char **argv)
{
    struct pack_settings settings = {0};
    CLEANUP(analysis_free) struct analysis analysis;
    analysis_init(&analysis);
    analysis_parse(&analysis, &pack_command, argc, argv, &settings);
    AUTO_FREE char *path = settings.output ? xstrdup(settings.output)
                                           : output_name_after(analysis.input, ".packed.data");
    struct error error;
    return write_packed(&analysis, &settings, path, &error) ? EXIT_OK
                                                            : command_fail(&pack_command, &error);
}

const struct command pack_command = {
    .name = "pack",
    .summary = "make a recording self-contained, to read it on another machine",
    .usage = "[FILE] [-o FILE] [OPTIONS]",
    .description = "Copies a recording, by tracer or perf, and adds the binaries, debug files and\n"
                   "source files that its reports need. perf still reads the result.",
    .options =
        (const struct command_option[]){
            {.name = "output",
             .letter = 'o',
             .value_name = "FILE",
             .apply = set_output,
             .help =
                 "where to write (default: the recording's name\nwith the ending .packed.data)"},
            {.name = "no-sources", .apply = set_no_sources, .help = "leave out the source files"},
            {0},
        },
    .shared_options = analysis_input_options,
    .run = run_pack,
    .max_operands = 1,
};
