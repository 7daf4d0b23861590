/* What the commands that read a recording share: their options, and the filtered profile. */
#pragma once

#include "cli/command.h"
#include "core/source_text.h"
#include "symbolize/load.h"

struct analysis {
    const char *input;
    bool input_is_operand; /* and not the value of -i */
    struct load_options load;
    const char *event_name;
    string_vec threads;
    bool collapses_recursion;
    const char *time_range; /* as typed, or NULL */

    bool keeps_file; /* open after loading, for the source files packed in it */
    struct perf_file file;
    struct profile profile;
    uint32_t event; /* the one to show */
    struct notices notices;
};

/* Their settings are a `struct analysis`. The first is --input. */
extern const struct command_option analysis_options[];
extern const struct command_option analysis_input_options[]; /* only where the files are */

void analysis_init(struct analysis *analysis);
void analysis_free(struct analysis *analysis);

/* Only opens the file. */
bool analysis_open(struct analysis *analysis, struct error *error);

bool analysis_load(struct analysis *analysis, struct error *error);

/* An empty cache of the source files. The analysis must keep its file. */
struct source_cache analysis_sources(const struct analysis *analysis);

/* Why the profile is empty, and what to do about it. */
const char *analysis_why_empty(const struct analysis *analysis);
