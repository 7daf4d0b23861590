#include "cli/commands/export.h"
#include "cli/terminal/terminal.h"
#include "core/base/search_path.h"
#include "core/base/text.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

struct view_settings {
    bool wants_svg;
    const char *output;
};

static bool set_svg(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct view_settings *)settings)->wants_svg = true;
    return true;
}

static bool set_output(void *settings, const char *value, struct error *error)
{
    ((struct view_settings *)settings)->output = value;
    return !text_equal(value, "-") ||
           error_set(error, ERROR_USAGE, "a viewer needs a file; for a pipe use 'tracer export'");
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

/* BROWSER is a list of programs between colons. The caller frees the result, which may be NULL. */
static char *find_browser(void)
{
    AUTO_FREE char *names =
        xasprintf("%s:xdg-open:x-www-browser", is_set("BROWSER") ? getenv("BROWSER") : "");
    char *path = NULL;
    for (char *rest = names; rest && !path;) {
        const char *name = strsep(&rest, ":");
        path = *name ? find_in_path(name) : NULL;
    }
    return path;
}

/* The viewer's own messages go to stderr, so that stdout has the path alone. */
static bool run_viewer(char *viewer, char *path, struct error *error)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t pid;
    const int problem =
        posix_spawn(&pid, viewer, &actions, NULL, (char *const[]){viewer, path, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    int status = 0;
    if (problem)
        error_set_errno(error, problem, "cannot run %s", viewer);
    else if (waitpid(pid, &status, 0) == pid && status != 0)
        error_set(error, ERROR_SYSTEM, "%s failed", viewer);
    else
        return true;
    return error_advise(error, "open %s yourself", path);
}

static bool view(struct analysis *analysis, const struct view_settings *settings,
                 struct error *error)
{
    const bool has_display = is_set("DISPLAY") || is_set("WAYLAND_DISPLAY");
    const struct export_format *meant = export_format_of_path(settings->output ?: "");
    const bool wants_page = meant && meant->write == export_html;
    const bool wants_svg =
        settings->wants_svg || wants_page || (meant && meant->write == export_svg);
    AUTO_FREE char *speedscope = has_display && !wants_svg ? find_in_path("speedscope") : NULL;
    struct export_format format = *export_format_named(speedscope   ? "speedscope"
                                                       : wants_page ? "html"
                                                                    : "svg");
    format.how_to_open = "";
    AUTO_FREE char *output = settings->output ? xstrdup(settings->output)
                                              : export_default_path(analysis->input, &format);
    if (!export_write(analysis, &format, output, false, error))
        return false;
    AUTO_FREE char *path = realpath(output, NULL);
    if (!path)
        return error_set_errno(error, errno, "cannot find %s", output);

    AUTO_FREE char *browser = has_display && !speedscope ? find_browser() : NULL;
    if (!speedscope && !browser)
        say("%s; open this flame graph in a browser:",
            has_display ? "found no browser (set BROWSER)" : "there is no display");
    puts(path);
    fflush(stdout);
    return (!speedscope && !browser) || run_viewer(speedscope ? speedscope : browser, path, error);
}

static int run_view(int argc, char **argv)
{
    struct view_settings settings = {0};
    CLEANUP(analysis_free) struct analysis analysis;
    analysis_init(&analysis);
    analysis_parse(&analysis, &view_command, argc, argv, &settings);
    struct error error;
    return view(&analysis, &settings, &error) ? EXIT_OK : command_fail(&view_command, &error);
}

const struct command view_command = {
    .name = "view",
    .summary = "open a recording in speedscope, or as a flame graph",
    .usage = "[FILE] [--svg] [-o FILE] [OPTIONS]",
    .description = "Opens the recording in speedscope if that is installed, and otherwise as a\n"
                   "flame graph in a browser. Without a display it only prints the graph's path.\n"
                   "Nothing is uploaded.",
    .options =
        (const struct command_option[]){
            {.name = "svg", .apply = set_svg, .help = "the flame graph, even with speedscope"},
            {.name = "output",
             .letter = 'o',
             .value_name = "FILE",
             .apply = set_output,
             .help = "where to write what is opened (default: as export)"},
            {0},
        },
    .shared_options = analysis_options,
    .run = run_view,
    .max_operands = 1,
};
