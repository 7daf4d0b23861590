/* Which part of a run a user wants. Zero is all of it. Strings are borrowed. */
#pragma once

#include "core/base/vec.h"

/* When to record or count. */
struct control_options {
    bool starts_paused;
    u64_vec switch_times_ns; /* since the start, ascending: to resume, to pause, and so on */
    const char *channel;     /* "fifo:PATH[,PATH]" or "fd:N[,N]"; or NULL */
};

static inline bool control_may_pause(const struct control_options *options)
{
    return options->starts_paused || options->channel;
}

/* Whether to keep only the latest of what was recorded. */
struct snapshot_options {
    bool is_asked;
    uint64_t size;       /* of the history; zero for the default */
    const char *trigger; /* [MODULE:]FUNC, a call of which takes the last snapshot; or NULL */
    uint64_t trigger_ns; /* that the call must exceed; zero for the first call */
};

static inline bool keeps_only_latest(const struct snapshot_options *options)
{
    return options->is_asked || options->trigger;
}
