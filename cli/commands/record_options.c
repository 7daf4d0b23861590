#include "cli/commands/record_options.h"

#include "core/base/text.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

enum {
    MAX_COMPRESSION_LEVEL = 22,
};

static struct record_options *options_of(void *settings)
{
    return &((struct record_settings *)settings)->options;
}

static bool set_output(void *settings, const char *value, struct error *error)
{
    (void)error;
    options_of(settings)->output_path = value;
    return true;
}

static bool add_pids(void *settings, const char *value, struct error *error)
{
    struct record_options *options = options_of(settings);
    return option_to_targets(value, false, &options->pids, &options->takes_only_threads, error);
}

static bool add_tids(void *settings, const char *value, struct error *error)
{
    struct record_options *options = options_of(settings);
    return option_to_targets(value, true, &options->pids, &options->takes_only_threads, error);
}

static bool set_quiet(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct record_settings *)settings)->is_quiet = true;
    return true;
}

/* For the options of perf's that ask for what tracer does anyway. */
static bool change_nothing(void *settings, const char *value, struct error *error)
{
    (void)settings;
    uint64_t level;
    return !value || option_to_u64(value, 0, MAX_COMPRESSION_LEVEL, &level, error);
}

static bool set_duration(void *settings, const char *value, struct error *error)
{
    return option_to_duration(value, &options_of(settings)->duration_ns, error);
}

static bool set_max_size(void *settings, const char *value, struct error *error)
{
    uint64_t *size = &options_of(settings)->max_size;
    return (text_to_size(value, size) && *size >= 16 * KIB) ||
           error_set(error, ERROR_USAGE, "'%s' is not a size of at least 16K, such as 500M or 2G",
                     value);
}

static bool set_system_wide(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    options_of(settings)->is_system_wide = true;
    return true;
}

static struct sampling_options *sampling_of(void *settings)
{
    return &options_of(settings)->sampling;
}

static bool add_events(void *settings, const char *value, struct error *error)
{
    (void)error;
    vec_push(&sampling_of(settings)->event_lists, value);
    return true;
}

static bool set_frequency(void *settings, const char *value, struct error *error)
{
    uint64_t *frequency_hz = &sampling_of(settings)->frequency_hz;
    *frequency_hz = HIGHEST_FREQUENCY;
    return strcasecmp(value, "max") == 0 ||
           option_to_u64(value, 1, HIGHEST_FREQUENCY, frequency_hz, error);
}

/* As in perf, a bare number counts pages. */
static bool set_ring_size(void *settings, const char *value, struct error *error)
{
    uint64_t *size = &sampling_of(settings)->ring_size;
    uint64_t pages;
    if (text_to_u64(value, &pages))
        *size = MIN_OF(pages, UINT32_MAX) * (uint64_t)sysconf(_SC_PAGESIZE);
    else if (!text_to_size(value, size))
        *size = 0;
    return (*size && *size <= 1024 * MIB) ||
           error_set(error, ERROR_USAGE, "'%s' is not a number of pages or a size, up to 1G%s",
                     value,
                     strchr(value, ',') ? "; for a trace's buffer, use --snapshot=SIZE" : "");
}

static bool set_period(void *settings, const char *value, struct error *error)
{
    return option_to_u64(value, 1, INT64_MAX, &sampling_of(settings)->period, error);
}

