#include "cli/record.h"

#include "cli/command.h"
#include "cli/terminal.h"
#include "sampler/emulated/emulation.h"
#include "sampler/output/describe.h"

#include <fcntl.h>
#include <unistd.h>

#define DEFAULT_OUTPUT "tracer.data"

static bool set_output(void *settings, const char *value, struct error *error)
{
    (void)error;
    ((struct record_options *)settings)->output_path = value;
    return true;
}

bool option_to_pids(const char *value, u32_vec *pids, struct error *error)
{
    AUTO_FREE char *list = xstrdup(value);
    for (char *rest = list; rest;) {
        uint64_t pid;
        if (!option_to_u64(strsep(&rest, ","), 1, INT32_MAX, &pid, error))
            return false;
        vec_push(pids, (uint32_t)pid);
    }
    return true;
}

static bool add_pids(void *settings, const char *value, struct error *error)
{
    return option_to_pids(value, &((struct record_options *)settings)->pids, error);
}

bool option_to_duration(const char *value, uint64_t *duration_ns, struct error *error)
{
    return (text_to_duration_ns(value, duration_ns) && *duration_ns) ||
           error_set(error, ERROR_USAGE, "'%s' is not a time above zero, such as 10, 2.5 or 500ms",
                     value);
}

static bool set_duration(void *settings, const char *value, struct error *error)
{
    return option_to_duration(value, &((struct record_options *)settings)->duration_ns, error);
}

static bool set_max_size(void *settings, const char *value, struct error *error)
{
    uint64_t *size = &((struct record_options *)settings)->max_size;
    return (text_to_size(value, size) && *size >= 16 * KIB) ||
           error_set(error, ERROR_USAGE, "'%s' is not a size of at least 16K, such as 500M or 2G",
                     value);
}

static bool set_system_wide(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct record_options *)settings)->is_system_wide = true;
    return true;
}

static struct sampling_options *sampling_of(void *settings)
{
    return &((struct record_options *)settings)->sampling;
}

static bool add_events(void *settings, const char *value, struct error *error)
{
    (void)error;
    vec_push(&sampling_of(settings)->event_lists, value);
    return true;
}

static bool set_frequency(void *settings, const char *value, struct error *error)
{
    return option_to_u64(value, 1, INT32_MAX, &sampling_of(settings)->frequency_hz, error);
}

static bool set_period(void *settings, const char *value, struct error *error)
{
    return option_to_u64(value, 1, INT64_MAX, &sampling_of(settings)->period, error);
}

static bool set_call_graph(void *settings, const char *value, struct error *error)
{
    struct sampling_options *sampling = sampling_of(settings);
    uint64_t size = DEFAULT_STACK_DUMP_SIZE;
    if (text_equal(value, "fp"))
        sampling->call_graph = CALL_GRAPH_FP;
    else if (text_equal(value, "lbr"))
        sampling->call_graph = CALL_GRAPH_LBR;
    else if (text_equal(value, "none"))
        sampling->call_graph = CALL_GRAPH_NONE;
    else if (text_equal(value, "dwarf") || text_starts_with(value, "dwarf,"))
        sampling->call_graph = CALL_GRAPH_DWARF;
    else
        return error_set(error, ERROR_USAGE, "'%s' is not dwarf, dwarf,BYTES, fp, lbr or none",
                         value);
    const char *comma = strchr(value, ',');
    if (comma && !option_to_u64(comma + 1, 8, MAX_STACK_DUMP_SIZE, &size, error))
        return false;
    sampling->stack_dump_size = (uint32_t)align_up(size, 8);
    return true;
}

static bool set_trace(void *settings, const char *value, struct error *error)
{
    const enum trace_source source = !value                           ? TRACE_BEST
                                     : text_equal(value, "pt")        ? TRACE_INTEL_PT
                                     : text_equal(value, "coresight") ? TRACE_CORESIGHT
                                     : text_equal(value, "emulated")  ? TRACE_EMULATED
                                                                      : TRACE_NONE;
    ((struct record_options *)settings)->trace = source;
    return source != TRACE_NONE ||
           error_set(error, ERROR_USAGE, "'%s' is not pt, coresight or emulated", value);
}

static bool set_branches(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    sampling_of(settings)->wants_branches = true;
    return true;
}

static bool set_off_cpu(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    sampling_of(settings)->wants_off_cpu = true;
    return true;
}

static struct trace_options *tracing_of(void *settings)
{
    return &((struct record_options *)settings)->tracing;
}

static bool add_filter(void *settings, const char *value, struct error *error)
{
    (void)error;
    vec_push(&tracing_of(settings)->filters, value);
    return true;
}

static bool set_snapshot(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    tracing_of(settings)->is_snapshot = true;
    return true;
}

