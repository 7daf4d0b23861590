/* The options of `tracer record`. They borrow the command line's words, and own their lists. */
#pragma once

#include "cli/command.h"
#include "cli/commands/run_options.h"
#include "sampler/recorder.h"

#define DEFAULT_OUTPUT "tracer.data"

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
