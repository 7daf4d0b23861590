/*
 * The kernel's tracepoints, which tracefs lists. Their names read "SYSTEM:NAME", and belong to the
 * pool that is given.
 */
#pragma once

#include "core/base/error.h"
#include "sampler/kernel.h"

/* Whether `name` has that form; its two parts may be globs. */
bool tracepoint_is_spelled(const char *name);

/* Appends those that match, in order. The error says why this user cannot know them. */
bool tracepoints_match(struct kernel *kernel, const char *glob, struct string_pool *pool,
                       string_vec *names, struct error *error);

/* The `config` of its event. False if there is none that this user can see. */
bool tracepoint_find(struct kernel *kernel, const char *name, uint64_t *id);

/* Appends the description of their fields, without which perf opens no file that has any. */
void tracepoints_describe(struct kernel *kernel, const string_vec *names, byte_buffer *out);
