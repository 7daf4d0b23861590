/* What `tracer record` shares with `tracer stat`. */
#pragma once

#include "sampler/recorder.h"

/* The values of -p and --duration, which `tracer stat` has too. */
bool option_to_pids(const char *value, u32_vec *pids, struct error *error);
bool option_to_duration(const char *value, uint64_t *duration_ns, struct error *error);

/* Else an output could become descriptor 2, and take in messages. The program sees no change. */
void occupy_closed_standard_streams(void);