static bool set_trigger(void *settings, const char *value, struct error *error)
{
    if (tracing_of(settings)->trigger)
        return error_set(error, ERROR_USAGE, "there can be only one; drop the other");
    tracing_of(settings)->trigger = value;
    return true;
}

static bool set_runtimes(void *settings, const char *value, struct error *error)
{
    struct runtime_choice *choice = &((struct record_options *)settings)->runtimes;
    choice->is_explicit = true;
    AUTO_FREE char *list = xstrdup(value);
    for (char *rest = list; rest;) {
        const char *keyword = strsep(&rest, ",");
        enum runtime runtime = RUNTIME_NONE;
        while (runtime < RUNTIME_COUNT && !text_equal(keyword, runtime_keyword(runtime)))
            runtime++;
        if (runtime == RUNTIME_COUNT)
            return error_set(error, ERROR_USAGE,
                             "'%s' is not julia, mono, node, python, java or none", keyword);
        choice->chosen[runtime] = true;
    }
    return true;
}

static struct probe_requests *probes_of(void *settings)
{
    return &((struct record_options *)settings)->probes;
}

static bool add_probe(void *settings, const char *value, struct error *error)
{
    (void)error;
    vec_push(&probes_of(settings)->functions, value);
    return true;
}

static bool add_usdt(void *settings, const char *value, struct error *error)
{
    (void)error;
    vec_push(&probes_of(settings)->usdt, value);
    return true;
}

static bool add_dispatcher(void *settings, const char *value, struct error *error)
{
    (void)error;
    vec_push(&probes_of(settings)->dispatchers, value);
    return true;
}

static bool add_allocator(void *settings, const char *value, struct error *error)
{
    (void)error;
    if (value)
        vec_push(&probes_of(settings)->allocators, value);
    else
        probes_of(settings)->wants_known_allocators = true;
    return true;
}

static bool set_allocation_rate(void *settings, const char *value, struct error *error)
{
    char *end;
    const double rate = strtod(value, &end);
    probes_of(settings)->allocation_rate = rate;
    return (!*end && rate > 0 && rate <= 1) ||
           error_set(error, ERROR_USAGE, "'%s' is not a fraction above 0 and up to 1, such as 0.01",
                     value);
}

static const struct command_option record_option_table[] = {
    {"output", 'o', "FILE", .apply = set_output,
     .help = "write to FILE (default: " DEFAULT_OUTPUT ");\nan earlier one is kept as FILE.old"},
    {"pid", 'p', "PID,...", .apply = add_pids, .help = "record running processes"},
    {"all-cpus", 'a', .apply = set_system_wide, .help = "record everything that runs"},
    {"duration", 0, "SECONDS", .apply = set_duration,
     .help = "stop after this time, and end PROGRAM"},
    {"max-size", 0, "SIZE", .apply = set_max_size,
     .help = "stop when the file has this size, such as 500M;\nPROGRAM runs on"},
    {"event", 'e', "EVENT,...", .apply = add_events,
     .help = "what to sample (default: cycles, else cpu-clock);\n"
             "for example page-faults, cycles:u, r01c2,\n"
             "cpu/event=0x3c/ or {cycles,instructions}"},
    {"freq", 'F', "HZ", .apply = set_frequency, .help = "samples per second (default: 999)"},
    {"count", 'c', "PERIOD", .apply = set_period, .help = "one sample every PERIOD events instead"},
    {"call-graph", 0, "MODE", .apply = set_call_graph, .choices = "dwarf fp lbr none",
     .help = "dwarf[,BYTES]: copy the top of the stack\n"
             "  (the default, with 32768 bytes)\n"
             "fp: follow frame pointers\n"
             "lbr: take the calls that an Intel CPU remembers\n"
             "none: record no callers"},
    {"runtime", 0, "NAME,...", .apply = set_runtimes,
     .help = "make julia, mono, node, python or java name its\n"
             "generated code, or none (default: as PROGRAM is)"},
    {"branch-any", 'b', .apply = set_branches,
     .help = "add the CPU's last branches to each sample"},
    {"off-cpu", .apply = set_off_cpu, .help = "also record where threads wait, and for how long"},
    {"probe", 0, "[MODULE:]FUNC", .apply = add_probe,
     .help = "count and time the calls of FUNC; this and the\nnext three need root, and repeat"},
    {"usdt", 0, "PROVIDER:NAME", .apply = add_usdt,
     .help = "record a USDT probe, or all that match a glob;\nadd (int,str,...) to read strings"},
    {"dispatch", 0, "[MODULE:]FUNC", .apply = add_dispatcher,
     .help = "count the targets of FUNC's indirect branches"},
    {"alloc", 0, "ALLOCATOR", .value_is_optional = true, .apply = add_allocator,
     .help = "record allocations by malloc, new and Julia, or\n"
             "by [MODULE:]FUNC:size=argN[,type=argN]"},
    {"alloc-rate", 0, "FRACTION", .apply = set_allocation_rate,
     .help = "keep a random part of them (default: 1)"},
    {"trace", 0, "SOURCE", .value_is_optional = true, .apply = set_trace,
     .choices = "pt coresight emulated",
     .help = "record every branch: pt, coresight or emulated\n"
             "(default: hardware if there is any)"},
    {"filter", 0, "FUNC|MODULE", .apply = add_filter,
     .help = "with a hardware trace: only this code"},
    {"snapshot", .apply = set_snapshot,
     .help = "with a hardware trace: keep only the latest part,\n"
             "at the end, on Ctrl-C and on each SIGUSR2"},
    {"trigger", 0, "FUNC", .apply = set_trigger,
     .help = "with a hardware trace: keep what led up to\nthe first call of FUNC"},
    {0},
};

