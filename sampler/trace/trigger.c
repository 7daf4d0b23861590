#include "sampler/trace/trigger.h"

static const char EVENT_NAME[] = "trigger";

/* Every place of the function belongs to the one event. */
static bool define_probe(struct trigger *trigger, struct placement *placement, const char *function,
                         struct error *error)
{
    code_ranges ranges = {0};
    bool succeeded = placement_find_function(placement, function, &ranges, error);
    bool has_place = false;
    vec_foreach (range, &ranges) {
        if (!succeeded || range->is_cold)
            continue;
        const struct uprobe place = {.event = EVENT_NAME,
                                     .path = range->path,
                                     .file_offset = range->file_offset,
                                     .fields = ""};
        succeeded = tracefs_define(&trigger->tracefs, &place, error);
        has_place = true;
    }
    vec_free(&ranges);
    return succeeded &&
           (has_place ||
            error_set(error, ERROR_USAGE, "'%s' is never called; name its function", function));
}

static bool add_event(struct trigger *trigger, const struct event_support *support,
                      struct error *error)
{
    uint64_t id;
    if (!tracefs_event_id(&trigger->tracefs, EVENT_NAME, &id, error))
        return false;
    struct event event = {.name = xstrdup(EVENT_NAME), .attr = idle_event_attr()};
    event.attr.type = PERF_TYPE_TRACEPOINT;
    event.attr.config = id;
    event.attr.sample_period = 1;
    event.attr.wakeup_events = 1;
    event.attr.inherit = support->probe_tid != TID_ALL;
    vec_foreach (cpu, &support->pmus->online_cpus)
        vec_push(&event.cpus, *cpu);
    vec_push(&trigger->events, event);
    return true;
}

static bool open_rings(struct trigger *trigger, const struct pmu_table *pmus, struct error *error)
{
    const struct ring_plan plan = {.owner = idle_event_attr(), .data_size = ring_size_for(1)};
    const int failure = ring_set_try(&trigger->rings, pmus, &plan);
    return !failure || error_set_errno(error, failure, "cannot make a buffer for the uprobe");
}

bool trigger_open(struct trigger *trigger, const struct event_support *support,
                  struct placement *placement, const char *function, struct error *error)
{
    *trigger = (struct trigger){
        .counters = {.support = support, .events = &trigger->events, .rings = &trigger->rings}};
    return (tracefs_open(&trigger->tracefs, support->pmus->kernel, error) &&
            define_probe(trigger, placement, function, error) &&
            add_event(trigger, support, error) && open_rings(trigger, support->pmus, error)) ||
           error_prefix(error, "--trigger");
}

void trigger_close(struct trigger *trigger)
{
    counter_set_close(&trigger->counters);
    ring_set_close(&trigger->rings);
    event_list_free(&trigger->events);
    tracefs_close(&trigger->tracefs);
}

bool trigger_has_fired(const struct trigger *trigger)
{
    vec_foreach (ring, &trigger->rings.rings)
        if (ring_head(ring))
            return true;
    return false;
}
