/* From the builder's counts to a profile: first the locations to be named, then the costs. */
#pragma once

#include "symbolize/resolve.h"
#include "symbolize/trace/builder.h"

struct collector;

/* Adds the locations that it will need. Borrows its arguments. */
struct collector *collector_create(const struct builder *builder, struct locations *locations);
void collector_destroy(struct collector *collector);

/* Marks those locations in a list by location. */
void collector_mark_locations(const struct collector *collector, bool *is_wanted);

/* The marked frames will keep a cost for each instruction. Borrows the list. */
void collector_keep_apart(struct collector *collector, const bool *by_frame);

/* Without `by_line`, each stack ends in one frame for all the lines of its innermost function. */
void collector_add_costs(struct collector *collector, const struct frame_range *frames_of,
                         bool by_line, uint32_t event, struct profile *profile);
