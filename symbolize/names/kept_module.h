/* What naming a module has given, in the form in which it is kept. It owns its lists. */
#pragma once

#include "symbolize/names/named_frames.h"
#include "symbolize/runtimes/sources.h"

struct kept_frame {
    const char *file;
    uint32_t line;
    uint32_t function;
    uint16_t column;
    bool is_wrapper;
};

struct kept_location {
    uint32_t id;
    struct frame_range frames; /* outermost first; neighbours may share theirs */
};

struct kept_module {
    VEC(struct kept_location) locations; /* by address */
    VEC(struct kept_frame) frames;
    struct function_table functions;
};

void kept_module_free(struct kept_module *kept);

/* Its strings are the machine's, to which this adds, as it does to `sources`. */
struct kept_module kept_module_of(const struct module_names *task,
                                  const struct locations *locations,
                                  struct library_sources *sources);
