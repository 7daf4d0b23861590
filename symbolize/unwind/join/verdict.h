/* Decides, for a sample that does not reach that far, who had called one of its frames. */
#pragma once

#include "symbolize/unwind/join/rivals.h"

struct place_notes {
    uint32_t begun_span; /* one more than the last that has begun */
    uint8_t rivalry;     /* enum rivalry; zero until it is needed */
};

/* Start with the rivals, which are borrowed, and fill in the witnesses. */
struct judge {
    struct rivals *rivals;
    struct witnesses witnesses;
    VEC(struct place_notes) notes; /* by place */
};

struct known_frame {
    uint32_t group;
    bool is_proven; /* to be of the very call that its witnesses saw */
};

struct verdict {
    struct known_frame caller; /* its group is NO_ID if there is no telling; or NO_CALLER */
    uint32_t until_sample;     /* the first for which it may be another */
};

void judge_free(struct judge *judge);

/* `sample` must not be less than the last time. */
struct verdict judge_caller(struct judge *judge, struct known_frame frame, uint32_t sample);
