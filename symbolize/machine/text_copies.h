/*
 * Programs copy their own text onto anonymous memory at the same address, to have it on huge pages.
 * The kernel then reports anonymous code, as it does for generated code where a library has been
 * unloaded. This tells the two apart.
 */
#pragma once

#include "symbolize/machine/processes.h"

/* A mapping of a file that was read from /proc, and may be of data. */
struct neighbour {
    struct module *module;
    uint64_t file_offset; /* of its start */
    uint64_t size;
    bool is_code;
};

/* Makes the mapping one of the binary that it covers, if it has that binary's code. */
void recognize_covering_copy(const struct address_space *space, struct mapping *mapping);

/* The same where the copy was made before the recording, and has left a hole in the binary. */
void recognize_earlier_copy(const struct neighbour *before, struct mapping *mapping);
