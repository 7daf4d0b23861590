/*
 * One emulated recording, from its options to a finished file. It is used as a recorder is:
 *
 *     create, start, run, end the program, destroy
 *
 * The program runs under QEMU with the plugin in plugin/, and the calling thread writes the file.
 * It borrows its arguments. Of the options it uses the program, the output and the two limits.
 */
#pragma once

#include "sampler/recorder.h"

struct emulation;

struct emulation *emulation_create(const struct record_options *options, struct notices *notices);
void emulation_destroy(struct emulation *emulation);

/* After a failure, no file has changed. */
bool emulation_start(struct emulation *emulation, struct error *error);

/* Records until the end and finishes the file. After a failure, the program runs on. */
bool emulation_run(struct emulation *emulation, struct record_totals *totals, struct error *error);

/* As recorder_end_program(). */
int emulation_end_program(struct emulation *emulation);

/* Whether the recording went to /dev/null. */
bool emulation_discards_output(const struct emulation *emulation);
