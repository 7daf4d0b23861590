/* Finding threads and functions by the names that users give them. */
#pragma once

#include "core/base/error.h"
#include "core/profile/profile.h"

/* `selector` is a thread id, or a glob on the name. */
bool thread_matches(const struct profile_thread *thread, const char *selector);

/* `pattern` is the name, the name without its parameter list, or a glob on either. */
bool function_name_matches(const char *name, const char *pattern);

/* The same for its name or any alias; `pattern` may also be its signature, or its shown name. */
bool function_matches(const struct profile_function *function, const char *pattern);
bool function_matches_any(const struct profile_function *function, const string_vec *patterns);

/* A glob, or a library's name without its version: "libc" for "libc.so.6". */
bool module_name_matches(const char *module, const char *pattern);

/* By function: whether a pattern matches it or its module. The caller frees the list. */
bool *profile_match_functions_or_modules(const struct profile *profile, const string_vec *patterns);

/* A pattern for just this name, whatever characters it has. The caller frees it. */
char *pattern_for_name(const char *name);

/* Whether it starts with a bracket, as the names of markers do. */
static inline bool pattern_is_heading(const char *pattern)
{
    return pattern[pattern[0] == '\\'] == '[';
}

/* Where the parameter list of a C++ name starts, or the length of a name without one. */
size_t function_name_parameters(const char *name);

/* Whether the keyword `operator`, and not the end of a longer word, starts at `name[position]`. */
bool function_name_has_operator_at(const char *name, size_t position);

/* Marks the matching functions in `matched`. If there are none, names the nearest. */
bool profile_match_functions(const struct profile *profile, const char *pattern, bool *matched,
                             struct error *error);

/* By frame: whether its instruction is in a function that matches. The caller frees the list. */
bool *profile_match_instructions(const struct profile *profile, const char *pattern);
