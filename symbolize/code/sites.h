/* What kind of branch a call site is, read from the code around it. */
#pragma once

#include "core/profile/profile.h"
#include "symbolize/machine/locations.h"

struct site {
    enum site_kind kind;
    bool is_linkage;
    bool is_constant;
    const char *callee; /* the symbol that a direct branch goes to; borrowed from a module */
};

/*
 * It reads each function from its start, which tells where x86 instructions begin and what is in
 * the registers, and so is fastest on locations in the order of their addresses. Zero is a start.
 */
struct site_scanner {
    const struct module *module;
    uint64_t function_offset;
    uint64_t file_offset;        /* of the next instruction */
    uint32_t constant_registers; /* those last loaded with an address that the linker fixed */
    uint64_t constants[32];      /* their values, where those are in the code; else zero */
    uint64_t pages[32]; /* on arm64: the link address that adrp put into a register, or zero */
};

/* For a LOCATION_RETURN or LOCATION_BRANCH. */
struct site site_describe(struct site_scanner *scanner, const struct location *location);
