#include "cli/command.h"
#include "cli/record.h"
#include "cli/terminal.h"

int record_emulated(const struct record_options *options, struct notices *notices)
{
    (void)options, (void)notices;
    say("this build cannot emulate");
    return EXIT_RECORDER_FAILED;
}
