/* The task of naming one module, and the frames that come of it. The task owns its lists. */
#pragma once

#include "symbolize/elf/source.h"
#include "symbolize/machine/locations.h"
#include "symbolize/names/identity.h"

struct named_frame {
    const char *function;
    const struct function_facts *facts; /* or NULL; void once `function` has been renamed */
    const char *module;
    const char *language; /* or NULL */
    struct source_position definition;
    struct source_position position;
    bool is_of_runtime; /* then these two are as in struct runtime_name */
    bool is_wrapper;
    uint64_t variant;
};

struct module_names {
    /* In: */
    const struct machine *machine;
    struct module *module;
    bool raw_names;
    VEC(const struct location *) locations; /* by address */
    /* Out: */
    const char *runtime; /* whose own code the module is, or NULL */
    /* For each location: at least one frame, outermost first. Neighbours may share theirs. */
    VEC(struct frame_range) ranges;
    VEC(struct named_frame) frames;
    struct string_pool strings;
    struct arena facts;
};
