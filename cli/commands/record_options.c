#include "cli/commands/record_options.h"

#include "core/base/text.h"

static bool set_output(void *settings, const char *value, struct error *error)
{
    (void)error;
    ((struct record_options *)settings)->output_path = value;
    return true;
}

bool option_to_pids(const char *value, u32_vec *pids, struct error *error)
{
    AUTO_FREE char *list = xstrdup(value);
    const size_t earlier = pids->count;
    char *rest = list;
    for (const char *word; (word = strtok_r(NULL, "," TEXT_BLANKS, &rest));) {
        uint64_t pid;
        if (!text_to_u64(word, &pid) || pid == 0 || pid > INT32_MAX)
            return error_set(error, ERROR_USAGE,
                             "'%s' is not the number of a process or thread; for a name, write "
                             "\"$(pgrep NAME)\"",
                             word);
        vec_push(pids, (uint32_t)pid);
    }
    return pids->count > earlier ||
           error_set(error, ERROR_USAGE, "the list is empty, as when pgrep finds no process");
}

bool check_program_is_no_pid(const u32_vec *pids, char *const *program, struct error *error)
{
    uint64_t pid;
    return !pids->count || !program || !text_to_u64(program[0], &pid) ||
           error_set(error, ERROR_USAGE,
                     "'%s' would be run as a program; give several processes in one word, as in "
                     "-p 12,34 or -p \"$(pgrep NAME)\"",
                     program[0]);
}

static bool add_pids(void *settings, const char *value, struct error *error)
{
    return option_to_pids(value, &((struct record_options *)settings)->pids, error);
}

bool option_to_duration(const char *value, uint64_t *duration_ns, struct error *error)
{
    return (text_to_duration_ns(value, duration_ns) && *duration_ns) ||
           error_set(error, ERROR_USAGE, "'%s' is not a time above zero, such as 10, 500ms or 1min",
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
        ((struct record_options *)settings)->scripts = (enum script_choice)choice;
        if (text_equal(value, names[choice]))
            return true;
    }
    return error_set(error, ERROR_USAGE, "'%s' is not auto, read, bpf, compare or none", value);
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

const char *obstacle_to_emulation(const struct record_options *options)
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
           check_probe_usage(options, error) && check_trace_usage(options, error);
}

void record_options_free(struct record_options *options)
{
    vec_free(&options->pids);
    vec_free(&options->tracing.filters);
    probe_requests_free(&options->probes);
    vec_free(&options->sampling.event_lists);
}
