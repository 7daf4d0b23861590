#include "sampler/events/rings.h"

#include "formats/perf/sideband.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    RING_FILLS_PER_SECOND = 10, /* so the recorder may be kept waiting for most of 100 ms */
    WAKEUPS_PER_FILL = 8,
    DEFAULT_ALLOWANCE_KIB = 516,
};

static const size_t USUAL_MINIMUM_SIZE = 256 * KIB;
static const size_t MAX_RING_SIZE = 32 * MIB;
static const size_t MAX_TOTAL_SIZE = 256 * MIB;

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

size_t ring_size_for(uint64_t bytes)
{
    size_t size = page_size();
    while (size < bytes && size < MAX_RING_SIZE)
        size *= 2;
    return size;
}

static bool is_home(const struct ring_plan *plan, uint32_t cpu)
{
    return !plan->home_cpus || number_list_contains(plan->home_cpus, cpu);
}

/* Without permission to write, the area is one that overwrites itself. Zero or an errno. */
static int map_aux(const struct ring_set *set, struct ring *ring)
{
    ring->control->aux_offset = page_size() + ring->data_size;
    ring->control->aux_size = ring->aux_size;
    void *mapping;
    const int result =
        set->kernel->map(set->kernel, ring->fd, ring->control->aux_offset, ring->aux_size,
                         set->plan.overwrites_aux ? PROT_READ : PROT_READ | PROT_WRITE, &mapping);
    if (result == 0)
        ring->aux = mapping;
    return -result;
}

/* Zero or an errno. */
static int add_ring(struct ring_set *set, uint32_t cpu)
{
    struct kernel *kernel = set->kernel;
    const struct ring_plan *plan = &set->plan;
    const bool has_aux = plan->aux_cpus && number_list_contains(plan->aux_cpus, cpu);
    const size_t limit = is_home(plan, cpu) ? SIZE_MAX : plan->spare_size;
    struct ring ring = {.cpu = cpu,
                        .data_size = MIN_OF(plan->data_size, limit),
                        .aux_size = has_aux ? MIN_OF(plan->aux_size, limit) : 0};
    struct perf_event_attr attr = has_aux ? plan->owner : idle_event_attr();
    attr.use_clockid = plan->owner.use_clockid;
    attr.clockid = plan->owner.clockid;
    attr.watermark = true;
    attr.wakeup_watermark = plan->wakes_at_once ? 1 : (uint32_t)(ring.data_size / WAKEUPS_PER_FILL);
    if (ring.aux_size)
        attr.aux_watermark /= (uint32_t)(plan->aux_size / ring.aux_size);
    ring.fd = kernel->open_event(kernel, &attr, (struct perf_attr_tail){0}, plan->owner_tid,
                                 (int32_t)cpu, -1);
    if (ring.fd < 0)
        return -ring.fd;
    void *mapping;
    const int result = kernel->map(kernel, ring.fd, 0, page_size() + ring.data_size,
                                   PROT_READ | PROT_WRITE, &mapping);
    if (result < 0) {
        kernel->close(kernel, ring.fd);
        return -result;
    }
    ring.control = mapping;
    vec_push(&set->rings, ring);
    return 0;
}

/* Zero or an errno. */
static int map_aux_areas(struct ring_set *set, bool at_home)
{
    int failure = 0;
    vec_foreach (ring, &set->rings)
        if (!failure && ring->aux_size && is_home(&set->plan, ring->cpu) == at_home)
            failure = map_aux(set, ring);
    return failure;
}

int ring_set_try(struct ring_set *set, const struct pmu_table *pmus, const struct ring_plan *plan)
{
    struct ring_set opened = {.kernel = pmus->kernel, .plan = *plan};
    int failure = 0;
    vec_foreach (cpu, &pmus->online_cpus)
        failure = failure ?: add_ring(&opened, *cpu);
    /* Large ones first, as a shared sink takes the size of its own buffer from the first. */
    failure = failure ?: map_aux_areas(&opened, true) ?: map_aux_areas(&opened, false);
    if (failure)
        ring_set_close(&opened);
    *set = opened;
    return failure;
}

static size_t largest_size(const struct ring_plan *plan)
{
    return MAX_OF(plan->data_size, plan->aux_size);
}

int ring_set_enlarge_spares(struct ring_set *set, const struct pmu_table *pmus, size_t wanted,
                            size_t modest)
{
    struct ring_plan plan = set->plan;
    const size_t minimum = plan.spare_size;
    plan.spare_size = MIN_OF(wanted, largest_size(&plan));
    if (!plan.home_cpus || plan.home_cpus->count == pmus->online_cpus.count ||
        plan.spare_size <= minimum)
        return 0;
    ring_set_close(set);
    int failure;
    while ((failure = ring_set_try(set, pmus, &plan)) && plan.spare_size > minimum)
        do
            plan.spare_size /= 2;
        while (plan.spare_size > MAX_OF(modest, minimum));
    return failure;
}

void ring_set_list_used_spares(const struct ring_set *set, byte_buffer *out)
{
    u32_vec cpus = {0};
    vec_foreach (ring, &set->rings)
        if (!is_home(&set->plan, ring->cpu) && set->plan.spare_size < largest_size(&set->plan) &&
            ring_head(ring))
            vec_push(&cpus, ring->cpu);
    number_list_format(&cpus, out);
    vec_free(&cpus);
}

void ring_set_without_buffers(struct ring_set *set, const struct pmu_table *pmus)
{
    *set = (struct ring_set){.kernel = pmus->kernel};
    vec_push(&set->rings, (struct ring){.cpu = ANY_CPU, .fd = -1});
    vec_foreach (cpu, &pmus->online_cpus)
        vec_push(&set->rings, (struct ring){.cpu = *cpu, .fd = -1});
}

