#include "cli/command.h"
#include "cli/commands/run_options.h"
#include "cli/output_file.h"
#include "cli/terminal/terminal.h"
#include "cli/views/counts.h"
#include "sampler/output/describe.h"
#include "sampler/stat/run.h"

#include <unistd.h>

enum {
    MAX_REPEATS = 1000000
};

struct stat_settings {
    struct stat_options options;
    const char *output_path;
    const char *separator; /* of -x, or NULL */
    bool json;
};

static struct stat_options *options_of(void *settings)
{
    return &((struct stat_settings *)settings)->options;
}

static bool add_events(void *settings, const char *value, struct error *error)
{
    (void)error;
    vec_push(&options_of(settings)->event_lists, value);
    return true;
}

static bool set_repeats(void *settings, const char *value, struct error *error)
{
    return option_to_u64(value, 1, MAX_REPEATS, &options_of(settings)->repeats, error);
}

static bool add_pids(void *settings, const char *value, struct error *error)
{
    struct stat_options *options = options_of(settings);
    return option_to_targets(value, false, &options->pids, &options->takes_only_threads, error);
}

static bool add_tids(void *settings, const char *value, struct error *error)
{
    struct stat_options *options = options_of(settings);
    return option_to_targets(value, true, &options->pids, &options->takes_only_threads, error);
}

static bool add_detail(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    options_of(settings)->detail++;
    return true;
}

static bool set_delay(void *settings, const char *value, struct error *error)
{
    return option_to_delay(value, &options_of(settings)->control, error);
}

static bool set_control(void *settings, const char *value, struct error *error)
{
    (void)error;
    options_of(settings)->control.channel = value;
    return true;
}

static bool set_separator(void *settings, const char *value, struct error *error)
{
    ((struct stat_settings *)settings)->separator = text_equal(value, "\\t") ? "\t" : value;
    return *value || error_set(error, ERROR_USAGE, "the separator is empty; write -x,");
}

static bool set_system_wide(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    options_of(settings)->is_system_wide = true;
    return true;
}

static bool set_duration(void *settings, const char *value, struct error *error)
{
    return option_to_duration(value, &options_of(settings)->duration_ns, error);
}

static bool set_json(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct stat_settings *)settings)->json = true;
    return true;
}

static bool set_output(void *settings, const char *value, struct error *error)
{
    (void)error;
    ((struct stat_settings *)settings)->output_path = value;
    return true;
}

static bool check_usage(const struct stat_settings *settings, struct error *error)
{
    const struct stat_options *options = &settings->options;
    if (settings->json && settings->separator)
        return error_set(error, ERROR_USAGE, "-x and --json both set the format; drop one of them");
    if (options->pids.count && options->is_system_wide)
        return error_set(error, ERROR_USAGE, "-a already includes every process; drop -a or -p");
    if (!options->program && !options->pids.count && !options->is_system_wide)
        return error_set(
            error, ERROR_USAGE,
            "nothing to count; give a program ('tracer stat -- ./prog'), -p PID or -a");
    if (options->repeats > 1 && !options->program && !options->duration_ns)
        return error_set(error, ERROR_USAGE,
                         "-r needs runs that end; give a program or --duration");
    return check_control_usage(&options->control, error) &&
           check_program_is_no_pid(&options->pids, options->program, error);
}

static char *describe_target(const struct stat_options *options)
{
    if (options->is_system_wide)
        return xstrdup("all CPUs");
    struct perf_metadata metadata = {0};
    if (options->pids.count)
        describe_processes(&metadata, running_kernel(), &options->pids);
    else
        describe_program(&metadata, options->program);
    char *target = xstrdup(metadata.target);
    perf_metadata_free(&metadata);
    return target;
}

