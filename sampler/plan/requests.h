/* From the probes that a user asks for to a plan. This only reads binaries, so needs no privilege.
 */
#pragma once

#include "sampler/plan/plan.h"

/* As on the command line. The strings are borrowed. */
struct probe_requests {
    const char *trigger; /* a function, which becomes the first probe; or NULL */
    string_vec functions;
    string_vec usdt;
    string_vec dispatchers;
    string_vec allocators;
    bool wants_known_allocators;
    double allocation_rate; /* zero for all */
};

bool probe_requests_any(const struct probe_requests *requests);
void probe_requests_free(struct probe_requests *requests);

/* Fills a plan that is zero, which must be freed even after a failure. */
bool probe_plan_make(struct probe_plan *plan, const struct probe_requests *requests,
                     struct probe_binaries *binaries, struct notices *notices, struct error *error);
