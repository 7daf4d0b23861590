/* What the ways of recording share. */
#pragma once

#include "sampler/recorder.h"

/* The closing line: what was recorded where, and what to do next. */
void say_recorded(const char *path, const struct record_totals *totals, bool was_discarded);

/* `tracer record --trace=emulated`; returns the exit status. */
int record_emulated(const struct record_options *options, struct notices *notices);