static int count(const struct stat_settings *settings)
{
    const struct stat_options *options = &settings->options;
    struct error error;
    struct output_file output;
    if (!check_usage(settings, &error) || !output_file_open(&output, settings->output_path, &error))
        return command_fail(&stat_command, &error);
    AUTO_FREE char *target = describe_target(options);
    if (!options->program && !options->duration_ns && isatty(STDERR_FILENO))
        say("counting; press Ctrl-C to stop");

    CLEANUP(count_table_free) struct count_table table = {0};
    CLEANUP(notices_free) struct notices notices = {0};
    int status;
    if (!stat_run(running_kernel(), options, &table, &status, &notices, &error)) {
        output_file_abandon(&output);
        const int own_status = command_fail(&stat_command, &error);
        return status ?: own_status;
    }
    vec_foreach (line, &notices.lines)
        say_notice(*line);
    if (settings->json)
        stat_print_json(output.stream, &table, target, status);
    else if (settings->separator)
        stat_print_fields(output.stream, &table, settings->separator);
    else
        stat_print_text(output.stream, &table, target);
    return output_file_commit(&output, &error) ? status : command_fail(&stat_command, &error);
}

static int run_stat(int argc, char **argv)
{
    struct stat_settings settings = {.output_path = "-"};
    char **operands = command_parse(&stat_command, argc, argv, &settings, NULL);
    settings.options.program = *operands ? operands : NULL;
    occupy_closed_standard_streams();
    const int status = count(&settings);
    vec_free(&settings.options.pids);
    vec_free(&settings.options.control.switch_times_ns);
    vec_free(&settings.options.event_lists);
    return status;
}

static const struct command_option stat_option_table[] = {
    {"event", 'e', "EVENT,...", .apply = add_events,
     .help = "what to count, as 'tracer list' names it;\n"
             "{A,B} counts A and B at the same times"},
    {"detailed", 'd', .apply = add_detail,
     .help = "add the data caches; twice and thrice add more"},
    {"repeat", 'r', "N", .apply = set_repeats, .help = "run N times; show the mean and the spread"},
    {"pid", 'p', "PID,...", .apply = add_pids, .help = "count in running processes"},
    {"tid", 't', "TID,...", .apply = add_tids, .help = "count in these threads only"},
    {"all-cpus", 'a', .apply = set_system_wide, .help = "count in everything that runs"},
    {"duration", 0, "SECONDS", .apply = set_duration,
     .help = "stop after this time, and end PROGRAM"},
    {"delay", 'D', "MS", .apply = set_delay, .help = DELAY_HELP},
    {"control", 0, "CHANNEL", .apply = set_control, .help = CONTROL_HELP},
    {"field-separator", 'x', "SEP", .apply = set_separator,
     .help = "print a line of fields for each event, as perf does"},
    {"json", 'j', .apply = set_json, .help = "print one JSON object"},
    {"output", 'o', "FILE", .apply = set_output,
     .help = "write to FILE, apart from PROGRAM's own output"},
    {0},
};

static const struct option_hint stat_hints[] = {
    {"--timeout", "tracer calls it --duration, and takes 500ms or 2s"},
    {"--log-fd --append", "the results go to standard output, or to the file of -o"},
    {"-I --interval-print", "for a series, use -r N with --duration, and --json"},
    {"-C --cpu -A --no-aggr --per-core --per-socket", "tracer adds up all CPUs"},
    {"--per-thread", "-t TID counts in one thread"},
    {"--all-user --all-kernel", "add :u or :k to each event"},
    {"-g --group", "write a group as -e '{A,B}'"},
    {"-B --big-num --no-big-num", "-x and --json print plain numbers"},
    {"-M --metrics --topdown", "tracer shows the ratios of the events that it counts; try -d"},
    {0},
};

const struct command stat_command = {
    .name = "stat",
    .summary = "count cycles, instructions, branch misses and other events",
    .usage = "[OPTIONS] [-p PID,... | -a] [-- PROGRAM [ARGS...]]",
    .description =
        "Runs PROGRAM and counts events in all its threads and children, then exits with its\n"
        "status. With -p or -a it counts in those instead, until PROGRAM ends, the duration has\n"
        "passed or Ctrl-C is pressed.",
    .options = stat_option_table,
    .hints = stat_hints,
    .runs_program = true,
    .run = run_stat,
};
