/* What each stack of a profile is busy with: the program's own code, or some work of its runtime.
 */
#pragma once

#include "core/profile/profile.h"

struct stack_work {
    uint32_t library;    /* with WORK_LIBRARY: the function by which it was entered */
    uint8_t kind;        /* enum work_kind */
    bool is_provisional; /* the next function that is called may tell better */
    bool is_cut;         /* the outer frames are not known */
};

/* By stack. The caller frees the list. */
struct stack_work *profile_stack_work(const struct profile *profile);

/* Whether any function is in a language, without which there is no work to tell apart. */
bool profile_has_language(const struct profile *profile);

/* Weights by enum work_kind. Each sample is in one: a collection within the compiler is GC. */
struct work_weights {
    uint64_t of[WORK_KINDS];
};

/* All zero if the profile has no language. */
struct work_weights profile_work_weights(const struct profile *profile, uint32_t event);

/* The same, given the list of profile_stack_work(), or NULL without a language. */
struct work_weights work_weights_of(const struct profile *profile, uint32_t event,
                                    const struct stack_work *work);

/* A share of page faults, say, is no share of the run. */
bool event_measures_work(const struct profile_event *event);

/*
 * Whether it is in a language, and neither in that language's standard library nor in a function
 * that the compiler made up, which has a file without lines.
 */
static inline bool frame_is_users_script(const struct profile *profile, uint32_t frame)
{
    const struct profile_function *function = profile_function_of(profile, frame);
    return function->language && !function->runtime &&
           (!function->file || function->line || profile->frames.items[frame].line);
}

/* For a sentence, and between brackets for a frame. */
const char *work_title(enum work_kind kind);

/* As in the JSON. */
const char *work_key(enum work_kind kind);

/* Whether the language's own code is only the runtime's tool there, as a compiler written in it. */
static inline bool work_is_internal(enum work_kind kind)
{
    return kind == WORK_COMPILE || kind == WORK_SCHEDULER || kind == WORK_LOADING;
}
