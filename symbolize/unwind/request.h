/* A sample to unwind, and where its code is. All of it is borrowed. */
#pragma once

#include "symbolize/machine/locations.h"

struct unwind_request {
    struct locations *locations;
    struct space_view view;
    enum arch arch;
    const struct perf_event_attr *attr;
    const struct perf_sample *sample;
};

static inline struct unwind_request unwind_request_for(struct locations *locations,
                                                       const struct address_space *space,
                                                       const struct perf_event_attr *attr,
                                                       const struct perf_sample *sample)
{
    const uint64_t time = attr->sample_type & PERF_SAMPLE_TIME ? sample->id.time : UINT64_MAX;
    return (struct unwind_request){
        locations, {space, time}, machine_arch(locations->machine, attr), attr, sample};
}
