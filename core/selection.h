/* Choosing events, threads and functions of a profile by the names that users give them. */
#pragma once

#include "core/error.h"
#include "core/profile.h"

/*
 * Finds the event to show, and hides the others if it was named. Without a name, that is the first
 * event with samples. The profile must have an event.
 */
bool profile_select_event(struct profile *profile, const char *name, uint32_t *event,
                          struct error *error);

/* `selector` is a thread id, or a glob on the name. */
bool thread_matches(const struct profile_thread *thread, const char *selector);

/* Keeps the threads that one of `selectors` matches. */
bool profile_select_threads(struct profile *profile, const string_vec *selectors,
                            struct error *error);

/* `pattern` is the name, the name without its parameter list, or a glob on either. */
bool function_name_matches(const char *name, const char *pattern);

/* Where the parameter list of a C++ name starts, or the length of a name without one. */
size_t function_name_parameters(const char *name);

/* Whether the keyword `operator`, and not the end of a longer word, starts at `name[position]`. */
bool function_name_has_operator_at(const char *name, size_t position);

/* Marks the matching functions in `matched`. If there are none, names the nearest. */
bool profile_match_functions(const struct profile *profile, const char *pattern, bool *matched,
                             struct error *error);
