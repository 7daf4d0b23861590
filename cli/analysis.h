/* What the commands that read a recording share: their options, and the answer to those. */
#pragma once

#include "cli/command.h"
#include "core/analysis/source_text.h"
#include "symbolize/analyzer.h"
#include "symbolize/code/opcode_list.h"

struct analysis {
    const char *input;
    bool input_is_operand; /* and not the value of -i */
    struct analyzer_options options;
    struct query query;     /* the analysis owns its lists */
    const char *time_range; /* as typed, or NULL */
    struct opcode_list opcodes;
    string_vec source_folders;

    struct perf_file file;
    struct analyzer *analyzer;
    struct selection selection;
    struct notices notices;
};

/* Their settings are a `struct analysis`. The first is --input. */
extern const struct command_option analysis_options[];
extern const struct command_option analysis_input_options[]; /* only where the files are */

void analysis_init(struct analysis *analysis);
void analysis_free(struct analysis *analysis);

/* As command_parse(), for a command whose one operand is the recording, as with -i. */
void analysis_parse(struct analysis *analysis, const struct command *command, int argc, char **argv,
                    void *settings);

/* Frees all but the options, which a copy of an analysis only borrows. */
void analysis_close(struct analysis *analysis);

/* Only opens the file. */
bool analysis_open(struct analysis *analysis, struct error *error);

/* Opens the file and an analyzer, and selects what the query asks for. */
bool analysis_load(struct analysis *analysis, struct error *error);

/* Tries ever shorter ends of the path in each source folder. The caller frees the result, if any.
 */
char *analysis_find_source(const struct analysis *analysis, const char *recorded_path);

/* An empty cache of the source files. */
struct source_cache analysis_sources(const struct analysis *analysis);

enum second_digits {
    FEWEST_DIGITS,
    NINE_DECIMALS, /* so that ranges line up */
};

/* The value of --time, from and to text. The caller frees that. */
bool time_range_parse(const char *value, struct time_range *range, struct error *error);
char *time_range_text(struct time_range range, enum second_digits digits);

/* The options that narrow or shorten the stacks, each after a space. */
void analysis_append_filters(const struct analysis *analysis, byte_buffer *out);

/* Why the profile is empty, and what to do about it. */
const char *analysis_why_empty(const struct analysis *analysis);
