/* From a runtime's names for its compiled code to the names that a programmer wrote. */
#pragma once

#include "symbolize/jit/file.h"

struct runtime_name {
    const char *name;
    struct source_position definition; /* if the symbol tells */
    /* Tells apart the functions of one name and file: Julia's number for a specialization, or
       V8's line and column. Zero if the symbol has none. */
    uint64_t variant;
    bool is_wrapper; /* it only unpacks the arguments for the function of this name and variant */
};

/* Strings belong to `pool`. A symbol of no known form is taken as a native one. */
struct runtime_name runtime_name_parse(struct string_pool *pool, const char *symbol);

/* For Julia's alone, which are also in its system and package images. False if it is not one. */
bool julia_name_parse(struct string_pool *pool, const char *symbol, struct runtime_name *parsed);

/* The same with all that the file knows: lines, and the method to which a wrapper belongs. */
struct runtime_name jit_code_name(struct string_pool *pool, const struct jit_file *file,
                                  const struct jit_code *code);
