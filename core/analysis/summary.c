#include "core/analysis/summary.h"

static void add_threads(struct summary *summary, const struct selection *selection)
{
    const struct profile *profile = &selection->profile;
    vec_resize(&summary->threads, profile->threads.count);
    struct thread_row *rows = summary->threads.items;
    vec_foreach (cost, &profile->costs) {
        if (cost->event == selection->event) {
            rows[cost->thread].samples += cost->samples;
            rows[cost->thread].weight += cost->weight;
        }
    }
    summary->threads.count = 0;
    for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
        rows[thread].thread = thread;
        if (rows[thread].weight || rows[thread].samples)
            rows[summary->threads.count++] = rows[thread];
    }
}

static uint64_t time_of_kind(const struct profile *profile, enum time_kind kind)
{
    for (uint32_t i = 0; i < profile->events.count; i++)
        if (profile->events.items[i].unit == UNIT_NANOSECONDS &&
            profile->events.items[i].time == kind)
            return profile_event_totals(profile, i).weight;
    return 0;
}

/* Every thread ends in a part of a period, so a little is always missing. */
static uint64_t find_unsampled(const struct selection *selection)
{
    enum {
        LEAST_PERCENT = 10,
        LEAST_PERIODS = 20,
    };
    const struct profile *whole = &selection->profile;
    while (whole->base)
        whole = whole->base;
    const uint64_t counted = whole->extent.counted;
    if (!counted || (selection->event != 0 && selection_event(selection)->time != TIME_WALL))
        return 0;
    const struct profile_event *event = &whole->events.items[0];
    const struct profile_totals seen = profile_event_totals(whole, 0);
    const uint64_t missing = counted - MIN_OF(counted, seen.weight);
    const uint64_t period = event->frequency && event->unit == UNIT_NANOSECONDS
                                ? NS_PER_SECOND / event->frequency
                                : event->period ?: seen.weight / MAX_OF(seen.samples, 1);
    return missing >= counted / 100 * LEAST_PERCENT && missing / LEAST_PERIODS >= period ? missing
                                                                                         : 0;
}

static struct deep_stacks count_deep_stacks(const struct profile *profile, uint32_t event)
{
    struct deep_stacks deep = {0};
    if (profile->labels.labels.count == 0)
        return deep;
    vec_foreach (cost, &profile->costs) {
        const char *fate =
            cost->event == event ? labels_get(&profile->labels, cost->labels, STACK_LABEL) : NULL;
        if (fate)
            *(text_equal(fate, STACK_IS_JOINED) ? &deep.joined : &deep.cut) += cost->samples;
        deep.dump_may_grow |= text_equal(fate, STACK_IS_CUT);
    }
    return deep;
}

struct summary summary_of(const struct selection *selection)
{
    const struct profile *profile = &selection->profile;
    struct summary summary = {.totals = profile_event_totals(profile, selection->event),
                              .deep = count_deep_stacks(profile, selection->event)};
    for (uint32_t event = 0; event < profile->events.count; event++)
        if (!profile->events.items[event].is_hidden)
            vec_push(&summary.events, (struct event_row){event,
                                                         event == selection->event
                                                             ? summary.totals
                                                             : profile_event_totals(profile, event),
                                                         count_deep_stacks(profile, event)});
    add_threads(&summary, selection);
    summary.unsampled = find_unsampled(selection);
    if (selection_event(selection)->time == TIME_WALL)
        for (enum time_kind kind = TIME_ON_CPU; kind < TIME_WALL; kind++)
            summary.parts_ns[kind] = time_of_kind(profile, kind);
    return summary;
}

void summary_free(struct summary *summary)
{
    vec_free(&summary->events);
    vec_free(&summary->threads);
}

static int compare_times(const void *left, const void *right)
{
    const struct profile_slice *a = *(const struct profile_slice *const *)left;
    const struct profile_slice *b = *(const struct profile_slice *const *)right;
    return COMPARE(a->time, b->time) ?: COMPARE(a, b);
}

slice_list selection_slices(const struct selection *selection, bool only_its_event)
{
    slice_list slices = {0};
    vec_foreach (slice, &selection->profile.timeline) {
        /* Wall-clock time and the count of allocations only repeat other events. */
        const struct profile_event *event = &selection->profile.events.items[slice->event];
        if (only_its_event
                ? slice->event == selection->event
                : event->time != TIME_WALL && !text_equal(event->name, ALLOCATIONS_EVENT))
            vec_push(&slices, slice);
    }
    /* The timeline is in order only within each event. */
    vec_sort(&slices, compare_times);
    return slices;
}
