#include "core/profile/activity.h"

static void widen(struct activity *activity)
{
    float *weights = activity->weights;
    for (size_t i = 0; i < ACTIVITY_BUCKETS; i++)
        weights[i] = i < ACTIVITY_BUCKETS / 2 ? weights[2 * i] + weights[2 * i + 1] : 0;
    activity->bucket_bits++;
}

/* How many of the nanoseconds from `first` to `last`, both included, are in a bucket. */
static double overlap(const struct activity *activity, uint64_t bucket, uint64_t first,
                      uint64_t last)
{
    const uint64_t start = bucket << activity->bucket_bits;
    const uint64_t end = start + ((UINT64_C(1) << activity->bucket_bits) - 1);
    return (double)(MIN_OF(last, end) - MAX_OF(first, start)) + 1;
}

void activity_add(struct activity *activity, uint64_t from_ns, uint64_t to_ns, double weight)
{
    while (to_ns >> activity->bucket_bits >= ACTIVITY_BUCKETS)
        widen(activity);
    const double density = weight / ((double)(to_ns - from_ns) + 1);
    for (uint64_t i = from_ns >> activity->bucket_bits; i <= to_ns >> activity->bucket_bits; i++)
        activity->weights[i] += (float)(density * overlap(activity, i, from_ns, to_ns));
}

double activity_between(const struct activity *activity, uint64_t from_ns, uint64_t to_ns)
{
    const unsigned bits = activity->bucket_bits;
    double sum = 0;
    for (uint64_t i = from_ns >> bits;
         from_ns < to_ns && i < ACTIVITY_BUCKETS && i <= (to_ns - 1) >> bits; i++)
        sum += activity->weights[i] * overlap(activity, i, from_ns, to_ns - 1);
    return sum / (double)(UINT64_C(1) << bits);
}
