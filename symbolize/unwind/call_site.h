/* The instruction before a return address. An address that follows no call is no such thing. */
#pragma once

#include "symbolize/machine/locations.h"
#include "symbolize/unwind/module_rules.h"

enum call_kind {
    CALL_NONE,
    CALL_DIRECT,
    CALL_INDIRECT,
    CALL_OF_KERNEL, /* as 32-bit x86 makes a system call: through the vdso */
};

struct call_site {
    enum call_kind kind;
    int64_t distance; /* from the location to the target of a direct call */
};

/* CALL_NONE too if the code is not at hand. */
struct call_site call_before(const struct location *location);

static inline bool location_follows_call(const struct location *location)
{
    return call_before(location).kind != CALL_NONE;
}

/* The same, but an address in code that is not at hand gets the benefit of the doubt. */
bool location_may_be_returned_to(const struct location *location);

bool is_in_32_bit_vdso(const struct location *location);

static inline struct frame_place location_place(const struct location *location)
{
    return (struct frame_place){location->link_address, location->use == LOCATION_RETURN};
}