/* The first option that only a hardware trace takes, or NULL. */
static const char *hardware_trace_option(const struct trace_options *tracing)
{
    return tracing->filters.count ? "--filter"
           : tracing->trigger     ? "--trigger"
           : tracing->is_snapshot ? "--snapshot"
                                  : NULL;
}

/* The first option that emulation cannot serve, or NULL. */
static const char *obstacle_to_emulation(const struct record_options *options)
{
    return options->pids.count       ? "-p"
           : options->is_system_wide ? "-a"
                                     : hardware_trace_option(&options->tracing);
}

/* The first option that applies only to samples, or NULL. */
static const char *sampling_option(const struct sampling_options *sampling)
{
    return sampling->event_lists.count ? "-e"
           : sampling->frequency_hz    ? "-F"
           : sampling->period          ? "-c"
           : sampling->wants_branches  ? "-b"
           : sampling->wants_off_cpu   ? "--off-cpu"
           : sampling->stack_dump_size ? "--call-graph"
                                       : NULL;
}

static bool check_trace_usage(const struct record_options *options, struct error *error)
{
    if (options->trace == TRACE_NONE) {
        const char *option = hardware_trace_option(&options->tracing);
        return !option ||
               error_set(error, ERROR_USAGE, "%s applies to a branch trace; add --trace", option);
    }
    if (sampling_option(&options->sampling))
        return error_set(error, ERROR_USAGE,
                         "%s applies to samples, and --trace takes none; drop one of them",
                         sampling_option(&options->sampling));
    if (options->trace == TRACE_EMULATED && obstacle_to_emulation(options))
        return error_set(error, ERROR_USAGE,
                         "%s needs trace hardware: emulation traces all of a program that it "
                         "starts itself; drop it, or use --trace on a machine that has some",
                         obstacle_to_emulation(options));
    if (options->is_system_wide && options->tracing.filters.count)
        return error_set(error, ERROR_USAGE,
                         "the kernel filters only the trace of a process; drop -a or --filter");
    return true;
}

static bool check_probe_usage(const struct record_options *options, struct error *error)
{
    const struct probe_requests *probes = &options->probes;
    if (probes->allocation_rate > 0 && !probes->wants_known_allocators && !probes->allocators.count)
        return error_set(error, ERROR_USAGE, "--alloc-rate applies to allocations; add --alloc");
    if (options->trace != TRACE_NONE && probe_requests_any(probes))
        return error_set(error, ERROR_USAGE,
                         "probes do not combine with --trace, which needs none for 'report "
                         "--dispatch' and 'report --probe FUNC'; drop one of them");
    return true;
}

static bool check_usage(const struct record_options *options, struct error *error)
{
    if (options->pids.count && options->is_system_wide)
        return error_set(error, ERROR_USAGE, "-a already includes every process; drop -a or -p");
    if (options->sampling.frequency_hz && options->sampling.period)
        return error_set(error, ERROR_USAGE, "-F and -c both set the rate; drop one of them");
    if (!options->program && !options->pids.count && !options->is_system_wide)
        return error_set(error, ERROR_USAGE,
                         "nothing to record; give a program ('tracer record -- ./prog'), -p PID "
                         "or -a");
    if (options->sampling.wants_branches && options->sampling.call_graph == CALL_GRAPH_LBR)
        return error_set(error, ERROR_USAGE,
                         "-b and --call-graph lbr both take the CPU's branch records; drop one of "
                         "them");
    return check_probe_usage(options, error) && check_trace_usage(options, error);
}

void occupy_closed_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

