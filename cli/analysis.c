#include "cli/analysis.h"

#include "cli/terminal/progress.h"
#include "cli/terminal/terminal.h"
#include "core/base/file.h"
#include "core/base/text.h"
#include "core/base/thread_pool.h"
#include "symbolize/pack.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_INPUT "tracer.data"

static bool set_input(void *settings, const char *value, struct error *error)
{
    (void)error;
    ((struct analysis *)settings)->input = value;
    return true;
}

static bool check_is_folder(const char *path, struct error *error)
{
    struct stat status;
    return (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) ||
           error_set(error, ERROR_SYSTEM, "%s is not a directory", path);
}

static bool set_symfs(void *settings, const char *value, struct error *error)
{
    if (!check_is_folder(value, error))
        return false;
    ((struct analysis *)settings)->options.symfs = value;
    return true;
}

static bool add_source_folder(void *settings, const char *value, struct error *error)
{
    if (!check_is_folder(value, error))
        return false;
    vec_push(&((struct analysis *)settings)->source_folders, value);
    return true;
}

static bool set_event(void *settings, const char *value, struct error *error)
{
    (void)error;
    ((struct analysis *)settings)->query.event = value;
    return true;
}

static bool add_thread(void *settings, const char *value, struct error *error)
{
    (void)error;
    vec_push(&((struct analysis *)settings)->query.threads, value);
    return true;
}

bool time_range_parse(const char *value, struct time_range *range, struct error *error)
{
    const char *comma = strchr(value, ',');
    AUTO_FREE char *from = xstrndup(value, strcspn(value, ","));
    *range = (struct time_range){.is_set = true, .to_ns = UINT64_MAX};
    if (!comma || (*from && !text_to_duration_ns(from, &range->from_ns)) ||
        (comma[1] && !text_to_duration_ns(comma + 1, &range->to_ns)))
        return error_set(error, ERROR_USAGE,
                         "'%s' is not FROM,TO in seconds since the first sample, such as 0.5,2",
                         value);
    return range->to_ns > range->from_ns ||
           error_set(error, ERROR_USAGE, "the range '%s' must end after it starts", value);
}

static void append_seconds(byte_buffer *out, uint64_t nanoseconds, enum second_digits digits)
{
    buffer_printf(out, "%" PRIu64 ".%09" PRIu64, nanoseconds / NS_PER_SECOND,
                  nanoseconds % NS_PER_SECOND);
    while (digits == FEWEST_DIGITS && *vec_last(out) == '0')
        out->count--;
    out->count -= *vec_last(out) == '.';
}

char *time_range_text(struct time_range range, enum second_digits digits)
{
    AUTO_BUFFER byte_buffer text = {0};
    append_seconds(&text, range.from_ns, digits);
    buffer_append_u8(&text, ',');
    if (range.to_ns != UINT64_MAX)
        append_seconds(&text, range.to_ns, digits);
    return xstrdup(buffer_text(&text));
}

static bool set_time(void *settings, const char *value, struct error *error)
{
    struct analysis *analysis = settings;
    analysis->time_range = value;
    return time_range_parse(value, &analysis->query.time, error);
}

static bool set_jobs(void *settings, const char *value, struct error *error)
{
    uint64_t jobs;
    if (!option_to_u64(value, 1, 1024, &jobs, error))
        return false;
    ((struct analysis *)settings)->options.jobs = (unsigned)jobs;
    return true;
}

static bool set_raw_names(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct analysis *)settings)->options.raw_names = true;
    return true;
}

static bool set_opcodes(void *settings, const char *value, struct error *error)
{
    struct analysis *analysis = settings;
    opcode_list_free(&analysis->opcodes);
    analysis->options.opcodes = &analysis->opcodes;
    return opcode_list_read(&analysis->opcodes, value, error);
}

static bool add_outline(void *settings, const char *value, struct error *error)
{
    (void)error;
    vec_push(&((struct analysis *)settings)->query.roles.outlined, value);
    return true;
}

static bool add_focus(void *settings, const char *value, struct error *error)
{
    (void)error;
    vec_push(&((struct analysis *)settings)->query.focused, value);
    return true;
}

static bool add_hidden(void *settings, const char *value, struct error *error)
{
    (void)error;
    vec_push(&((struct analysis *)settings)->query.hidden, value);
    return true;
}

static bool add_through(void *settings, const char *value, struct error *error)
{
    (void)error;
    struct query *query = &((struct analysis *)settings)->query;
    vec_push(&query->roles.through, value);
    query->details |= DETAIL_SITES;
    return true;
}

static bool set_collapse_recursion(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct analysis *)settings)->query.collapses_recursion = true;
    return true;
}

