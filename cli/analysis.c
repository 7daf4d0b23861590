#include "cli/analysis.h"

#include "cli/progress.h"
#include "cli/terminal.h"
#include "core/outline.h"
#include "core/parallel.h"
#include "core/selection.h"
#include "core/text.h"
#include "symbolize/pack.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_INPUT "tracer.data"

static bool set_input(void *settings, const char *value, struct error *error)
{
    (void)error;
    ((struct analysis *)settings)->input = value;
    return true;
}

static bool set_symfs(void *settings, const char *value, struct error *error)
{
    struct stat status;
    if (stat(value, &status) != 0 || !S_ISDIR(status.st_mode))
        return error_set(error, ERROR_SYSTEM, "%s is not a directory", value);
    ((struct analysis *)settings)->load.symfs = value;
    return true;
}

static bool set_event(void *settings, const char *value, struct error *error)
{
    (void)error;
    struct analysis *analysis = settings;
    analysis->event_name = value;
    analysis->load.weighs_trace_time = text_equal(value, TRACE_TIME_EVENT);
    return true;
}

static bool add_thread(void *settings, const char *value, struct error *error)
{
    (void)error;
    vec_push(&((struct analysis *)settings)->threads, value);
    return true;
}

static bool set_time(void *settings, const char *value, struct error *error)
{
    struct analysis *analysis = settings;
    struct load_options *load = &analysis->load;
    const char *comma = strchr(value, ',');
    AUTO_FREE char *from = xstrndup(value, strcspn(value, ","));
    load->from_ns = 0;
    load->to_ns = UINT64_MAX;
    if (!comma || (*from && !text_to_duration_ns(from, &load->from_ns)) ||
        (comma[1] && !text_to_duration_ns(comma + 1, &load->to_ns)))
        return error_set(error, ERROR_USAGE,
                         "'%s' is not FROM,TO in seconds since the first sample, such as 0.5,2",
                         value);
    if (load->to_ns <= load->from_ns)
        return error_set(error, ERROR_USAGE, "the range '%s' must end after it starts", value);
    analysis->time_range = value;
    return true;
}

static bool set_jobs(void *settings, const char *value, struct error *error)
{
    uint64_t jobs;
    if (!option_to_u64(value, 1, 1024, &jobs, error))
        return false;
    ((struct analysis *)settings)->load.jobs = (unsigned)jobs;
    return true;
}

static bool set_raw_names(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    struct load_options *load = &((struct analysis *)settings)->load;
    load->raw_names = load->roles.raw_names = true;
    return true;
}

static bool add_outline(void *settings, const char *value, struct error *error)
{
    (void)error;
    vec_push(&((struct analysis *)settings)->load.roles.outlined, value);
    return true;
}

static bool add_through(void *settings, const char *value, struct error *error)
{
    (void)error;
    struct function_roles *roles = &((struct analysis *)settings)->load.roles;
    vec_push(&roles->through, value);
    roles->finds_dispatchers = true;
    return true;
}

static bool set_collapse_recursion(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct analysis *)settings)->collapses_recursion = true;
    return true;
}

/* The choice is for checking one decoder against the other, so it is no option. */
static enum pt_decoder_choice chosen_pt_decoder(void)
{
    const char *name = getenv("TRACER_PT_DECODER");
    return text_equal(name, "libipt") ? PT_DECODER_LIBIPT
           : text_equal(name, "own")  ? PT_DECODER_OWN
                                      : PT_DECODER_BEST;
}

// clang-format off
#define INPUT_OPTION \
    {.name = "input", \
     .letter = 'i', \
     .value_name = "FILE", \
     .apply = set_input, \
     .help = \
         "the recording, by tracer or perf; - for standard\ninput (default: " DEFAULT_INPUT ")"}
#define SYMFS_OPTION \
    {.name = "symfs", \
     .value_name = "DIR", \
     .apply = set_symfs, \
     .help = "look for binaries in DIR first, under their\nrecorded path and then by base name"}
// clang-format on

const struct command_option analysis_input_options[] = {INPUT_OPTION, SYMFS_OPTION, {0}};

const struct command_option analysis_options[] = {
    INPUT_OPTION,
    {.name = "event",
     .value_name = "NAME",
     .apply = set_event,
     .help = "this event (default: the first with samples)"},
    {.name = "thread",
     .value_name = "ID|NAME",
     .apply = add_thread,
     .help = "only these threads; NAME may be a glob; repeats"},
    {.name = "time",
     .value_name = "FROM,TO",
     .apply = set_time,
     .help = "only these seconds, counted from the first sample;\neither end may be left out"},
    {.name = "outline",
     .value_name = "GLOB",
     .apply = add_outline,
     .help = "show calls of these functions or modules as\nleaves, with all the cost beneath them; "
             "repeats"},
    {.name = "through",
     .value_name = "FUNC",
     .apply = add_through,
     .help = "FUNC is a dispatcher: charge where it goes to\nits callers; repeats"},
    {.name = "collapse-recursion",
     .apply = set_collapse_recursion,
     .help = "show each function once in a stack"},
    SYMFS_OPTION,
    {.name = "raw-names", .apply = set_raw_names, .help = "show symbols as they are in the binary"},
    {.name = "jobs",
     .value_name = "N",
     .apply = set_jobs,
     .help = "threads to work with (default: one for each CPU)"},
    {0},
};

