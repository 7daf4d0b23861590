#include "sampler/plan/requests.h"

#include "core/base/text.h"
#include "sampler/plan/planner.h"
#include "symbolize/runtimes/runtime.h"

bool probe_requests_any(const struct probe_requests *requests)
{
    return requests->trigger || requests->functions.count || requests->usdt.count ||
           requests->dispatchers.count || requests->allocators.count ||
           requests->wants_known_allocators;
}

void probe_requests_free(struct probe_requests *requests)
{
    vec_free(&requests->functions);
    vec_free(&requests->usdt);
    vec_free(&requests->dispatchers);
    vec_free(&requests->allocators);
}

static bool plan_each(struct planner *planner, const string_vec *requests, const char *option,
                      bool (*plan_one)(struct planner *, const char *, struct error *),
                      struct error *error)
{
    vec_foreach (request, requests)
        if (!plan_one(planner, *request, error))
            return error_prefix(error, "%s", option);
    return true;
}

/* The first request for a site decides its types, so those with types go before any glob. */
static string_vec typed_first(const string_vec *requests)
{
    string_vec ordered = {0};
    for (int wants_types = 1; wants_types >= 0; wants_types--)
        vec_foreach (request, requests)
            if (text_ends_with(*request, ")") == wants_types)
                vec_push(&ordered, *request);
    return ordered;
}

/* A probed function may also be called by libraries that keep none, such as a compiler's. */
static bool has_frame_pointers(const struct probe_definitions *definitions)
{
    vec_foreach (site, &definitions->sites) {
        const struct runtime *runtime = runtime_owning(site->path);
        if (!runtime || !runtime->keeps_frame_pointers ||
            ((site->flags & SITE_COUNTS) && !site->value_count))
            return false;
    }
    return true;
}

bool probe_plan_make(struct probe_plan *plan, const struct probe_requests *requests,
                     struct probe_binaries *binaries, struct notices *notices, struct error *error)
{
    struct planner planner = {.plan = plan, .binaries = binaries, .notices = notices};
    plan->definitions.allocation_rate =
        requests->allocation_rate > 0 ? requests->allocation_rate : 1;
    string_vec usdt = typed_first(&requests->usdt);
    const bool succeeded =
        (!requests->trigger || plan_function(&planner, requests->trigger, error) ||
         error_prefix(error, "--trigger")) &&
        plan_each(&planner, &requests->functions, "--probe", plan_function, error) &&
        plan_each(&planner, &usdt, "--usdt", plan_usdt, error) &&
        plan_each(&planner, &requests->allocators, "--alloc", plan_allocator, error) &&
        (!requests->wants_known_allocators || plan_known_allocators(&planner, error)) &&
        plan_each(&planner, &requests->dispatchers, "--dispatch", plan_dispatch, error);
    if (succeeded && requests->functions.count)
        plan_unwinding(&planner);
    plan->has_frame_pointers = has_frame_pointers(&plan->definitions);
    vec_free(&usdt);
    id_map_free(&planner.sites);
    return succeeded;
}
