/* How much happened when, in equal buckets that widen as time goes on. Zero is empty. */
#pragma once

#include "core/base/base.h"

enum {
    ACTIVITY_BUCKETS = 2048
};

struct activity {
    uint8_t bucket_bits; /* a bucket has two to the power of this many nanoseconds */
    float weights[ACTIVITY_BUCKETS];
};

/* Spreads the weight evenly over a time, which may be a moment. */
void activity_add(struct activity *activity, uint64_t from_ns, uint64_t to_ns, double weight);

/* A bucket that is partly within the time counts in part. */
double activity_between(const struct activity *activity, uint64_t from_ns, uint64_t to_ns);
