/* The options of `tracer record`. They borrow the command line's words, and own their lists. */
#pragma once

#include "cli/command.h"
#include "sampler/recorder.h"

#define DEFAULT_OUTPUT "tracer.data"

/* Its settings are a struct record_options. */
extern const struct command_option record_option_table[];

/* Fails for options that do not go together. */
bool record_options_check(const struct record_options *options, struct error *error);
void record_options_free(struct record_options *options);

/* The first option that emulation cannot serve, or NULL. */
const char *obstacle_to_emulation(const struct record_options *options);

/* The values of -p and --duration, which `tracer stat` has too. */
bool option_to_pids(const char *value, u32_vec *pids, struct error *error);
bool check_program_is_no_pid(const u32_vec *pids, char *const *program, struct error *error);
bool option_to_duration(const char *value, uint64_t *duration_ns, struct error *error);
