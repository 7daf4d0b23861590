#include "sampler/events/names.h"

#include <perfmon/pfmlib_perf_event.h>

enum libpfm_result libpfm_encode(const char *name, struct perf_event_attr *attr,
                                 struct error *error)
{
    if (pfm_initialize() != PFM_SUCCESS)
        return LIBPFM_UNKNOWN;
    struct perf_event_attr encoded = {.size = sizeof encoded};
    pfm_perf_encode_arg_t request = {.attr = &encoded, .size = sizeof request};
    const int result =
        pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
    if (result == PFM_ERR_NOTFOUND)
        return LIBPFM_UNKNOWN;
    if (result != PFM_SUCCESS) {
        error_set(error, ERROR_USAGE, "libpfm4 says: %s", pfm_strerror(result));
        return LIBPFM_REFUSED;
    }
    attr->type = encoded.type;
    attr->config = encoded.config;
    attr->config1 = encoded.config1;
    attr->config2 = encoded.config2;
    attr->exclude_user = encoded.exclude_user;
    attr->exclude_kernel = encoded.exclude_kernel;
    return LIBPFM_ENCODED;
}

static void list_event(int index, struct string_pool *pool, named_events *events)
{
    pfm_event_info_t event = {.size = sizeof event};
    if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return;
    vec_push(events, (struct named_event){event.name, event.desc});
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
            mask.type == PFM_ATTR_UMASK)
            vec_push(events,
                     (struct named_event){string_pool_printf(pool, "%s:%s", event.name, mask.name),
                                          mask.desc});
    }
}

named_events libpfm_list(struct string_pool *pool)
{
    named_events events = {0};
    if (pfm_initialize() != PFM_SUCCESS)
        return events;
    for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type != PFM_PMU_TYPE_CORE)
            continue;
        for (int index = pmu.first_event; index >= 0; index = pfm_get_event_next(index))
            list_event(index, pool, &events);
    }
    return events;
}

void libpfm_offer_names(struct string_pool *pool, struct nearest_names *nearest)
{
    named_events events = libpfm_list(pool);
    vec_foreach (event, &events)
        if (!strchr(event->name, ':'))
            nearest_names_offer(nearest, event->name);
    vec_free(&events);
}
