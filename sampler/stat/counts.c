#include "sampler/stat/counts.h"

#include "sampler/events/counters.h"
#include "sampler/events/parse.h"

#include <inttypes.h>

#define DEFAULT_EVENTS                                                                     \
    "task-clock,context-switches,cpu-migrations,page-faults,cycles,instructions,branches," \
    "branch-misses"

static const char *const detailed_events[] = {
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
};

bool count_events_parse(event_list *events, struct pmu_table *pmus, const string_vec *lists,
                        unsigned detail, struct error *error)
{
    vec_foreach (list, lists)
        if (!event_list_parse(events, pmus, *list, error))
            return false;
    if (!lists->count && !event_list_parse(events, pmus, DEFAULT_EVENTS, error))
        return false;
    for (size_t level = 0; level < detail && level < ARRAY_COUNT(detailed_events); level++)
        if (!event_list_parse(events, pmus, detailed_events[level], error))
            return false;
    return true;
}

bool count_is_clock(const struct count_row *row)
{
    return row->attr.type == PERF_TYPE_SOFTWARE && row->attr.config <= PERF_COUNT_SW_TASK_CLOCK;
}

bool count_is_scaled(const struct count_row *row)
{
    return row->state == COUNT_OK && !row->only_on && row->running_ns < row->enabled_ns;
}

static bool has_alias_for(struct pmu_table *pmus, const struct pmu *pmu, uint64_t code)
{
    bool is_found = false;
    string_vec aliases = pmu_list_folder(pmus, pmu, "events");
    vec_foreach (alias, &aliases) {
        AUTO_FREE char *terms = pmu_read_alias(pmus, pmu, *alias);
        is_found |= terms && text_starts_with(terms, "event=") &&
                    strtoull(terms + strlen("event="), NULL, 0) == code;
    }
    vec_free(&aliases);
    return is_found;
}

/*
 * Arm's driver opens any raw code, and one that the CPU lacks counts zero. Of the events that the
 * first architecture defined, though, it names exactly those that the CPU has.
 */
static bool is_absent_on_arm(struct pmu_table *pmus, const struct event *event)
{
    enum {
        LAST_COMMON_EVENT = 0x1d
    };
    const struct perf_event_attr *attr = &event->attr;
    if (attr->config == 0 || attr->config > LAST_COMMON_EVENT)
        return false;
    vec_foreach (pmu, &pmus->pmus)
        if (text_starts_with(pmu->name, "armv") &&
            (attr->type == PERF_TYPE_RAW || attr->type == pmu->type) &&
            number_list_contains(&pmu->cpus, event->cpus.items[0]))
            return !has_alias_for(pmus, pmu, attr->config);
    return false;
}

bool count_event_settle(const struct event_support *support, struct event *event,
                        enum count_state *state, struct error *error)
{
    struct perf_event_attr *attr = &event->attr;
    attr->size = sizeof *attr;
    attr->sample_period = attr->freq = 0;
    attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr->inherit = support->probe_tid != TID_ALL;
    attr->exclude_guest = true;

    /* Opened on every CPU, a socket's count would be added once for each. */
    const struct pmu *pmu = pmu_of_type(support->pmus, attr->type);
    AUTO_FREE char *socket_cpus = pmu ? pmu_read_socket_cpus(support->pmus, pmu) : NULL;
    if (socket_cpus && support->probe_tid != TID_ALL)
        return error_set(error, ERROR_USAGE, "'%s' counts for a whole socket; add -a", event->name);
    if (socket_cpus && *socket_cpus) {
        event->cpus.count = 0;
        if (!number_list_parse(socket_cpus, &event->cpus))
            return error_set(error, ERROR_FORMAT, "the PMU of '%s' names no CPU", event->name);
    }

    *state = COUNT_NOT_PERMITTED;
    if (!support->may_see_kernel && !event->needs_kernel && event_is_only_in_kernel(attr))
        return true;
    if (event_support_settle(support, event, error)) {
        *state = is_absent_on_arm(support->pmus, event) ? COUNT_NOT_SUPPORTED : COUNT_OK;
        return true;
    }
    /* PMUs outside the cores cannot leave the kernel out, and so refuse one who has to. */
    if (support->may_see_kernel || !pmu || pmu->is_core || pmu->type < PERF_TYPE_MAX)
        *state = COUNT_NOT_SUPPORTED;
    return error->kind == ERROR_UNSUPPORTED;
}

/* What stands between the slashes of PMU/EVENT/, or else the whole name. */
static const char *inner_name(struct count_table *table, const char *name)
{
    const char *open = strchr(name, '/');
    const char *start = open ? open + 1 : name;
    return string_pool_intern_prefix(&table->strings, start, strcspn(start, "/"));
}

static void read_unit(struct count_table *table, const struct pmu_table *pmus,
                      const struct pmu *pmu, struct count_row *row)
{
    const char *alias = inner_name(table, row->name);
    AUTO_FREE char *unit = pmu_read_file(pmus, pmu, "events/%s.unit", alias);
    AUTO_FREE char *scale = pmu_read_file(pmus, pmu, "events/%s.scale", alias);
    row->unit = string_pool_intern(&table->strings, unit);
    row->scale = scale ? strtod(scale, NULL) : 1;
}

