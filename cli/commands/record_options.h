/* The options of `tracer record`. They borrow the command line's words, and own their lists. */
#pragma once

#include "cli/command.h"
#include "sampler/recorder.h"

#define DEFAULT_OUTPUT "tracer.data"
#define DELAY_HELP \
    "start paused for this time; -1 is until 'enable',\nand 1s-2s,5s-6s takes only those ranges"
#define CONTROL_HELP                                                                             \
    "take enable, disable, snapshot, stop and ping from\nfifo:PATH[,ACK-PATH] or fd:N[,ACK-N], " \
    "as perf does"

struct record_settings {
    struct record_options options;
    char *trigger; /* the options borrow it */
    bool is_quiet;
};

/* Its settings are a struct record_settings. */
extern const struct command_option record_option_table[];
extern const struct option_hint record_option_hints[];

/* Fails for options that do not go together. */
bool record_options_check(const struct record_options *options, struct error *error);
void record_settings_free(struct record_settings *settings);

/* The first option that emulation cannot serve, or NULL. */
const char *obstacle_to_emulation(const struct record_options *options);

/* The values of -p, -t, --delay and --duration, which `tracer stat` has too. */
bool option_to_targets(const char *value, bool are_threads, u32_vec *ids, bool *takes_only_threads,
                       struct error *error);
bool check_program_is_no_pid(const u32_vec *pids, char *const *program, struct error *error);
bool option_to_delay(const char *value, struct control_options *control, struct error *error);
bool check_control_usage(const struct control_options *control, struct error *error);
bool option_to_duration(const char *value, uint64_t *duration_ns, struct error *error);
