#include "cli/commands/diff_inputs.h"

#include "cli/output_file.h"
#include "core/base/text.h"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#define DIFF_USAGE "usage: tracer diff OLD NEW, or tracer diff --old FILE... --new FILE..."

static const char *const SIDE_NAMES[SIDE_COUNT] = {"old", "new"};

void diff_inputs_init(struct diff_inputs *inputs, int argc, char **argv)
{
    *inputs = (struct diff_inputs){0};
    for (int i = 0; i < argc; i++)
        vec_push(&inputs->arguments, argv[i]);
}

void diff_inputs_free(struct diff_inputs *inputs)
{
    vec_free(&inputs->arguments);
    vec_free(&inputs->named);
    vec_free(&inputs->paths);
    string_pool_free(&inputs->strings);
}

void diff_inputs_start(struct diff_inputs *inputs, enum side side, const char *path)
{
    size_t position = 0;
    for (const char *const *arguments = inputs->arguments.items;
         position < inputs->arguments.count &&
         (uintptr_t)path - (uintptr_t)arguments[position] > strlen(arguments[position]);)
        position++;
    vec_push(&inputs->named, (struct named_input){path, position, side});
}

static int compare_positions(const void *left, const void *right)
{
    return COMPARE(((const struct named_input *)left)->position,
                   ((const struct named_input *)right)->position);
}

static bool assign_sides(struct diff_inputs *inputs, bool has_options, struct error *error)
{
    vec_sort(&inputs->named, compare_positions);
    if (!has_options && inputs->named.count > SIDE_COUNT)
        return error_set(error, ERROR_USAGE,
                         "unexpected argument '%s'; say where the new runs start, as in 'tracer "
                         "diff --old FILE... --new FILE...'",
                         inputs->named.items[SIDE_COUNT].path);
    enum side side = SIDE_OLD;
    vec_foreach (input, &inputs->named) {
        side = input->side != SIDE_COUNT                      ? input->side
               : !has_options && input != inputs->named.items ? SIDE_NEW
                                                              : side;
        input->side = side;
    }
    return true;
}

/* A directory by 'perf record --threads' is one recording; any other holds a side's runs. */
static bool is_folder_of_runs(const char *path)
{
    struct stat status;
    AUTO_FREE char *header = xasprintf("%s/data", path);
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && access(header, F_OK) != 0;
}

/* A path that matches nothing stays, so that opening it says why. */
static void add_paths(struct diff_inputs *inputs, const char *path)
{
    const bool is_folder = is_folder_of_runs(path);
    AUTO_BUFFER byte_buffer pattern = {0};
    for (const char *at = path; *at; at++)
        buffer_printf(&pattern, "%s%c", is_folder && strchr("*?[\\", *at) ? "\\" : "", *at);
    buffer_append_text(&pattern, !is_folder                  ? ""
                                 : text_ends_with(path, "/") ? "*.data"
                                                             : "/*.data");
    glob_t found = {0};
    if (is_folder || access(path, F_OK) != 0)
        glob(buffer_text(&pattern), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        vec_push(&inputs->paths, string_pool_intern(&inputs->strings, found.gl_pathv[i]));
    if (!found.gl_pathc)
        vec_push(&inputs->paths, path);
    globfree(&found);
}

/* A run that counted twice would make the runs seem to agree. */
static bool check_side(const char *const *paths, size_t count, enum side side, struct error *error)
{
    if (count > MAX_RUNS_A_SIDE)
        return error_set(error, ERROR_USAGE, "there are %zu %s runs, and the most is %d", count,
                         SIDE_NAMES[side], MAX_RUNS_A_SIDE);
    for (size_t i = 0; i < count; i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (is_same_file(paths[i], paths[earlier]))
                return error_set(error, ERROR_USAGE, "%s is among the %s runs twice", paths[i],
                                 SIDE_NAMES[side]);
    return true;
}

bool diff_inputs_finish(struct diff_inputs *inputs, char *const *operands, struct error *error)
{
    const bool has_options = inputs->named.count > 0;
    for (; *operands; operands++)
        diff_inputs_start(inputs, SIDE_COUNT, *operands);
    if (!assign_sides(inputs, has_options, error))
        return false;
    for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++) {
        inputs->counts.old = inputs->paths.count;
        vec_foreach (input, &inputs->named)
            if (input->side == side)
                add_paths(inputs, input->path);
        inputs->counts.all = inputs->paths.count;
        const size_t count = inputs->counts.all - inputs->counts.old;
        if (!count)
            return error_set(error, ERROR_USAGE, "the %s recording is missing; " DIFF_USAGE,
                             SIDE_NAMES[side]);
        if (!check_side(&inputs->paths.items[inputs->counts.old], count, side, error))
            return false;
    }
    return true;
}
