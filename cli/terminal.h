/*
 * Messages to the user, on stderr, one line each. Control characters in them are made visible,
 * since a message may quote a recording.
 */
#pragma once

#include "core/error.h"

/* Prints "tracer: MESSAGE". */
void say(const char *format, ...) PRINTF_LIKE(1);
void say_error(const struct error *error);

/* A listener for `struct notices`. */
void say_notice(const char *line);

/* Short texts by value, to be used within one expression: `count_text(n).text`. */
struct short_text {
    char text[32];
};

struct short_text count_text(uint64_t count);          /* 1,234,567 */
struct short_text size_text(uint64_t bytes);           /* 1.2 MB */
struct short_text duration_text(uint64_t nanoseconds); /* 12.3 ms */

/* "s" unless the count is one. */
const char *plural(uint64_t count);
