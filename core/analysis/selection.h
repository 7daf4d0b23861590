/* The part of a profile that a query asks for: one event, of some threads, with shorter stacks. */
#pragma once

#include "core/analysis/query.h"
#include "core/analysis/work.h"
#include "core/base/error.h"
#include "core/base/notices.h"
#include "core/profile/profile.h"

/* Zero may be freed. */
struct selection {
    struct profile profile; /* derived */
    uint32_t event;
    enum frame_choice frames;   /* as asked for, if the profile has a language */
    struct work_weights work;   /* of that event */
    struct profile *all_frames; /* its own; the base of `profile` where frames were left out */
    struct profile *unhidden;   /* the same, below that, where functions were hidden */
    bool *is_hidden;            /* by function of that one */
    uint64_t unfocused_weight;  /* what the event had before a focus; else zero */
};

/*
 * `whole` must have an event, be built for the query's time and details, and outlive the selection.
 * That is to be freed even after a failure.
 */
bool selection_make(struct selection *selection, const struct profile *whole,
                    const struct query *query, struct notices *notices, struct error *error);
void selection_free(struct selection *selection);

/* With the frames that the query leaves out. A frame has the same id in both profiles. */
static inline const struct profile *selection_all_frames(const struct selection *selection)
{
    return selection->all_frames ? selection->all_frames : &selection->profile;
}

/* With the hidden frames too, so that each frame follows the one that really called it. */
static inline const struct profile *selection_true_calls(const struct selection *selection)
{
    return selection->unhidden ?: selection_all_frames(selection);
}

static inline const struct profile_event *selection_event(const struct selection *selection)
{
    return &selection->profile.events.items[selection->event];
}
