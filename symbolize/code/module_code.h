/* A module's machine code and the bounds of its functions, by file offset. Results are borrowed. */
#pragma once

#include "symbolize/machine/module.h"

/* A symbol without a size may claim all the rest of its section. */
#define MAX_FUNCTION_SIZE (4 * MIB)

/* The run of code around an offset. Within it, distances are the same as at run time. */
struct code_span {
    uint64_t file_offset;
    struct bytes bytes; /* empty if the module's code is not known there */
};

enum arch module_arch(struct module *module);

struct code_span module_code_around(struct module *module, uint64_t file_offset);

/* From `file_offset` to the end of the span; empty if that is outside it. */
struct bytes code_span_from(struct code_span span, uint64_t file_offset);

struct function_start {
    uint64_t file_offset;
    const char *symbol;               /* or NULL */
    const struct elf_symbol *aliases; /* of the functions that were folded into it */
    uint32_t alias_count;
    bool is_known;
    bool is_fragment;    /* a cold part, which is entered by jumps and has no frame of its own */
    bool is_stub;        /* part of the PLT; without a symbol, its header */
    bool is_entry_point; /* of the program */
};

/* The function that holds the offset. */
struct function_start module_function_at(struct module *module, uint64_t file_offset);

/* How many bytes from such a function's start are sure to hold no other; perhaps none. */
uint64_t module_function_reach(struct module *module, const struct function_start *start);