void analysis_init(struct analysis *analysis)
{
    *analysis = (struct analysis){
        .input = DEFAULT_INPUT,
        .load = {.to_ns = UINT64_MAX,
                 .jobs = parallel_default_jobs(),
                 .progress = progress_show,
                 .pt_decoder = chosen_pt_decoder()},
        .notices = {.listener = say_notice},
    };
}

void analysis_free(struct analysis *analysis)
{
    vec_free(&analysis->threads);
    vec_free(&analysis->load.roles.outlined);
    vec_free(&analysis->load.roles.through);
    profile_free(&analysis->profile);
    perf_file_close(&analysis->file);
    notices_free(&analysis->notices);
}

static bool advise_on_opening(const struct analysis *analysis, struct error *error)
{
    if (error->errno_value == EACCES)
        return error_advise(error, "recordings are private to their owner, so run as that user");
    if (error->errno_value != ENOENT || analysis->input_is_operand)
        return false;
    if (text_equal(analysis->input, DEFAULT_INPUT) && access("perf.data", F_OK) == 0)
        return error_advise(error, "to read perf's recording, add '-i perf.data'");
    return error_advise(error, "make one with 'tracer record -- PROGRAM', or name one with -i");
}

static bool select_event(struct analysis *analysis, struct error *error)
{
    struct profile *profile = &analysis->profile;
    const struct profile_trace *trace = &profile->trace;
    if (!trace->kind)
        return profile_select_event(profile, analysis->event_name, &analysis->event, error);
    if (analysis->event_name && !analysis->load.weighs_trace_time &&
        !profile_select_event(profile, analysis->event_name, &analysis->event, error))
        return false;
    if (!analysis->event_name || analysis->load.weighs_trace_time)
        analysis->event = trace->event;
    if (analysis->event != trace->event || trace->has_time ||
        (!analysis->time_range && !text_equal(analysis->event_name, TRACE_TIME_EVENT)))
        return true;
    return error_set(error, ERROR_UNSUPPORTED, "%s needs time, which %s; its cost is instructions",
                     analysis->time_range ? "--time" : "--event " TRACE_TIME_EVENT,
                     trace->emulator ? "an emulated trace does not have"
                                     : "this trace does not have");
}

bool analysis_open(struct analysis *analysis, struct error *error)
{
    return perf_file_open(&analysis->file, analysis->input, &analysis->notices, error) ||
           advise_on_opening(analysis, error);
}

static bool load_and_filter(struct analysis *analysis, struct error *error)
{
    if (!analysis_open(analysis, error))
        return false;
    struct profile *profile = &analysis->profile;
    profile_load(profile, &analysis->file, &analysis->load, &analysis->notices);
    progress_clear();
    if (profile->events.count == 0)
        return error_set(error, ERROR_FORMAT,
                         "cannot read %s: it ends before it describes any event",
                         analysis->file.name);
    if (!profile_select_threads(profile, &analysis->threads, error) ||
        !select_event(analysis, error))
        return false;
    profile_check_roles(profile, &analysis->load.roles, &analysis->notices);
    profile_outline(profile, &analysis->load.roles);
    if (analysis->collapses_recursion)
        profile_collapse_recursion(profile);
    return true;
}

bool analysis_load(struct analysis *analysis, struct error *error)
{
    const bool is_loaded = load_and_filter(analysis, error);
    if (!analysis->keeps_file)
        perf_file_close(&analysis->file);
    return is_loaded;
}

static bool read_source(const void *context, const char *path, byte_buffer *text)
{
    const struct analysis *analysis = context;
    struct error ignored;
    return source_file_read(&analysis->file.metadata, analysis->load.symfs, path, text, &ignored);
}

struct source_cache analysis_sources(const struct analysis *analysis)
{
    return (struct source_cache){.read = read_source, .context = analysis};
}

const char *analysis_why_empty(const struct analysis *analysis)
{
    if (analysis->time_range || analysis->threads.count || analysis->event_name)
        return "no samples pass the filters";
    if (analysis->profile.trace.kind)
        return "none of the trace could be followed";
    return "the recording has no samples; record a longer run, or sample faster with -F";
}
