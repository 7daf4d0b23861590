/* The results of `tracer stat`, for people and for programs. `target` says what was counted. */
#pragma once

#include "sampler/stat/counts.h"

#include <stdio.h>

void stat_print_text(FILE *out, const struct count_table *table, const char *target);
void stat_print_json(FILE *out, const struct count_table *table, const char *target, int status);
/* A line for each event, with the fields of perf's -x. */
void stat_print_fields(FILE *out, const struct count_table *table, const char *separator);

/* "not supported" and the like. */
const char *count_state_text(enum count_state state);
