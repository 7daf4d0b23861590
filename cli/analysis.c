#include "cli/analysis.h"

#include "cli/terminal.h"
#include "core/parallel.h"
#include "core/selection.h"
#include "core/text.h"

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
    ((struct analysis *)settings)->event_name = value;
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
    ((struct analysis *)settings)->load.raw_names = true;
    return true;
}

const struct command_option analysis_options[] = {
    {.name = "input",
     .letter = 'i',
     .value_name = "FILE",
     .apply = set_input,
     .help =
         "the recording, by tracer or perf; - for standard\ninput (default: " DEFAULT_INPUT ")"},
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
    {.name = "symfs",
     .value_name = "DIR",
     .apply = set_symfs,
     .help = "look for binaries in DIR first, under their\nrecorded path and then by base name"},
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
        .load = {.to_ns = UINT64_MAX, .jobs = parallel_default_jobs()},
        .notices = {.listener = say_notice},
    };
}

void analysis_free(struct analysis *analysis)
{
    vec_free(&analysis->threads);
    profile_free(&analysis->profile);
    notices_free(&analysis->notices);
}

static bool advise_on_opening(const struct analysis *analysis, struct error *error)
{
    if (error->errno_value == EACCES)
        return error_advise(error, "recordings are private to their owner, so run as that user");
    if (error->errno_value != ENOENT)
        return false;
    if (text_equal(analysis->input, DEFAULT_INPUT) && access("perf.data", F_OK) == 0)
        return error_advise(error, "to read perf's recording, add '-i perf.data'");
    return error_advise(error, "make one with 'tracer record -- PROGRAM', or name one with -i");
}

bool analysis_load(struct analysis *analysis, struct error *error)
{
    CLEANUP(perf_file_close) struct perf_file file;
    if (!perf_file_open(&file, analysis->input, &analysis->notices, error))
        return advise_on_opening(analysis, error);
    struct profile *profile = &analysis->profile;
    profile_load(profile, &file, &analysis->load, &analysis->notices);
    if (profile->events.count == 0)
        return error_set(error, ERROR_FORMAT,
                         "cannot read %s: it ends before it describes any event", file.name);
    return profile_select_threads(profile, &analysis->threads, error) &&
           profile_select_event(profile, analysis->event_name, &analysis->event, error);
}

const char *analysis_why_empty(const struct analysis *analysis)
{
    if (analysis->time_range || analysis->threads.count || analysis->event_name)
        return "no samples pass the filters";
    return "the recording has no samples; record a longer run, or sample faster with -F";
}