static bool set_frames(void *settings, const char *value, struct error *error)
{
    static const char *const names[] = {
        [FRAMES_MIXED] = "mixed", [FRAMES_LANGUAGE] = "language", [FRAMES_NATIVE] = "native"};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        if (text_equal(value, names[i])) {
            ((struct analysis *)settings)->query.frames = (enum frame_choice)i;
            return true;
        }
    }
    return error_set(error, ERROR_USAGE, "'%s' is not mixed, language or native", value);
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
    {.name = "focus",
     .value_name = "GLOB",
     .apply = add_focus,
     .help = "only stacks that pass through these functions;\nrepeats"},
    {.name = "hide",
     .value_name = "GLOB",
     .apply = add_hidden,
     .help = "charge these functions or modules to their\ncallers; repeats"},
    {.name = "outline",
     .value_name = "GLOB",
     .apply = add_outline,
     .help = "show calls of these functions or modules as\nleaves, with all the cost beneath them; "
             "repeats"},
    {.name = "through",
     .value_name = "FUNC",
     .apply = add_through,
     .help = "FUNC is a dispatcher: charge where it goes to\nits callers; repeats"},
    {.name = "frames",
     .value_name = "WHICH",
     .apply = set_frames,
     .choices = "mixed language native",
     .help = "mixed (default); language: only those of Julia,\nPython and so on; native: none of a "
             "script"},
    {.name = "collapse-recursion",
     .apply = set_collapse_recursion,
     .help = "show each function once in a stack"},
    SYMFS_OPTION,
    {.name = "source-dir",
     .value_name = "DIR",
     .apply = add_source_folder,
     .help = "look for source files in DIR first; repeats"},
    {.name = "raw-names", .apply = set_raw_names, .help = "show symbols as they are in the binary"},
    {.name = "opcodes",
     .value_name = "FILE",
     .apply = set_opcodes,
     .help = "name an interpreter's handlers from FILE, which\nhas an opcode's name on each line"},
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
        .options = {.jobs = thread_pool_default_jobs(),
                    .progress = progress_show,
                    .pt_decoder = chosen_pt_decoder()},
        .notices = {.listener = say_notice},
    };
}

void analysis_parse(struct analysis *analysis, const struct command *command, int argc, char **argv,
                    void *settings)
{
    const char *const usual = analysis->input;
    const char *operand = command_parse(command, argc, argv, settings, analysis)[0];
    if (!operand)
        return;
    if (analysis->input != usual) {
        struct error error;
        error_set(&error, ERROR_USAGE, "'%s' and '-i %s' both name the recording; give one",
                  operand, analysis->input);
        exit(command_fail(command, &error));
    }
    analysis->input = operand;
    analysis->input_is_operand = true;
}

void analysis_close(struct analysis *analysis)
{
    selection_free(&analysis->selection);
    analyzer_close(analysis->analyzer);
    perf_file_close(&analysis->file);
    notices_free(&analysis->notices);
}

void analysis_free(struct analysis *analysis)
{
    analysis_close(analysis);
    opcode_list_free(&analysis->opcodes);
    vec_free(&analysis->source_folders);
    vec_free(&analysis->query.threads);
    vec_free(&analysis->query.focused);
    vec_free(&analysis->query.hidden);
    vec_free(&analysis->query.flow_modules);
    vec_free(&analysis->query.roles.outlined);
    vec_free(&analysis->query.roles.through);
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

bool analysis_open(struct analysis *analysis, struct error *error)
{
    return perf_file_open(&analysis->file, analysis->input, &analysis->notices, error) ||
           advise_on_opening(analysis, error);
}

bool analysis_load(struct analysis *analysis, struct error *error)
{
    if (!analysis_open(analysis, error))
        return false;
    analysis->analyzer = analyzer_open(&analysis->file, analysis->options, &analysis->notices);
    const bool is_selected =
        analyzer_select(analysis->analyzer, &analysis->query, &analysis->selection, error);
    progress_clear();
    analyzer_shrink(analysis->analyzer);
    return is_selected;
}

char *analysis_find_source(const struct analysis *analysis, const char *recorded_path)
{
    vec_foreach (folder, &analysis->source_folders) {
        for (const char *rest = recorded_path; rest; rest = strchr(rest, '/')) {
            rest += strspn(rest, "/");
            char *path = xasprintf("%s/%s", *folder, rest);
            struct stat status;
            if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size)
                return path;
            free(path);
        }
    }
    return NULL;
}

static bool read_source(const void *context, const char *path, byte_buffer *text)
{
    const struct analysis *analysis = context;
    AUTO_FREE char *found = analysis_find_source(analysis, path);
    struct error ignored;
    if (found)
        return file_read_start(found, MAX_SOURCE_SIZE, text, &ignored);
    return source_file_read(&analysis->file.metadata, analysis->options.symfs, path, text,
                            &ignored);
}

struct source_cache analysis_sources(const struct analysis *analysis)
{
    return (struct source_cache){.read = read_source, .context = analysis};
}

static void append_options(byte_buffer *out, const char *option, const string_vec *values)
{
    vec_foreach (value, values)
        buffer_printf(out, " %s %s", option, *value);
}

void analysis_append_filters(const struct analysis *analysis, byte_buffer *out)
{
    const struct query *query = &analysis->query;
    append_options(out, "--thread", &query->threads);
    if (analysis->time_range)
        buffer_printf(out, " --time %s", analysis->time_range);
    append_options(out, "--focus", &query->focused);
    append_options(out, "--hide", &query->hidden);
    append_options(out, "--outline", &query->roles.outlined);
    if (analysis->selection.frames != FRAMES_MIXED)
        buffer_printf(out, " --frames %s",
                      analysis->selection.frames == FRAMES_LANGUAGE ? "language" : "native");
}

const char *analysis_why_empty(const struct analysis *analysis)
{
    if (analysis->time_range || analysis->query.threads.count || analysis->query.event ||
        analysis->query.focused.count)
        return "no samples pass the filters";
    if (analysis->selection.profile.trace.kind)
        return "none of the trace could be followed";
    return "the recording has no samples; record a longer run, or sample faster with -F";
}