static bool set_call_graph(void *settings, const char *value, struct error *error)
{
    struct sampling_options *sampling = sampling_of(settings);
    AUTO_FREE char *mode = xstrndup(value, strcspn(value, ","));
    const char *limit = value[strlen(mode)] ? value + strlen(mode) + 1 : NULL;
    if (strcasecmp(mode, "fp") == 0)
        sampling->call_graph = CALL_GRAPH_FP;
    else if (strcasecmp(mode, "dwarf") == 0)
        sampling->call_graph = CALL_GRAPH_DWARF;
    else if (strcasecmp(value, "lbr") == 0)
        sampling->call_graph = CALL_GRAPH_LBR;
    else if (strcasecmp(value, "none") == 0 || strcasecmp(value, "no") == 0)
        sampling->call_graph = CALL_GRAPH_NONE;
    else
        return error_set(error, ERROR_USAGE,
                         "'%s' is not dwarf, dwarf,BYTES, fp, fp,DEPTH, lbr or none", value);
    sampling->stack_dump_size = DEFAULT_STACK_DUMP_SIZE;
    if (!limit)
        return true;
    if (sampling->call_graph == CALL_GRAPH_FP)
        return option_to_u64(limit, 1, UINT16_MAX, &sampling->max_depth, error);
    /* "64k" means as much as there can be. */
    uint64_t size;
    if (!text_to_size(limit, &size) || size < 8 || size > 64 * KIB)
        return error_set(error, ERROR_USAGE, "'%s' is not a size from 8 to %d bytes", limit,
                         MAX_STACK_DUMP_SIZE);
    sampling->stack_dump_size = (uint32_t)MIN_OF(align_up(size, 8), MAX_STACK_DUMP_SIZE);
    return true;
}

