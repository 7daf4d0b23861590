/*
 * The changes in a comparison that a reader should see, and those that fail a gate. The results own
 * their lists, and borrow from the comparison.
 */
#pragma once

#include "core/analysis/comparison/comparison.h"

/* The changes that a limit has left out. */
struct left_out {
    size_t count;
    size_t real_count; /* beyond noise */
};

struct comparison_digest {
    VEC(const struct compared_function *) functions;
    struct left_out other_functions;
    VEC(const struct compared_site *) sites;
    struct left_out other_sites;
};

/* With SIZE_MAX functions, it also has those whose callees alone have changed. */
struct comparison_digest comparison_digest_of(const struct comparison *comparison,
                                              size_t function_limit, size_t site_limit);
void comparison_digest_free(struct comparison_digest *digest);

struct regression {
    const char *function; /* NULL for the total */
    double percent;       /* of the old total */
};

typedef VEC(struct regression) regressions;

/* What rose beyond noise by more than `percent`: the total first, then the worst functions. */
regressions comparison_regressions(const struct comparison *comparison, double percent);
