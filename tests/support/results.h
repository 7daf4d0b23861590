/* Reading what `tracer report` and `tracer export` print. Results live until the test ends. */
#pragma once

#include "tests/support/shell.h"

#include <jansson.h>

/* Fails the test unless `text` is strict JSON. */
const json_t *parse_json(const char *text);

/* `tracer report --json ARGUMENTS` */
const json_t *report_json(const char *arguments);

/* These fail the test if the member is missing or has another type. */
uint64_t json_u64(const json_t *object, const char *key);
const char *json_text(const json_t *object, const char *key);

/* The element of `object[array_key]` whose "name" is `name`, or NULL. */
const json_t *json_named(const json_t *object, const char *array_key, const char *name);

/* The sum of `key` over the elements of `object[array_key]`. */
uint64_t json_sum(const json_t *object, const char *array_key, const char *key);

/* `tracer export --format folded -o - ARGUMENTS` */
const char *folded_stacks(const char *arguments);

/* The weight of the stacks that match an extended regular expression, and its share of all. */
uint64_t folded_weight(const char *folded, const char *pattern);
double folded_share(const char *folded, const char *pattern);

#define assert_share(folded, pattern, at_least, at_most)                                     \
    do {                                                                                     \
        const char *folded_ = (folded);                                                      \
        const double share_ = folded_share(folded_, pattern);                                \
        cr_assert(share_ >= (at_least) && share_ <= (at_most), "'%s' has %.3f of:\n%.4000s", \
                  pattern, share_, folded_);                                                 \
    } while (0)
