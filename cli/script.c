#include "cli/analysis.h"
#include "core/text.h"
#include "symbolize/trace/branches.h"

#include <inttypes.h>
#include <stdio.h>

static bool print_branch(void *context, const struct traced_branch *branch)
{
    byte_buffer *line = context;
    line->count = 0;
    text_append_printable(line, branch->thread->name);
    buffer_printf(line, " %d %" PRIu64 ".%09" PRIu64 ": %-7s %" PRIx64 " ", branch->thread->tid,
                  branch->time / NS_PER_SECOND, branch->time % NS_PER_SECOND, branch->kind,
                  branch->from);
    text_append_printable(line, branch->from_symbol ?: UNKNOWN_NAME);
    buffer_printf(line, " => %" PRIx64 " ", branch->to);
    text_append_printable(line, branch->to_symbol ?: UNKNOWN_NAME);
    return puts(buffer_text(line)) >= 0;
}

static int run_script(int argc, char **argv)
{
    CLEANUP(analysis_free) struct analysis analysis;
    analysis_init(&analysis);
    command_parse(&script_command, argc, argv, NULL, &analysis);
    struct error error;
    CLEANUP(perf_file_close) struct perf_file file;
    AUTO_BUFFER byte_buffer line = {0};
    const struct branch_visitor visitor = {.context = &line, .visit = print_branch};
    const bool succeeded =
        perf_file_open(&file, analysis.input, &analysis.notices, &error) &&
        (trace_visit_branches(&file, &analysis.load, visitor, &analysis.notices) ||
         error_set(&error, ERROR_UNSUPPORTED, "%s has no branch trace", file.name));
    return succeeded ? EXIT_OK : command_fail(&script_command, &error);
}

const struct command script_command = {
    .name = "script",
    .summary = "list the branches of a trace",
    .usage = "[-i FILE] [OPTIONS]",
    .description = "Prints each branch of a branch trace, one to a line.",
    .shared_options = analysis_options,
    .run = run_script,
};
