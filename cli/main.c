#include "cli/command.h"
#include "cli/terminal/pager.h"
#include "cli/terminal/terminal.h"
#include "core/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

// clang-format off
const struct command *const all_commands[] = {
    &record_command,
    &report_command,
    &browse_command,
    &annotate_command,
    &diff_command,
    &view_command,
    &export_command,
    &script_command,
    &pack_command,
    &stat_command,
    &list_command,
    &doctor_command,
    &completion_command,
    NULL,
};
// clang-format on

static int failure_status = EXIT_FAILED;

static void exit_out_of_memory(void)
{
    fputs("tracer: out of memory\n", stderr);
    _exit(failure_status);
}

static void print_overview(FILE *out)
{
    fputs("usage: tracer COMMAND [OPTIONS]\n\n"
          "A profiler for dispatch-heavy code. It adds nothing to the program.\n\nCommands:\n",
          out);
    for (size_t i = 0; all_commands[i]; i++)
        fprintf(out, "  %-12s%s\n", all_commands[i]->name, all_commands[i]->summary);
    fputs("\nTo start:\n  tracer record -- ./prog\n  tracer report\n  tracer export\n\n"
          "See 'tracer COMMAND --help' and tracer(1).\n",
          out);
}

static const struct command *find_command(const char *name)
{
    struct nearest_names nearest = {.typed = name};
    for (size_t i = 0; all_commands[i]; i++) {
        if (text_equal(name, all_commands[i]->name))
            return all_commands[i];
        nearest_names_offer(&nearest, all_commands[i]->name);
    }
    const char *const others[] = {"help", "--help", "--no-pager", "--version"};
    for (size_t i = 0; i < ARRAY_COUNT(others); i++)
        nearest_names_offer(&nearest, others[i]);
    AUTO_BUFFER byte_buffer advice = {0};
    nearest_names_describe(&nearest, &advice);
    say("unknown %s '%s'%s", name[0] == '-' ? "option" : "command", name,
        advice.count ? buffer_text(&advice) : "; see 'tracer --help'");
    return NULL;
}

static int run(int argc, char **argv)
{
    if (argc > 1 && text_equal(argv[1], "--no-pager")) {
        pager_disable();
        argc--, argv++;
    }
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (text_equal(argv[1], "--version") || text_equal(argv[1], "version")) {
        puts("tracer " TRACER_VERSION);
        return EXIT_OK;
    }
    const bool wants_help =
        text_equal(argv[1], "help") || text_equal(argv[1], "--help") || text_equal(argv[1], "-h");
    if (wants_help && argc == 2) {
        print_overview(stdout);
        return EXIT_OK;
    }
    const struct command *command = find_command(argv[wants_help ? 2 : 1]);
    if (!command)
        return EXIT_USAGE;
    if (wants_help) {
        command_print_help(command);
        return EXIT_OK;
    }
    failure_status = command->runs_program ? EXIT_RECORDER_FAILED : EXIT_FAILED;
    return command->run(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    memory_on_exhaustion(exit_out_of_memory);
    int status = run(argc, argv);
    if (status == EXIT_OK && (fflush(stdout) != 0 || ferror(stdout))) {
        say("cannot write to standard output: %s", strerror(errno));
        status = failure_status;
    }
    pager_finish();
    return status;
}