static const char *core_kind_of(const struct pmu_table *pmus, const struct event *event)
{
    if (event->cpus.count < pmus->online_cpus.count)
        vec_foreach (pmu, &pmus->pmus)
            if (pmu->is_core && pmu->cpus.count == event->cpus.count &&
                pmu->cpus.items[0] == event->cpus.items[0])
                return pmu->name;
    return NULL;
}

static void add_row(struct count_table *table, const struct pmu_table *pmus,
                    const struct event *event, enum count_state state, uint32_t group)
{
    struct count_row row = {
        .name = string_pool_intern(&table->strings, event->name),
        .state = state,
        .attr = event->attr,
        .group = group,
        .scale = 1,
    };
    if (event->core_versions > 1) {
        row.name = inner_name(table, event->name);
        if (row.attr.type == PERF_TYPE_HARDWARE || row.attr.type == PERF_TYPE_HW_CACHE)
            row.attr.config &= PERF_HW_EVENT_MASK;
    } else {
        row.only_on = string_pool_intern(&table->strings, core_kind_of(pmus, event));
    }
    const struct pmu *pmu = pmu_of_type(pmus, event->attr.type);
    if (pmu)
        read_unit(table, pmus, pmu, &row);
    if (count_is_clock(&row))
        row.unit = "ns";
    vec_push(&table->rows, row);
}

/*
 * Lets the events from `first` on follow their thread to any CPU. But before Linux 6.6, only the
 * CPU tells Arm's PMUs apart, so that there a generic event needs a counter on each.
 */
static void follow_threads(const struct pmu_table *pmus, event_list *events, size_t first)
{
    for (size_t i = first; i < events->count; i++) {
        const struct perf_event_attr *attr = &events->items[i].attr;
        const bool is_generic =
            attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
        if (is_generic && attr->config >> PERF_PMU_TYPE_SHIFT == 0 && pmus->core_count > 1)
            return;
    }
    for (size_t i = first; i < events->count; i++) {
        events->items[i].cpus.items[0] = ANY_CPU;
        events->items[i].cpus.count = 1;
    }
}

struct planner {
    struct count_table *table;
    const struct event_support *support;
    uint32_t group_count;
};

/*
 * One version of a group, or of a single event, whose rows start at `first_row`. The first member
 * that can be counted leads.
 */
static bool plan_version(struct planner *planner, struct event *members, size_t count,
                         size_t first_row, struct error *error)
{
    struct count_table *table = planner->table;
    const size_t first_event = table->events.count;
    for (size_t i = 0; i < count; i++) {
        struct event *event = &members[i];
        enum count_state state;
        if (!count_event_settle(planner->support, event, &state, error))
            return false;
        if (first_row + i == table->rows.count)
            add_row(table, planner->support->pmus, event, state,
                    count > 1 ? planner->group_count : 0);
        /* Without one kind of core, a sum would be wrong. */
        if (state != COUNT_OK) {
            table->rows.items[first_row + i].state = state;
            continue;
        }
        event->is_group_member = table->events.count > first_event;
        event->attr.disabled = !event->is_group_member;
        vec_push(&table->events, *event);
        vec_push(&table->row_of_event, (uint32_t)(first_row + i));
        *event = (struct event){0};
    }
    if (planner->support->probe_tid != TID_ALL)
        follow_threads(planner->support->pmus, &table->events, first_event);
    return true;
}

static void explain_gaps(const struct count_table *table, const struct event_support *support,
                         struct notices *notices)
{
    vec_foreach (row, &table->rows) {
        if (row->state == COUNT_NOT_SUPPORTED && support->pmus->core_count == 0)
            notices_add(notices, "this machine has no hardware counters, as is usual in a virtual "
                                 "machine; 'tracer list' shows what it can count");
        if (!support->may_see_kernel && !count_is_clock(row) && row->state != COUNT_NOT_SUPPORTED)
            notices_add(notices,
                        "counting in user code only; the kernel needs root or "
                        "kernel.perf_event_paranoid=1 (it is %" PRId64 ")",
                        support->paranoid_level);
    }
}

bool count_table_plan(struct count_table *table, const struct event_support *support,
                      event_list *events, struct notices *notices, struct error *error)
{
    struct planner planner = {.table = table, .support = support};
    for (size_t next = 0; next < events->count;) {
        const size_t count = MAX_OF(events->items[next].group_size, 1);
        const size_t versions = MAX_OF(events->items[next].core_versions, 1);
        const size_t first_row = table->rows.count;
        planner.group_count += count > 1;
        for (size_t version = 0; version < versions; version++, next += count)
            if (!plan_version(&planner, &events->items[next], count, first_row, error))
                return false;
    }
    explain_gaps(table, support, notices);
    return true;
}

void count_table_free(struct count_table *table)
{
    vec_foreach (row, &table->rows)
        vec_free(&row->values);
    vec_free(&table->rows);
    event_list_free(&table->events);
    vec_free(&table->row_of_event);
    vec_free(&table->elapsed_ns);
    vec_free(&table->user_ns);
    vec_free(&table->system_ns);
    string_pool_free(&table->strings);
}
