/* The sites and targets of a dispatch report while it is built, and how a route finds its own. */
#pragma once

#include "core/analysis/dispatch_places.h"
#include "core/analysis/dispatch_report.h"

struct dispatch_tally {
    struct dispatch_report *report;
    const struct profile *profile;
    uint32_t event;
    struct dispatch_options options;
    bool has_measured_costs; /* in the branches, as the stacks are too short */

    struct dispatch_routes routes;
    struct dispatch_places places;
    bool *is_thread_start;  /* by stack */
    uint32_t *call_numbers; /* by frame */
    struct id_map linkers;  /* by the name of a dispatcher in the profile: whether it only links */

    struct id_map site_index;
    struct id_map target_index;
    struct id_map through_index; /* by a site and a dispatcher, into the next */
    u64_vec through_weights;
};

/* Where a route's dispatch is shown, and as what. */
struct site_sighting {
    uint64_t key; /* equal for all sightings of one site */
    const char *inside;
    uint32_t frame;
    uint32_t outer_function;
    uint32_t outer_line;
    bool is_jump;
    bool is_linkage;
    bool is_constant;
    bool is_internal;
};

void dispatch_tally_free(struct dispatch_tally *tally);

/* Comes first, once there are routes. */
void dispatch_tally_note_linkers(struct dispatch_tally *tally);

/* Those that take the tally as a constant may run side by side. */
struct site_sighting tally_sight_site(const struct dispatch_tally *tally, struct route route,
                                      bool stays_in_frame);
struct dispatch_target tally_function_target(const struct dispatch_tally *tally, uint32_t frame);

/* These give NO_ID if it has not been added. `owner` tells apart the lists of targets. */
uint32_t tally_find_site(const struct dispatch_tally *tally, const struct site_sighting *sighting);
uint32_t tally_find_target(const struct dispatch_tally *tally, uint64_t owner,
                           const struct dispatch_target *target);

/* These return the index. */
uint32_t tally_add_site(struct dispatch_tally *tally, struct route route, bool stays_in_frame,
                        const struct site_sighting *sighting, uint64_t weight);
uint32_t tally_add_target(struct dispatch_tally *tally, dispatch_targets *targets, uint64_t owner,
                          const struct dispatch_target *target);

static inline const struct stack_node *tally_node(const struct dispatch_tally *tally,
                                                  uint32_t stack)
{
    return &tally->profile->stacks.nodes.items[stack];
}

static inline const struct profile_frame *tally_frame(const struct dispatch_tally *tally,
                                                      uint32_t stack)
{
    return &tally->profile->frames.items[tally_node(tally, stack)->item];
}

/* The frame of the function that the stack's last instruction is in. */
static inline uint32_t tally_outermost_frame(const struct dispatch_tally *tally, uint32_t stack)
{
    return tally_node(tally, routed_outermost(&tally->routes, stack))->item;
}