static void append_next_step(byte_buffer *line, const char *path,
                             const struct record_totals *totals)
{
    if (totals->samples == 0 && totals->trace_bytes == 0 && !totals->probes_view) {
        buffer_append_text(line,
                           totals->is_trace
                               ? "; none of the traced code ran"
                               : "; the event did not occur often enough, so record for longer or "
                                 "at a higher rate");
        return;
    }
    buffer_append_text(line, "; next: tracer report");
    if (totals->probes_view)
        buffer_printf(line, " %s", totals->probes_view);
    if (!text_equal(path, DEFAULT_OUTPUT)) {
        buffer_append_text(line, " -i ");
        append_shell_word(line, path);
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

/* A recording that has started, from the kernel or else from an emulator. */
struct started {
    struct recorder *recorder;
    struct emulation *emulation;
};

static int end_program(struct started started)
{
    return started.recorder ? recorder_end_program(started.recorder)
                            : emulation_end_program(started.emulation);
}

static int record(struct started started, const struct record_options *options,
                  struct notices *notices)
{
    /* Held back until now, so that a run which cannot start gives only the reason. */
    vec_foreach (line, &notices->lines)
        say_notice(*line);
    notices->listener = say_notice;
    if (!options->program && !options->duration_ns && isatty(STDERR_FILENO))
        say("recording; press Ctrl-C to stop");

    struct record_totals totals;
    struct error error;
    if (started.recorder ? !recorder_run(started.recorder, &totals, &error)
                         : !emulation_run(started.emulation, &totals, &error)) {
        const int own_status = command_fail(&record_command, &error);
        end_program(started);
        return own_status;
    }
    totals.probes_view = view_for(&options->probes);
    if (totals.reached_max_size)
        notices_add(notices, "the recording has reached --max-size, and ends here");
    const bool was_discarded = started.recorder ? recorder_discards_output(started.recorder)
                                                : emulation_discards_output(started.emulation);
    const bool may_run_on = options->tracing.trigger || totals.reached_max_size;
    if (may_run_on)
        say_recorded(options->output_path, &totals, was_discarded);
    const int status = end_program(started);
    if (!may_run_on)
        say_recorded(options->output_path, &totals, was_discarded);
    return status;
}

static int record_emulated(const struct record_options *options, struct notices *notices)
{
    const struct started started = {.emulation = emulation_create(options, notices)};
    struct error error;
    int status;
    if (emulation_start(started.emulation, &error)) {
        status = record(started, options, notices);
    } else {
        const int own_status = command_fail(&record_command, &error);
        status = end_program(started) ?: own_status;
    }
    emulation_destroy(started.emulation);
    return status;
}

static int record_without_hardware(const struct record_options *options, struct error *reason,
                                   struct notices *notices)
{
    const char *obstacle = obstacle_to_emulation(options);
    if (options->trace == TRACE_BEST && !obstacle) {
        notices_free(notices);
        notices_add(notices, "%s; emulating the program instead", reason->message);
        return record_emulated(options, notices);
    }
    if (obstacle)
        error_store_advice(reason, "%s needs trace hardware, so drop it to emulate a program",
                           obstacle);
    else
        error_store_advice(reason, "--trace=emulated works without");
    return command_fail(&record_command, reason);
}

static int record_from_kernel(const struct record_options *options, struct notices *notices)
{
    struct recorder *recorder = recorder_create(running_kernel(), options, notices);
    struct error error;
    const bool has_started = recorder_start(recorder, &error);
    const int status = has_started
                           ? record((struct started){.recorder = recorder}, options, notices)
                           : recorder_end_program(recorder);
    recorder_destroy(recorder);
    if (has_started)
        return status;
    if (options->trace != TRACE_NONE && error.kind == ERROR_UNSUPPORTED)
        return record_without_hardware(options, &error, notices);
    const int own_status = command_fail(&record_command, &error);
    return status ?: own_status;
}

static int run_record(int argc, char **argv)
{
    /* The word before the command's name is tracer's own. */
    struct record_options options = {.output_path = DEFAULT_OUTPUT, .command_line = argv - 1};
    char **operands = command_parse(&record_command, argc, argv, &options, NULL);
    options.program = *operands ? operands : NULL;

    struct error error;
    int status;
    if (check_usage(&options, &error)) {
        occupy_closed_standard_streams();
        struct notices notices = {0};
        status = options.trace == TRACE_EMULATED ? record_emulated(&options, &notices)
                                                 : record_from_kernel(&options, &notices);
        notices_free(&notices);
    } else {
        status = command_fail(&record_command, &error);
    }
    vec_free(&options.pids);
    vec_free(&options.tracing.filters);
    probe_requests_free(&options.probes);
    vec_free(&options.sampling.event_lists);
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
    .runs_program = true,
    .run = run_record,
};