static bool set_trace(void *settings, const char *value, struct error *error)
{
    const enum trace_source source = !value                           ? TRACE_BEST
                                     : text_equal(value, "pt")        ? TRACE_INTEL_PT
                                     : text_equal(value, "coresight") ? TRACE_CORESIGHT
                                     : text_equal(value, "emulated")  ? TRACE_EMULATED
                                                                      : TRACE_NONE;
    options_of(settings)->trace = source;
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

static bool add_filter(void *settings, const char *value, struct error *error)
{
    (void)error;
    vec_push(&options_of(settings)->tracing.filters, value);
    return true;
}

static bool set_snapshot(void *settings, const char *value, struct error *error)
{
    struct snapshot_options *snapshots = &options_of(settings)->snapshots;
    snapshots->is_asked = true;
    return !value || (text_to_size(value, &snapshots->size) && snapshots->size >= 64 * KIB) ||
           error_set(error, ERROR_USAGE, "'%s' is not a size of at least 64K, such as 100M", value);
}

/* No function's name starts with a digit, and "::" is part of a name. */
static const char *duration_in_trigger(const char *trigger)
{
    const char *colon = strrchr(trigger, ':');
    if (!colon || colon == trigger || colon[-1] == ':')
        return NULL;
    const char first = colon[1 + strspn(colon + 1, " >")];
    return isdigit((unsigned char)first) || first == '.' || first == '-' ? colon + 1 : NULL;
}

static bool set_trigger(void *settings, const char *value, struct error *error)
{
    struct snapshot_options *snapshots = &options_of(settings)->snapshots;
    if (snapshots->trigger)
        return error_set(error, ERROR_USAGE, "there can be only one; drop the other");
    const char *duration = duration_in_trigger(value);
    snapshots->trigger = ((struct record_settings *)settings)->trigger =
        xstrndup(value, duration ? (size_t)(duration - 1 - value) : strlen(value));
    /* A bare number could be seconds, milliseconds or a line. */
    return !duration ||
           (text_to_duration_in(duration + strspn(duration, " >"), 0, &snapshots->trigger_ns) &&
            snapshots->trigger_ns) ||
           error_set(error, ERROR_USAGE, "'%s' is not a time above zero with a unit, as in %s:20ms",
                     duration, snapshots->trigger);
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

static bool set_runtimes(void *settings, const char *value, struct error *error)
{
    struct runtime_choice *choice = &options_of(settings)->runtimes;
    AUTO_FREE char *list = xstrdup(value);
    for (char *rest = list; rest;)
        if (!runtime_choice_add(choice, strsep(&rest, ","), error))
            return false;
    return true;
}

static bool set_scripts(void *settings, const char *value, struct error *error)
{
    static const char *const names[] = {[SCRIPTS_AUTO] = "auto",
                                        [SCRIPTS_READ] = "read",
                                        [SCRIPTS_BPF] = "bpf",
                                        [SCRIPTS_COMPARE] = "compare",
                                        [SCRIPTS_NONE] = "none"};
    for (size_t choice = 0; choice < ARRAY_COUNT(names); choice++) {
        options_of(settings)->scripts = (enum script_choice)choice;
        if (text_equal(value, names[choice]))
            return true;
    }
    return error_set(error, ERROR_USAGE, "'%s' is not auto, read, bpf, compare or none", value);
}

static struct probe_requests *probes_of(void *settings)
{
    return &options_of(settings)->probes;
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
    double *rate = &probes_of(settings)->allocation_rate;
    bool is_percent;
    const bool is_number = text_to_share(value, rate, &is_percent);
    *rate /= is_percent ? 100 : 1;
    return (is_number && *rate > 0 && *rate <= 1) ||
           error_set(error, ERROR_USAGE,
                     "'%s' is not a fraction above 0 and up to 1, such as 0.01 or 1%%", value);
}

const struct command_option record_option_table[] = {
    {"output", 'o', "FILE", .apply = set_output,
     .help = "write to FILE (default: " DEFAULT_OUTPUT ");\nan earlier one is kept as FILE.old"},
    {"pid", 'p', "PID,...", .apply = add_pids, .help = "record running processes"},
    {"tid", 't', "TID,...", .apply = add_tids, .help = "record only these running threads"},
    {"all-cpus", 'a', .apply = set_system_wide, .help = "record everything that runs"},
    {"duration", 0, "SECONDS", .apply = set_duration,
     .help = "stop after this time, and end PROGRAM"},
    {"max-size", 0, "SIZE", .apply = set_max_size,
     .help = "stop when the file has this size, such as 500M;\nPROGRAM runs on"},
    {"event", 'e', "EVENT,...", .apply = add_events,
     .help = "what to sample (default: cycles, else cpu-clock);\n"
             "for example page-faults, cycles:u, r01c2,\n"
             "cpu/event=0x3c/, {cycles,instructions} or\n"
             "sched:sched_switch"},
    {"freq", 'F', "HZ", .apply = set_frequency,
     .help = "samples per second, or max (default: 999)"},
    {"count", 'c', "PERIOD", .apply = set_period, .help = "one sample every PERIOD events instead"},
    {"call-graph", 0, "MODE", .apply = set_call_graph, .choices = "dwarf fp lbr none",
     .help = "dwarf[,BYTES]: copy the top of the stack\n"
             "  (the default, with 49152 bytes)\n"
             "fp: follow frame pointers\n"
             "lbr: take the calls that an Intel CPU remembers\n"
             "none: record no callers"},
    {"callers", 'g', .apply = change_nothing, .help = "record callers, as tracer does anyway"},
    {"mmap-pages", 'm', "PAGES", .apply = set_ring_size,
     .help = "the buffer of each CPU, in pages or as a size\n(default: by the rate of samples)"},
    {"compression-level", 'z', "N", .value_is_optional = true, .apply = change_nothing,
     .help = "compress samples, as tracer does anyway"},
    {"quiet", 'q', .apply = set_quiet, .help = "print only errors"},
    {"runtime", 0, "NAME,...", .apply = set_runtimes,
     .help = "make julia, mono, node, python, java or dotnet name\n"
             "its generated code, or none (default: as PROGRAM is)"},
    {"scripts", 0, "WAY", .apply = set_scripts, .choices = "auto read bpf compare none",
     .help = "how to get the frames of Python and Lua: read,\n"
             "bpf, compare (both) or none (default: auto)"},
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
     .choices = "malloc",
     .help = "record allocations: in Julia's heap, or else by\n"
             "malloc and new; ALLOCATOR is malloc or\n"
             "[MODULE:]FUNC:size=argN[,type=argN]"},
    {"alloc-rate", 0, "FRACTION", .apply = set_allocation_rate,
     .help = "keep a random part of them (default: 1)"},
    {"trace", 0, "SOURCE", .value_is_optional = true, .apply = set_trace,
     .choices = "pt coresight emulated",
     .help = "record every branch: pt, coresight or emulated\n"
             "(default: hardware if there is any)"},
    {"filter", 0, "FUNC|MODULE", .apply = add_filter,
     .help = "with a hardware trace: only this code"},
    {"snapshot", 'S', "SIZE", .value_is_optional = true, .apply = set_snapshot,
     .help = "keep only the latest part (default: 32M), at the\n"
             "end, on Ctrl-C and on each SIGUSR2"},
    {"trigger", 0, "FUNC[:DURATION]", .apply = set_trigger,
     .help = "keep what led up to the first call of FUNC, or to\n"
             "the first that takes longer, as in handle:20ms"},
    {"delay", 'D', "MS", .apply = set_delay, .help = DELAY_HELP},
    {"control", 0, "CHANNEL", .apply = set_control, .help = CONTROL_HELP},
    {0},
};

const struct option_hint record_option_hints[] = {
    {"-C --cpu", "use -a, or start the program with 'taskset -c LIST'"},
    {"-u --uid", "use -p \"$(pgrep -u USER)\""},
    {"-G --cgroup", "use -p \"$(cat /sys/fs/cgroup/NAME/cgroup.procs)\""},
    {"-i --no-inherit", "children are always recorded; 'tracer report --thread' leaves them out"},
    {"-k --clockid", "drop it: samples are timed by CLOCK_MONOTONIC, and JIT code is named"},
    {"-s --stat -T --timestamp -P --period -R --raw-samples -B --no-buildid -N --no-buildid-cache "
     "--buildid-all --buildid-mmap --aio --threads",
     "drop it: tracer needs no such option"},
    {"-j --branch-filter", "use -b, which takes every kind of branch"},
    {"--all-user --all-kernel", "add :u or :k to the event, as in -e cycles:u"},
    {"--overwrite --switch-output --tail-synthesize", "use --snapshot"},
    {"--switch-events", "use --off-cpu"},
    {"-r --realtime", "start tracer with chrt; if samples are lost, try -m"},
    {"--timeout", "tracer calls it --duration"},
    {0},
};

const char *obstacle_to_emulation(const struct record_options *options)
{
    return options->takes_only_threads      ? "-t"
           : options->pids.count            ? "-p"
           : options->is_system_wide        ? "-a"
           : options->tracing.filters.count ? "--filter"
                                            : NULL;
}

/* The first option that applies only to samples, or NULL. */
static const char *sampling_option(const struct sampling_options *sampling)
{
    return sampling->event_lists.count ? "-e"
           : sampling->frequency_hz    ? "-F"
           : sampling->period          ? "-c"
           : sampling->ring_size       ? "-m"
           : sampling->wants_branches  ? "-b"
           : sampling->wants_off_cpu   ? "--off-cpu"
           : sampling->stack_dump_size ? "--call-graph"
                                       : NULL;
}

static bool check_trace_usage(const struct record_options *options, struct error *error)
{
    if (options->trace == TRACE_NONE)
        return !options->tracing.filters.count ||
               error_set(error, ERROR_USAGE,
                         "--filter applies to a hardware trace, with --trace; to narrow down "
                         "samples, use 'tracer report --focus'");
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

bool record_options_check(const struct record_options *options, struct error *error)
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
    return check_program_is_no_pid(&options->pids, options->program, error) &&
           check_control_usage(&options->control, error) && check_probe_usage(options, error) &&
           check_trace_usage(options, error);
}

void record_settings_free(struct record_settings *settings)
{
    struct record_options *options = &settings->options;
    free(settings->trigger);
    vec_free(&options->control.switch_times_ns);
    vec_free(&options->pids);
    vec_free(&options->tracing.filters);
    probe_requests_free(&options->probes);
    vec_free(&options->sampling.event_lists);
}
