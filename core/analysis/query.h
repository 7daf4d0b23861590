/* A question about a recording: which part of it, and in how much detail. Zero asks for all of it.
 */
#pragma once

#include "core/analysis/roles.h"
#include "core/base/text.h"

#define TRACE_TIME_EVENT "time"

/* In nanoseconds since the recording's first sample. It leaves out its end. */
struct time_range {
    bool is_set; /* else it holds every moment */
    uint64_t from_ns;
    uint64_t to_ns;
};

/* What takes time to work out, and is therefore in a profile only if its query says so. */
enum detail {
    DETAIL_LINES = 1 << 0,          /* without it, a trace's costs in a function are one sum */
    DETAIL_SITES = 1 << 1,          /* what kind of branch each call is, and where branches went */
    DETAIL_TIMELINE = 1 << 2,       /* the order of the costs */
    DETAIL_SYMBOL_OFFSETS = 1 << 3, /* how far each frame is into its symbol */
    DETAIL_COMPILATIONS = 1 << 4,   /* what a runtime compiled, and under which stacks */
    EVERY_DETAIL = (1 << 5) - 1,
};

enum frame_choice {
    FRAMES_MIXED,
    FRAMES_LANGUAGE, /* only a language's, and a heading for what else runs beneath them */
    FRAMES_NATIVE,   /* only the machine's, and so no script's */
};

/* It borrows its strings and lists. */
struct query {
    const char *event;  /* or NULL, for the first with samples */
    string_vec threads; /* ids, or globs on names; empty for all */
    struct time_range time;
    struct function_roles roles;
    string_vec focused; /* globs on functions, one of which a stack must have; empty for all */
    string_vec hidden;  /* globs on functions or modules, whose cost goes to their callers */
    bool prefers_time;  /* without an event, a trace's cost is time if it has that */
    bool omits_trace;   /* only the recording's other evidence */
    bool collapses_recursion;
    bool counts_flow;
    enum frame_choice frames;
    unsigned details;        /* of enum detail */
    const char *listed;      /* functions whose code and cost by instruction are wanted; or NULL */
    string_vec flow_modules; /* globs on names or paths; empty for the program that ran most */
};

static inline bool query_weighs_time(const struct query *query)
{
    return query->event ? text_equal(query->event, TRACE_TIME_EVENT) : query->prefers_time;
}

static inline uint64_t time_range_end(struct time_range range)
{
    return range.is_set ? range.to_ns : UINT64_MAX;
}

static inline bool time_range_holds(struct time_range range, uint64_t elapsed_ns)
{
    return elapsed_ns >= range.from_ns && elapsed_ns < time_range_end(range);
}
