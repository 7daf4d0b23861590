#include "sampler/rings.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define LOCKED_MEMORY_FIX "raise 'ulimit -l' or kernel.perf_event_mlock_kb"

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

static size_t ring_size_for(uint64_t bytes)
{
    size_t size = page_size();
    while (size < bytes && size < MAX_RING_SIZE)
        size *= 2;
    return size;
}

/* Zero or an errno. */
static int add_ring(struct ring_set *set, uint32_t cpu)
{
    struct kernel *kernel = set->kernel;
    struct perf_event_attr attr = idle_event_attr();
    attr.watermark = true;
    attr.wakeup_watermark = (uint32_t)(set->data_size / WAKEUPS_PER_FILL);
    const int fd = kernel->open_event(kernel, &attr, TID_SELF, (int32_t)cpu, -1);
    if (fd < 0)
        return -fd;
    void *mapping;
    const int result =
        kernel->map(kernel, fd, 0, page_size() + set->data_size, PROT_READ | PROT_WRITE, &mapping);
    if (result < 0)
        kernel->close(kernel, fd);
    else
        vec_push(&set->rings, (struct ring){cpu, fd, mapping});
    return -result;
}

/* Opens all or none. Zero or an errno. */
static int open_rings(struct ring_set *set, const u32_vec *cpus, size_t data_size)
{
    set->data_size = data_size;
    vec_foreach (cpu, cpus) {
        const int failure = add_ring(set, *cpu);
        if (failure) {
            ring_set_close(set);
            return failure;
        }
    }
    return 0;
}

/*
 * Rings are charged first to an allowance that all of a user's processes share, and then to the
 * process's own limit. If that limit would not hold a second recorder, leave it half the allowance.
 */
static size_t neighbourly_size(const struct pmu_table *pmus, uint64_t own_limit, size_t minimum)
{
    if (own_limit >= (minimum + page_size()) * pmus->online_cpus.count)
        return SIZE_MAX;
    const int64_t kib = kernel_setting(pmus->kernel, "perf_event_mlock_kb", DEFAULT_ALLOWANCE_KIB);
    return MAX_OF((size_t)kib * KIB / 2, minimum);
}

static bool explain_failure(int errno_value, size_t size, uint64_t own_limit, struct error *error)
{
    if (errno_value == EPERM)
        return error_set(
            error, ERROR_SYSTEM,
            "cannot lock %zu KiB per CPU for samples: 'ulimit -l' is %" PRIu64
            " and this user's allowance is spent; end other profilers, or " LOCKED_MEMORY_FIX,
            size / KIB, own_limit / KIB);
    error_set_errno(error, errno_value, "cannot make a sample buffer for each CPU");
    return errno_value == EMFILE ? error_advise(error, "raise 'ulimit -Hn'") : false;
}

bool ring_set_open(struct ring_set *set, const struct pmu_table *pmus, struct sample_flow flow,
                   struct notices *notices, struct error *error)
{
    *set = (struct ring_set){.kernel = pmus->kernel};
    const u32_vec *cpus = &pmus->online_cpus;
    const size_t minimum = ring_size_for(2 * flow.largest_sample);
    size_t wanted = ring_size_for(
        MAX_OF(flow.bytes_per_second / RING_FILLS_PER_SECOND, MAX_OF(USUAL_MINIMUM_SIZE, minimum)));
    while (wanted * cpus->count > MAX_TOTAL_SIZE && wanted > 2 * USUAL_MINIMUM_SIZE)
        wanted /= 2;

    const uint64_t own_limit = set->kernel->raise_limit(set->kernel, RLIMIT_MEMLOCK);
    size_t size = wanted;
    int failure;
    while ((failure = open_rings(set, cpus, size))) {
        if ((failure != EPERM && failure != ENOMEM) || size <= minimum)
            return explain_failure(failure, size, own_limit, error);
        const size_t most = neighbourly_size(pmus, own_limit, minimum);
        do
            size /= 2;
        while (size > most);
    }
    /* The wanted size is generous, and most users get somewhat less. */
    if (size < wanted / 4)
        notices_add(notices,
                    "sample buffers are limited to %zu KiB per CPU; if samples are "
                    "lost, " LOCKED_MEMORY_FIX,
                    size / KIB);
    return true;
}

void ring_set_close(struct ring_set *set)
{
    vec_foreach (ring, &set->rings) {
        set->kernel->unmap(set->kernel, ring->control, page_size() + set->data_size);
        set->kernel->close(set->kernel, ring->fd);
    }
    vec_free(&set->rings);
}

int ring_set_fd(const struct ring_set *set, uint32_t cpu)
{
    vec_foreach (ring, &set->rings)
        if (ring->cpu == cpu)
            return ring->fd;
    return -1;
}

void ring_set_drain(struct ring_set *set, byte_buffer *out)
{
    vec_foreach (ring, &set->rings) {
        const uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        const uint64_t tail = ring->control->data_tail;
        if (head == tail)
            continue;
        const uint8_t *data = (const uint8_t *)ring->control + page_size();
        const size_t start = tail & (set->data_size - 1);
        const size_t before_wrap = MIN_OF(head - tail, set->data_size - start);
        buffer_append(out, data + start, before_wrap);
        buffer_append(out, data, head - tail - before_wrap);
        /* Only now may the kernel overwrite what was copied. */
        __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
    }
}
