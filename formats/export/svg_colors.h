/* The colours of a flame graph. The hue tells the language, or else the kind of native code. */
#pragma once

#include "core/profile/profile.h"

struct color {
    uint8_t red, green, blue;
};

struct code_kind {
    const char *title; /* for the legend */
    struct color color;
};

enum {
    CODE_KINDS = 13
};

/* In the legend's order. */
extern const struct code_kind code_kinds[CODE_KINDS];

/* Returns an index of those. The function may be NULL, for a frame that is none. */
size_t code_kind_of(const struct profile_function *function, bool is_inlined);

/* The shade comes from the name, and so is the same every time. */
struct color color_of(const struct profile_function *function, bool is_inlined);
