/* The values of -p, -t, --delay and --duration, which `tracer record` and `tracer stat` share. */
#pragma once

#include "core/base/error.h"
#include "sampler/region/options.h"

#define DELAY_HELP \
    "start paused for this time; -1 is until 'enable',\nand 1s-2s,5s-6s takes only those ranges"
#define CONTROL_HELP                                                                             \
    "take enable, disable, snapshot, stop and ping from\nfifo:PATH[,ACK-PATH] or fd:N[,ACK-N], " \
    "as perf does"

bool option_to_targets(const char *value, bool are_threads, u32_vec *ids, bool *takes_only_threads,
                       struct error *error);
bool check_program_is_no_pid(const u32_vec *pids, char *const *program, struct error *error);
bool option_to_delay(const char *value, struct control_options *control, struct error *error);
bool check_control_usage(const struct control_options *control, struct error *error);
bool option_to_duration(const char *value, uint64_t *duration_ns, struct error *error);
