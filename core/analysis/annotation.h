/*
 * One function's cost by source line and by instruction, wherever its code is: in its own body, or
 * inlined into others. It owns its lists, and borrows from the profile and the dispatch report.
 */
#pragma once

#include "core/analysis/dispatch.h"

/* Self is spent in the code itself, and in what is inlined there; total adds what it calls. */
struct code_cost {
    uint64_t self;
    uint64_t total;
};

struct annotated_line {
    const char *file;
    uint32_t line;
    struct code_cost cost;
    uint32_t first_inlined; /* of the lines that are inlined at this one; or NO_ID */
};

/* A line of another function, as it is inlined at one line. They form a tree under each. */
struct inlined_line {
    uint32_t frame; /* has the function, the file and the line */
    uint32_t depth; /* one directly under the function's own line */
    uint32_t line;  /* which of its own, or NO_ID */
    uint32_t outer; /* this and the next two are other inlined lines, or NO_ID */
    uint32_t first_inlined;
    uint32_t next;
    struct code_cost cost;
};

struct annotated_instruction {
    const struct listed_instruction *code; /* NULL where only the address is known */
    uint32_t frame;                        /* the function's own, which has the line */
    uint32_t inner_frame;                  /* the innermost that is inlined there, or the same */
    uint32_t outer_frame;                  /* the one that it is inlined into, or the same */
    uint32_t stack;                        /* that ends in those frames */
    uint32_t inlined;                      /* the innermost inlined line, or NO_ID */
    uint32_t piece;                        /* the same within one body of code */
    struct code_cost cost;
    const struct dispatch_site *site; /* or NULL */
};

struct annotation {
    uint32_t function;
    bool is_script; /* so it has lines, but no instructions */
    struct code_cost cost;
    VEC(struct annotated_line) lines;               /* those with code, by file and line */
    VEC(struct annotated_instruction) instructions; /* by address */
    VEC(struct inlined_line) inlined_lines;
};

/* The profile's listing must cover the function, and the report must keep instructions apart. */
void annotation_build(struct annotation *annotation, const struct profile *profile, uint32_t event,
                      uint32_t function, const struct dispatch_report *dispatch);
void annotation_free(struct annotation *annotation);

/* The next under the same line of the function, each before those within it; or NO_ID. */
uint32_t annotation_next_inlined(const struct annotation *annotation, uint32_t inlined);

static inline uint64_t annotated_address(const struct profile *profile,
                                         const struct annotated_instruction *instruction)
{
    return instruction->code ? instruction->code->address
                             : profile->frames.items[instruction->inner_frame].link_address;
}
