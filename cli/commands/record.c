#include "cli/commands/record_options.h"
#include "cli/terminal/terminal.h"
#include "sampler/output/describe.h"

#include <unistd.h>

static void append_next_step(byte_buffer *line, const char *path,
                             const struct record_totals *totals)
{
    if (totals->samples == 0 && totals->trace_bytes == 0 && !totals->probes_view) {
        buffer_append_text(line,
                           totals->is_trace
                               ? "; nothing was traced"
                               : "; the event did not occur often enough, so record for longer or "
                                 "at a higher rate");
        return;
    }
    buffer_append_text(line, "; next: tracer report");
    if (totals->probes_view)
        buffer_printf(line, " %s", totals->probes_view);
    if (!text_equal(path, DEFAULT_OUTPUT)) {
        buffer_append_text(line, " -i ");
        text_append_shell_word(line, path);
    }
}

static void say_recorded(const char *path, const struct record_totals *totals, bool was_discarded)
{
    AUTO_BUFFER byte_buffer line = {0};
    if (totals->is_trace || totals->trace_bytes)
        buffer_printf(&line, "%s of branch trace", size_text(totals->trace_bytes).text);
    else
        buffer_printf(&line, "%s sample%s", count_text(totals->samples).text,
                      plural(totals->samples));
    if (totals->probes_view)
        buffer_printf(&line, " and %s probe hit%s", count_text(totals->probe_hits).text,
                      plural(totals->probe_hits));
    if (totals->trace_gaps)
        buffer_printf(&line, " with %s gap%s", count_text(totals->trace_gaps).text,
                      plural(totals->trace_gaps));
    if (totals->lost)
        buffer_printf(&line, ", %s lost", count_text(totals->lost).text);
    if (totals->throttles)
        buffer_printf(&line, ", throttled %s time%s", count_text(totals->throttles).text,
                      plural(totals->throttles));
    buffer_printf(&line, "%s in %s (%s)", totals->lost || totals->throttles ? "," : "", path,
                  size_text(totals->file_size).text);
    if (!was_discarded)
        append_next_step(&line, path, totals);
    say("%s", buffer_text(&line));
}

static const char *view_for(const struct probe_requests *probes)
{
    return probes->functions.count || probes->usdt.count ? "--probes"
           : probes->dispatchers.count                   ? "--dispatch"
           : probe_requests_any(probes)                  ? "--allocs"
                                                         : NULL;
}

static void explain_trigger(const struct snapshot_options *options,
                            const struct trigger_account *account, struct notices *notices)
{
    const struct short_text longest = duration_text(account->longest_ns);
    if (!options->trigger || (account->has_fired && !options->trigger_ns))
        return;
    if (account->has_fired)
        notices_add(notices, "a call of '%s' took %s, and ends the recording", options->trigger,
                    longest.text);
    else if (account->longest_ns)
        notices_add(notices,
                    "no call of '%s' took over %s (the longest took %s), so the snapshot is of "
                    "the end",
                    options->trigger, duration_text(options->trigger_ns).text, longest.text);
    else
        notices_add(notices, "'%s' %s, so the snapshot is of the end", options->trigger,
                    options->trigger_ns ? "never returned from a call" : "was never called");
}

static void greet(const struct record_options *options, struct notices *notices)
{
    /* Held back until now, so that a run which cannot start gives only the reason. */
    vec_foreach (line, &notices->lines)
        say_notice(*line);
    notices->listener = say_notice;
    if (!options->program && !options->duration_ns && isatty(STDERR_FILENO))
        say("recording; press Ctrl-C to stop");
}

static int record(struct recorder *recorder, const struct record_settings *settings,
                  struct notices *notices)
{
    const struct record_options *options = &settings->options;
    if (!settings->is_quiet)
        greet(options, notices);

    struct record_totals totals;
    struct error error;
    if (!recorder_run(recorder, &totals, &error)) {
        const int own_status = command_fail(&record_command, &error);
        recorder_end_program(recorder);
        return own_status;
    }
    totals.probes_view = view_for(&options->probes);
    explain_trigger(&options->snapshots, &totals.trigger, notices);
    if (totals.reached_max_size)
        notices_add(notices, "the recording has reached --max-size, and ends here");
    const bool was_discarded = recorder_discards_output(recorder);
    const bool may_run_on = options->snapshots.trigger || totals.reached_max_size;
    if (may_run_on && !settings->is_quiet)
        say_recorded(options->output_path, &totals, was_discarded);
    const int status = recorder_end_program(recorder);
    if (!may_run_on && !settings->is_quiet)
        say_recorded(options->output_path, &totals, was_discarded);
    return status;
}

/* Returns false, with the reason, if the trace hardware that it would take is missing. */
static bool try_to_record(const struct record_settings *settings, struct notices *notices,
                          int *status, struct error *error)
{
    const struct record_options *options = &settings->options;
    struct recorder *recorder = recorder_create(running_kernel(), options, notices);
    const bool has_started = recorder_start(recorder, error);
    const bool lacks_hardware = !has_started && error->kind == ERROR_UNSUPPORTED &&
                                options->trace != TRACE_NONE && options->trace != TRACE_EMULATED;
    if (has_started) {
        *status = record(recorder, settings, notices);
    } else if (!lacks_hardware) {
        const int own_status = command_fail(&record_command, error);
        *status = recorder_end_program(recorder) ?: own_status;
    }
    recorder_destroy(recorder);
    return !lacks_hardware;
}

static int record_or_emulate(struct record_settings *settings, struct notices *notices)
{
    struct record_options *options = &settings->options;
    struct error reason;
    int status = 0;
    if (try_to_record(settings, notices, &status, &reason))
        return status;
    const char *obstacle = obstacle_to_emulation(options);
    if (options->trace == TRACE_BEST && !obstacle) {
        notices_free(notices);
        notices_add(notices, "%s; emulating the program instead", reason.message);
        options->trace = TRACE_EMULATED;
        try_to_record(settings, notices, &status, &reason);
        return status;
    }
    if (obstacle)
        error_store_advice(&reason, "%s needs trace hardware, so drop it to emulate a program",
                           obstacle);
    else
        error_store_advice(&reason, "--trace=emulated works without");
    return command_fail(&record_command, &reason);
}

static int run_record(int argc, char **argv)
{
    /* The word before the command's name is tracer's own. */
    struct record_settings settings = {
        .options = {.output_path = DEFAULT_OUTPUT, .command_line = argv - 1}};
    struct record_options *options = &settings.options;
    char **operands = command_parse(&record_command, argc, argv, &settings, NULL);
    options->program = *operands ? operands : NULL;

    struct error error;
    int status;
    if (record_options_check(options, &error)) {
        occupy_closed_standard_streams();
        struct notices notices = {0};
        status = record_or_emulate(&settings, &notices);
        notices_free(&notices);
    } else {
        status = command_fail(&record_command, &error);
    }
    record_settings_free(&settings);
    return status;
}

const struct command record_command = {
    .name = "record",
    .summary = "sample or trace a program, running processes or the whole machine",
    .usage = "[OPTIONS] [-p PID,... | -a] [-- PROGRAM [ARGS...]]",
    .description =
        "Runs PROGRAM and samples it, with all its threads and children, then exits with its\n"
        "status. With -p or -a it samples those instead, until PROGRAM ends, the duration has\n"
        "passed or Ctrl-C is pressed.",
    .options = record_option_table,
    .hints = record_option_hints,
    .runs_program = true,
    .run = run_record,
};
