/*
 * Files that save work in a later run, in the folder `tracer` of the user's cache. Nothing depends
 * on them, so no failure is reported. Any number of threads and processes may use them at once.
 */
#pragma once

#include "core/base/buffer.h"

/* Beyond it, the files that were used longest ago go. One file may take a quarter. */
#define USER_CACHE_SIZE (512 * MIB)

/* Fills an empty buffer. False if there is no such file, or it is not as it was stored. */
bool user_cache_load(const char *name, byte_buffer *contents);

/* Stores the parts as one file, in place of any of that name. */
void user_cache_store(const char *name, const struct bytes *parts, size_t part_count);

/* False if the user has turned it off, or has no place for it. */
bool user_cache_is_on(void);
