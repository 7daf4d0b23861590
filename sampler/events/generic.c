#include "sampler/events/names.h"

struct generic_event {
    const char *name;
    const char *other_name; /* or NULL */
    uint32_t type;
    uint64_t config;
};

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id

static const struct generic_event generic_events[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS)},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES)},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES)},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES)},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK)},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK)},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS)},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ)},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS)},
    {"cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES)},
    {"dummy", NULL, SOFTWARE(DUMMY)},
};

static const char *const caches[] = {
    [PERF_COUNT_HW_CACHE_L1D] = "L1-dcache", [PERF_COUNT_HW_CACHE_L1I] = "L1-icache",
    [PERF_COUNT_HW_CACHE_LL] = "LLC",        [PERF_COUNT_HW_CACHE_DTLB] = "dTLB",
    [PERF_COUNT_HW_CACHE_ITLB] = "iTLB",     [PERF_COUNT_HW_CACHE_BPU] = "branch",
    [PERF_COUNT_HW_CACHE_NODE] = "node",
};

static const struct {
    const char *name;
    uint64_t operation;
    uint64_t result;
} cache_accesses[] = {
    {"loads", PERF_COUNT_HW_CACHE_OP_READ, PERF_COUNT_HW_CACHE_RESULT_ACCESS},
    {"load-misses", PERF_COUNT_HW_CACHE_OP_READ, PERF_COUNT_HW_CACHE_RESULT_MISS},
    {"stores", PERF_COUNT_HW_CACHE_OP_WRITE, PERF_COUNT_HW_CACHE_RESULT_ACCESS},
    {"store-misses", PERF_COUNT_HW_CACHE_OP_WRITE, PERF_COUNT_HW_CACHE_RESULT_MISS},
    {"prefetches", PERF_COUNT_HW_CACHE_OP_PREFETCH, PERF_COUNT_HW_CACHE_RESULT_ACCESS},
    {"prefetch-misses", PERF_COUNT_HW_CACHE_OP_PREFETCH, PERF_COUNT_HW_CACHE_RESULT_MISS},
};

static bool encode_as(uint32_t type, uint64_t config, struct perf_event_attr *attr)
{
    attr->type = type;
    attr->config = config;
    return true;
}

static bool encode_cache_event(const char *name, struct perf_event_attr *attr)
{
    for (uint64_t cache = 0; cache < ARRAY_COUNT(caches); cache++) {
        const size_t length = strlen(caches[cache]);
        if (strncasecmp(name, caches[cache], length) != 0 || name[length] != '-')
            continue;
        for (size_t i = 0; i < ARRAY_COUNT(cache_accesses); i++)
            if (text_equal(name + length + 1, cache_accesses[i].name))
                return encode_as(PERF_TYPE_HW_CACHE,
                                 cache | cache_accesses[i].operation << 8 |
                                     cache_accesses[i].result << 16,
                                 attr);
    }
    return false;
}

static bool encode_raw_event(const char *name, struct perf_event_attr *attr)
{
    if (name[0] != 'r')
        return false;
    AUTO_FREE char *code = xasprintf("%s%s", text_starts_with(name, "r0x") ? "" : "0x", name + 1);
    uint64_t config;
    return text_to_u64(code, &config) && encode_as(PERF_TYPE_RAW, config, attr);
}

bool generic_event_encode(const char *name, struct perf_event_attr *attr)
{
    for (size_t i = 0; i < ARRAY_COUNT(generic_events); i++) {
        const struct generic_event *event = &generic_events[i];
        if (text_equal(name, event->name) || text_equal(name, event->other_name))
            return encode_as(event->type, event->config, attr);
    }
    return encode_cache_event(name, attr) || encode_raw_event(name, attr);
}

named_events generic_event_list(struct string_pool *pool)
{
    named_events events = {0};
    for (size_t i = 0; i < ARRAY_COUNT(generic_events); i++) {
        const char *other = generic_events[i].other_name;
        vec_push(&events,
                 (struct named_event){generic_events[i].name,
                                      other ? string_pool_printf(pool, "or %s", other) : NULL});
    }
    for (size_t cache = 0; cache < ARRAY_COUNT(caches); cache++)
        for (size_t i = 0; i < ARRAY_COUNT(cache_accesses); i++)
            vec_push(&events, (struct named_event){string_pool_printf(pool, "%s-%s", caches[cache],
                                                                      cache_accesses[i].name),
                                                   NULL});
    return events;
}

void generic_event_offer_names(struct string_pool *pool, struct nearest_names *nearest)
{
    named_events events = generic_event_list(pool);
    vec_foreach (event, &events)
        nearest_names_offer(nearest, event->name);
    vec_free(&events);
    for (size_t i = 0; i < ARRAY_COUNT(generic_events); i++)
        if (generic_events[i].other_name)
            nearest_names_offer(nearest, generic_events[i].other_name);
}
