/* Gives a profile the frames of kept locations. Start with the first five fields. */
#pragma once

#include "symbolize/names/kept_module.h"
#include "symbolize/names/site_cache.h"

struct frame_writer {
    struct profile *profile;
    const struct locations *locations;
    const struct site_cache *sites; /* only with DETAIL_SITES */
    unsigned details;
    struct frame_range *frames_of; /* by location, to be filled */

    VEC(struct planned_frames) plan;
    VEC(uint32_t *) function_lists;
    uint32_t planned_count; /* of frames */
};

/* Adds its functions, and makes room for its frames. `wants` has an enum location_want for each. */
void frame_writer_plan(struct frame_writer *writer, const struct kept_module *kept,
                       const uint8_t *wants);

/* Writes them all, and frees the writer. */
void frame_writer_finish(struct frame_writer *writer, struct thread_pool *threads);