uint64_t ring_memory_limit(const struct pmu_table *pmus)
{
    const uint64_t own_limit = pmus->kernel->raise_limit(pmus->kernel, RLIMIT_MEMLOCK);
    const int64_t kib = kernel_setting(pmus->kernel, "perf_event_mlock_kb", DEFAULT_ALLOWANCE_KIB);
    return MAX_OF(own_limit, own_limit + (uint64_t)kib * KIB * pmus->online_cpus.count);
}

/*
 * Rings are charged first to an allowance that all of a user's processes share, and then to the
 * process's own limit. If that limit would not hold a second recorder, leave it half the allowance.
 */
static size_t neighbourly_total(const struct pmu_table *pmus, uint64_t own_limit, size_t minimum)
{
    const size_t count = pmus->online_cpus.count;
    if (own_limit >= (minimum + page_size()) * count)
        return SIZE_MAX;
    const int64_t kib = kernel_setting(pmus->kernel, "perf_event_mlock_kb", DEFAULT_ALLOWANCE_KIB);
    return MAX_OF((size_t)kib * KIB / 2, minimum) * count;
}

static size_t wanted_size(struct sample_flow flow, size_t minimum, size_t ring_count)
{
    size_t asked = minimum;
    while (asked < flow.asked_ring_size)
        asked *= 2;
    if (flow.asked_ring_size)
        return asked;
    size_t size = ring_size_for(
        MAX_OF(flow.bytes_per_second / RING_FILLS_PER_SECOND, MAX_OF(USUAL_MINIMUM_SIZE, minimum)));
    while (size * ring_count > MAX_TOTAL_SIZE && size > 2 * USUAL_MINIMUM_SIZE)
        size /= 2;
    return size;
}

bool ring_explain_failure(int errno_value, size_t size, uint64_t own_limit, struct error *error)
{
    if (errno_value == EPERM)
        return error_set(
            error, ERROR_SYSTEM,
            "cannot lock %zu KiB of buffers per CPU: 'ulimit -l' is %" PRIu64
            " and this user's allowance is spent; end other profilers, or " LOCKED_MEMORY_FIX,
            size / KIB, own_limit / KIB);
    error_set_errno(error, errno_value, "cannot make a buffer for each CPU");
    return errno_value == EMFILE ? error_advise(error, "raise 'ulimit -Hn'") : false;
}

bool ring_set_open(struct ring_set *set, const struct pmu_table *pmus, struct sample_flow flow,
                   struct notices *notices, struct error *error)
{
    const size_t count = pmus->online_cpus.count;
    const size_t home_count = flow.home_cpus ? flow.home_cpus->count : count;
    const size_t minimum = ring_size_for(2 * flow.largest_sample);
    const size_t wanted = wanted_size(flow, minimum, home_count);
    const uint64_t own_limit = pmus->kernel->raise_limit(pmus->kernel, RLIMIT_MEMLOCK);
    const size_t modest_total = neighbourly_total(pmus, own_limit, minimum);

    struct ring_plan plan = {.owner = idle_event_attr(),
                             .data_size = wanted,
                             .home_cpus = flow.home_cpus,
                             .spare_size = minimum};
    int failure;
    while ((failure = ring_set_try(set, pmus, &plan)) && (failure == EPERM || failure == ENOMEM) &&
           plan.data_size > minimum)
        do
            plan.data_size /= 2;
        while (plan.data_size * home_count + minimum * (count - home_count) > modest_total);
    const size_t size = plan.data_size;
    const size_t modest_rest = modest_total - MIN_OF(size * home_count, modest_total);
    if (!failure && home_count < count)
        failure = ring_set_enlarge_spares(set, pmus, wanted_size(flow, minimum, count),
                                          modest_rest / (count - home_count));
    if (failure)
        return ring_explain_failure(failure, size, own_limit, error);
    /* The wanted size is generous, and most users get somewhat less. */
    if (size < (flow.asked_ring_size ? wanted : wanted / 4))
        notices_add(notices,
                    "sample buffers are limited to %zu KiB per CPU; if samples are "
                    "lost, " LOCKED_MEMORY_FIX,
                    size / KIB);
    return true;
}

void ring_set_close(struct ring_set *set)
{
    vec_foreach (ring, &set->rings) {
        if (ring->fd < 0)
            continue;
        if (ring->aux)
            set->kernel->unmap(set->kernel, ring->aux, ring->aux_size);
        set->kernel->unmap(set->kernel, ring->control, page_size() + ring->data_size);
        set->kernel->close(set->kernel, ring->fd);
    }
    vec_free(&set->rings);
}

void ring_copy(const uint8_t *area, size_t area_size, uint64_t position, size_t size,
               byte_buffer *out)
{
    const size_t start = position & (area_size - 1);
    const size_t before_wrap = MIN_OF(size, area_size - start);
    buffer_append(out, area + start, before_wrap);
    buffer_append(out, area, size - before_wrap);
}

uint64_t ring_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

void ring_set_drain(struct ring_set *set, byte_buffer *out)
{
    vec_foreach (ring, &set->rings) {
        const uint64_t head = ring_head(ring);
        const uint64_t tail = ring->control->data_tail;
        if (head == tail)
            continue;
        ring_copy((const uint8_t *)ring->control + page_size(), ring->data_size, tail, head - tail,
                  out);
        /* Only now may the kernel overwrite what was copied. */
        __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
    }
}
