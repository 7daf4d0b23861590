/* A place in the source, and a function that is at one. Strings belong to a pool. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct source_position {
    const char *file; /* or NULL */
    uint32_t line;
    uint16_t column; /* zero if it is not known; all copies of one call have the same */
};

static inline uint16_t source_column(uint64_t column)
{
    return column <= UINT16_MAX ? (uint16_t)column : 0;
}

enum source_language {
    SOURCE_OTHER,
    SOURCE_C,
    SOURCE_CXX,
    SOURCE_RUST,
    SOURCE_GO,
};

struct source_frame {
    const char *name; /* the linkage name, else the qualified name; NULL if there is neither */
    /* What that leaves out, or NULL: the parameters in C++, and the name as written in Rust. */
    const char *detail;
    bool has_linkage_name;
    bool has_twin;          /* another function may have the same name, detail and definition */
    uint8_t language;       /* enum source_language */
    uint32_t discriminator; /* of `position`: it tells apart the blocks of one line */
    uint64_t identity;      /* equal for the inlined and the out-of-line copies of a function */
    struct source_position definition;
    struct source_position position; /* of the instruction, or of the call to the next frame */
};
