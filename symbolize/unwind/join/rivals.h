/*
 * Whether the code allows another caller than the one that all witnesses have seen. A caller whose
 * callees are always deep has no witness, and its frame may have just the size of the other's.
 */
#pragma once

#include "symbolize/machine/locations.h"
#include "symbolize/unwind/join/witnesses.h"

/* By offsets from the start of the code. */
struct direct_call {
    uint32_t target;
    uint32_t return_offset;
};

struct call_index {
    bool is_built;
    uint64_t file_offset;
    VEC(struct direct_call) calls; /* by target */
};

/* Start with the locations, which it borrows. */
struct rivals {
    struct locations *locations;
    VEC(struct call_index) by_module;
};

enum rivalry {
    RIVALS_IMPOSSIBLE = 1, /* it is the start of the thread */
    RIVALS_NONE,
    RIVALS_UNKNOWN, /* the call is indirect, or the binary too large to search */
    RIVALS_EXIST,
};

void rivals_free(struct rivals *rivals);

/* For a place whose witnesses agree on a calling place. */
enum rivalry find_rivals(struct rivals *rivals, const struct witnesses *witnesses, uint32_t group);
