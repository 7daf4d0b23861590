#include "cli/command.h"
#include "cli/record.h"
#include "cli/terminal.h"
#include "sampler/emulated/emulation.h"

static int record(struct emulation *emulation, const struct record_options *options,
                  struct notices *notices)
{
    struct error error;
    if (!emulation_start(emulation, &error)) {
        const int own_status = command_fail(&record_command, &error);
        return emulation_end_program(emulation) ?: own_status;
    }
    vec_foreach (line, &notices->lines)
        say_notice(*line);
    notices->listener = say_notice;

    struct record_totals totals;
    if (!emulation_run(emulation, &totals, &error)) {
        const int own_status = command_fail(&record_command, &error);
        emulation_end_program(emulation);
        return own_status;
    }
    const int status = emulation_end_program(emulation);
    say_recorded(options->output_path, &totals, emulation_discards_output(emulation));
    return status;
}

int record_emulated(const struct record_options *options, struct notices *notices)
{
    struct emulation *emulation = emulation_create(options, notices);
    const int status = record(emulation, options, notices);
    emulation_destroy(emulation);
    return status;
}
