/*
 * The address of a page, or a choice of a filter. It holds in any profile of its analyzer, whose
 * strings it borrows, so a page can be made again after the filters have changed.
 */
#pragma once

#include "core/profile/profile.h"

enum link_kind {
    LINK_NONE,
    /* The tabs, in their order. */
    LINK_FUNCTIONS,
    LINK_TREE,
    LINK_FLAME,
    LINK_LINES,
    LINK_DISPATCH,
    LINK_HANDLERS,
    LINK_COMPILE,
    LINK_PAUSES,
    LINK_ALLOCATIONS,
    LINK_PROBES,
    LINK_SUMMARY,
    /* The pages that rows and keys lead to. */
    LINK_FUNCTION,
    LINK_SITE,
    LINK_PROBE,
    LINK_SOURCE,
    LINK_CODE,
    LINK_THREADS,
    LINK_EVENTS,
    LINK_HELP,
    /* The choices. Their values are the page's. */
    LINK_CHOOSE_THREAD,
    LINK_CHOOSE_EVENT,
    LINK_CHOOSE_TIME,
};

struct link {
    enum link_kind kind;
    bool is_flipped; /* the page's other form, such as the inverted tree */
    uint32_t line;
    const char *file;
    const char *name;     /* the function's as shown, or the probe's; or NULL */
    const char *identity; /* these three tell the function, if there is one */
    const char *module;
    const char *definition;
    uint64_t link_address; /* of an instruction, or zero */
    uint64_t detail;       /* what tells apart the sites of one line */
    const char *thread;    /* these three are values of options; NULL is all, or the default */
    const char *event;
    const char *time_range;
};

/* To the function as a whole. */
struct link link_to_function(enum link_kind kind, const struct profile *profile,
                             uint32_t function_id);

/* To the frame's function, at the frame's line. */
struct link link_to_frame(enum link_kind kind, const struct profile *profile, uint32_t frame_id);

bool link_is_to(const struct link *link, const struct profile_function *function);

/* NO_ID if the profile does not have it. */
uint32_t link_find_function(const struct link *link, const struct profile *profile);
