/* A subcommand and its options. One table per command drives both parsing and --help. */
#pragma once

#include "core/base/error.h"

enum exit_status {
    EXIT_OK = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_RECORDER_FAILED = 125, /* for commands that pass on a program's status */
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): tables give the first fields in order
struct command_option {
    const char *name;       /* without the dashes; NULL ends a table */
    char letter;            /* or zero */
    const char *value_name; /* NULL for a flag */
    bool value_is_optional; /* it must then be attached with '=' */
    const char *help;       /* may hold line breaks */
    /* Stores the value, which is NULL for a flag and otherwise borrowed from argv. */
    bool (*apply)(void *settings, const char *value, struct error *error);
    const char *choices; /* values for a shell to offer, between spaces; or NULL */
};

/* What to tell a user who types an option of perf's that tracer lacks, or spells otherwise. */
struct option_hint {
    const char *spellings; /* with their dashes, between spaces; NULL ends a table */
    const char *advice;
};

struct command {
    const char *name;
    const char *summary;
    const char *usage;       /* what follows "tracer NAME" */
    const char *description; /* paragraphs for --help */
    const struct command_option *options;
    const struct command_option *shared_options; /* or NULL */
    const struct option_hint *hints;             /* or NULL */
    bool runs_program;                           /* takes operands, and fails with status 125 */
    int (*run)(int argc, char **argv);           /* argv[0] is the command's name */
    /* For a command that runs no program. Its options may also follow its operands. */
    uint8_t min_operands;
    uint8_t max_operands;
    const char *operand_choices; /* for a shell to offer; NULL for files */
    bool is_paged;               /* calls pager_start(), and takes --no-pager and --color */
};

/* In the order of the overview, and ended by NULL. */
extern const struct command *const all_commands[];

extern const struct command record_command;
extern const struct command report_command;
extern const struct command browse_command;
extern const struct command export_command;
extern const struct command pack_command;
extern const struct command stat_command;
extern const struct command list_command;
extern const struct command doctor_command;
extern const struct command script_command;
extern const struct command annotate_command;
extern const struct command diff_command;
extern const struct command view_command;
extern const struct command completion_command;

/*
 * Applies the options to `settings`, and the shared ones to `shared_settings`. Returns the
 * operands, which end with NULL. Exits after printing the help, or an error in the usage.
 */
char **command_parse(const struct command *command, int argc, char **argv, void *settings,
                     void *shared_settings);

/* Prints the error, and returns the status with which this command exits for it. */
int command_fail(const struct command *command, const struct error *error);

void command_print_help(const struct command *command);

/* Each of the command's options in turn, those that all commands share included; then NULL. */
const struct command_option *command_option_at(const struct command *command, size_t index);

/* For `apply` functions: a whole number within bounds, which may be written as 8k. */
bool option_to_u64(const char *value, uint64_t minimum, uint64_t maximum, uint64_t *number,
                   struct error *error);

/* A number from 0 to `maximum`, with or without a percent sign. */
bool option_to_percent(const char *value, double maximum, double *percent, struct error *error);
