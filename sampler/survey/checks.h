/*
 * What `tracer doctor` finds: for each thing that a way of recording needs, its state and its fix.
 * The checks open events that are never enabled, and change nothing. The list owns its strings.
 */
#pragma once

#include "sampler/kernel.h"

enum check_state {
    CHECK_OK,
    CHECK_LIMITED,
    CHECK_MISSING,
};

struct check {
    const char *name;
    enum check_state state;
    const char *finding;
    const char *fix;    /* a shell command, or NULL if none can help */
    const char *advice; /* what to do instead, or NULL */
};

struct check_list {
    struct string_pool strings;
    VEC(struct check) checks;
    bool can_sample;
};

void check_list_run(struct check_list *list, struct kernel *kernel);
void check_list_free(struct check_list *list);
