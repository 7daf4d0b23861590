/* Takes from a sample what no unwinder will read. */
#pragma once

#include "formats/perf/sample.h"

/*
 * If the dump reaches the start of its process's stack, this ends it there, before the arguments
 * and the environment. It changes only the sizes in `sample`.
 */
void sample_trim(const struct perf_event_attr *attr, struct perf_sample *sample);
