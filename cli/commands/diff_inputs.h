/*
 * Which recordings of `tracer diff` are old and which are new. As a shell's glob follows --old or
 * --new, a file belongs to the nearest of those before it. The inputs own their lists and paths.
 */
#pragma once

#include "core/analysis/comparison/change.h"
#include "core/base/error.h"
#include "core/base/string_pool.h"

struct named_input {
    const char *path;
    size_t position; /* among the arguments */
    enum side side;  /* SIDE_COUNT for an operand */
};

struct diff_inputs {
    string_vec arguments; /* as they were before parsing */
    VEC(struct named_input) named;
    struct string_pool strings;

    /* The result: */
    string_vec paths; /* the old ones first */
    struct run_counts counts;
};

void diff_inputs_init(struct diff_inputs *inputs, int argc, char **argv);
void diff_inputs_free(struct diff_inputs *inputs);

/* `path` is the value of --old or --new, and so lies within an argument. */
void diff_inputs_start(struct diff_inputs *inputs, enum side side, const char *path);

bool diff_inputs_finish(struct diff_inputs *inputs, char *const *operands, struct error *error);
