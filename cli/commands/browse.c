#include "cli/browser/browser.h"

static int run_browse(int argc, char **argv)
{
    CLEANUP(analysis_free) struct analysis analysis;
    analysis_init(&analysis);
    analysis_parse(&analysis, &browse_command, argc, argv, NULL);
    struct error error;
    return browse(&analysis, &error) ? EXIT_OK : command_fail(&browse_command, &error);
}

const struct command browse_command = {
    .name = "browse",
    .summary = "explore a recording in the terminal",
    .usage = "[FILE] [OPTIONS]",
    .description = "Shows the functions, call trees, flame graph, dispatch sites, source and\n"
                   "instructions of a recording, and lets you move between them. ? lists the keys.",
    .shared_options = analysis_options,
    .run = run_browse,
    .max_operands = 1,
};
