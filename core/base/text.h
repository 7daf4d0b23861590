/* Strings: tests, numbers as users write them, and UTF-8. Nothing here depends on the locale. */
#pragma once

#include "core/base/buffer.h"

#define TEXT_BLANKS " \t\r\n"

bool text_equal(const char *a, const char *b); /* NULL equals only NULL */
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
const char *path_base_name(const char *path);

/* The whole of `text` as a decimal, or as hexadecimal after "0x". */
bool text_to_u64(const char *text, uint64_t *value);

/* The next five take fractions, units in any case, and blanks around the number and the unit. */

/* Seconds, or numbers followed by h, min or m, s, ms, us or ns, as in "1h30min". */
bool text_to_duration_ns(const char *text, uint64_t *nanoseconds);
/* The same, where a bare number has another unit. */
bool text_to_duration_in(const char *text, uint64_t bare_unit_ns, uint64_t *nanoseconds);

/* Bytes, or a number followed by K, M, G or T for powers of 1024, and optionally by B or iB. */
bool text_to_size(const char *text, uint64_t *bytes);

/* A whole count or frequency, such as "8k", "1.5M", "4 kHz" or "10,000". Here k is 1000. */
bool text_to_count(const char *text, uint64_t *count);

/* A number with or without a percent sign, which does not scale it. */
bool text_to_share(const char *text, double *number, bool *has_percent_sign);

#define UTF8_INVALID UINT32_MAX

/* Decodes one character and steps past it. A byte that starts none gives UTF8_INVALID. */
uint32_t utf8_next(const char **text);

/* Whether a terminal would act on the character, or reorder text for it, instead of showing it. */
bool unicode_is_control(uint32_t code_point);

/* Appends `text`, with the bytes of control characters and of invalid UTF-8 written as \xNN. */
void text_append_printable(byte_buffer *out, const char *text);

/* Appends `word` so that a shell would read it back. */
void text_append_shell_word(byte_buffer *out, const char *word);

/* Finds the candidates that a mistyped word most likely meant. Start with {.typed = ...}. */
struct nearest_names {
    const char *typed;
    const char *names[3]; /* best first; borrowed from the candidates */
    size_t distances[3];
    size_t count;
};

void nearest_names_offer(struct nearest_names *nearest, const char *candidate);

/* Appends "; did you mean 'a' or 'b'?", or nothing if no candidate was near. */
void nearest_names_describe(const struct nearest_names *nearest, byte_buffer *out);
