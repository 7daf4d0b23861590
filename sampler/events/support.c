#include "sampler/events/support.h"

#include "sampler/events/branches.h"
#include "sampler/target/process.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/seccomp.h>
#include <time.h>

#define PARANOID_IS "kernel.perf_event_paranoid is %" PRId64
#define LOWER_PARANOID_TO(level) \
    "run as root, or 'sudo sysctl kernel.perf_event_paranoid=" #level "'"

struct perf_event_attr idle_event_attr(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

/* Zero or an errno. */
static int try_with_tail(const struct event_support *support, struct perf_event_attr attr,
                         struct perf_attr_tail tail, int32_t tid, uint32_t cpu)
{
    struct kernel *kernel = support->pmus->kernel;
    attr.disabled = true;
    const int fd = kernel->open_event(kernel, &attr, tail, tid, (int32_t)cpu, -1);
    if (fd < 0)
        return -fd;
    kernel->close(kernel, fd);
    return 0;
}

static int try_open(const struct event_support *support, struct perf_event_attr attr, int32_t tid,
                    uint32_t cpu)
{
    return try_with_tail(support, attr, (struct perf_attr_tail){0}, tid, cpu);
}

static bool is_denial(int errno_value)
{
    return errno_value == EACCES || errno_value == EPERM;
}

static bool explain_no_events(const struct event_support *support, int errno_value,
                              struct error *error)
{
    struct process_status self;
    const bool is_filtered = process_read_status(support->pmus->kernel, PID_SELF, &self) &&
                             self.seccomp_mode == SECCOMP_MODE_FILTER;
    /* Levels above 2 are additions of Debian and Ubuntu, which refuse with EACCES. */
    if (errno_value == EACCES && support->paranoid_level > 2)
        return error_set(error, ERROR_SYSTEM,
                         PARANOID_IS ", which lets only root profile; " LOWER_PARANOID_TO(2),
                         support->paranoid_level);
    if (is_filtered && (is_denial(errno_value) || errno_value == ENOSYS))
        return error_set(
            error, ERROR_SYSTEM,
            "a seccomp filter blocks perf_event_open; allow that call in the "
            "sandbox's profile (for Docker: --cap-add PERFMON), or record from outside");
    error_set_errno(error, errno_value, "perf_event_open fails");
    if (is_denial(errno_value))
        return error_advise(error,
                            "a security module such as SELinux refuses it; see its audit log");
    if (errno_value == ENOSYS || errno_value == EINVAL || errno_value == E2BIG)
        return error_advise(error,
                            "tracer needs Linux 4.1 or later, built with CONFIG_PERF_EVENTS");
    return false;
}

static void probe_features(struct event_support *support, uint32_t cpu)
{
    struct perf_event_attr attr = idle_event_attr();
    attr.exclude_kernel = false;
    support->may_see_kernel = try_open(support, attr, TID_SELF, cpu) == 0;

    attr = idle_event_attr();
    attr.read_format = PERF_FORMAT_LOST;
    support->has_lost_counts = try_open(support, attr, TID_SELF, cpu) == 0;

    attr = idle_event_attr();
    attr.build_id = true;
    support->has_build_ids = try_open(support, attr, TID_SELF, cpu) == 0;

    attr = idle_event_attr();
    attr.sample_max_stack = 1;
    support->has_stack_limit = try_open(support, attr, TID_SELF, cpu) == 0;
}

bool event_support_probe(struct event_support *support, struct pmu_table *pmus, bool is_system_wide,
                         struct error *error)
{
    *support = (struct event_support){
        .pmus = pmus,
        .probe_tid = is_system_wide ? TID_ALL : TID_SELF,
        .paranoid_level = kernel_setting(pmus->kernel, "perf_event_paranoid", 2),
    };
    const uint32_t cpu = pmus->online_cpus.items[0];
    const int failure = try_open(support, idle_event_attr(), TID_SELF, cpu);
    if (failure)
        return explain_no_events(support, failure, error);
    if (is_system_wide && is_denial(try_open(support, idle_event_attr(), TID_ALL, cpu)))
        return error_set(error, ERROR_SYSTEM,
                         "cannot record all CPUs: " PARANOID_IS "; " LOWER_PARANOID_TO(0),
                         support->paranoid_level);
    probe_features(support, cpu);
    return true;
}

bool event_support_takes_thread(const struct event_support *support, int32_t tid)
{
    return !support->only_threads || number_list_contains(support->only_threads, (uint32_t)tid);
}

static bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* Tries the attribute, then the variants that some PMUs need. Keeps the one that opens. */
static int try_variants(const struct event_support *support, const struct event *event,
                        struct perf_event_attr *attr)
{
    const uint32_t cpu = event->cpus.items[0];
    struct perf_event_attr variant = *attr;
    int failure = try_with_tail(support, variant, event->attr_tail, support->probe_tid, cpu);
    if (failure == ENOENT && is_generic(attr) && attr->config >> PERF_PMU_TYPE_SHIFT) {
        /* Before Linux 6.6, Arm's PMUs are chosen by the CPU alone. */
        variant.config &= PERF_HW_EVENT_MASK;
        failure = try_with_tail(support, variant, event->attr_tail, support->probe_tid, cpu);
    }
    if (failure == EINVAL && attr->exclude_guest) {
        /* Some PMUs insist on excluding guests, and others cannot. */
        variant.exclude_guest = false;
        failure = try_with_tail(support, variant, event->attr_tail, support->probe_tid, cpu);
    }
    if (!failure)
        *attr = variant;
    return failure;
}

static bool explain_unsupported(const struct event_support *support, const struct event *event,
                                int errno_value, struct error *error)
{
    struct perf_event_attr plain = event->attr;
    plain.precise_ip = 0;
    if (event->attr.precise_ip && !try_variants(support, event, &plain))
        return error_set(error, ERROR_UNSUPPORTED,
                         "this CPU cannot sample '%s' that precisely; use :P for the best it has",
                         event->name);
    plain.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
    plain.branch_sample_type = 0;
    /* Arm's driver refuses branch records before it looks at the event, which it may lack too. */
    if (event->attr.branch_sample_type)
        errno_value = try_variants(support, event, &plain);
    if (!errno_value)
        return branches_explain(support->pmus, event, error);
    if (support->pmus->core_count == 0 && (is_generic(&plain) || plain.type == PERF_TYPE_RAW))
        return error_set(error, ERROR_UNSUPPORTED,
                         "'%s' needs hardware counters, and this machine has none (as is usual "
                         "in a virtual machine); use -e cpu-clock",
                         event->name);
    if (errno_value == ENOENT)
        return error_set(error, ERROR_UNSUPPORTED,
                         "this machine does not have the event '%s'; use another, such as "
                         "cycles or cpu-clock",
                         event->name);
    return error_set(error, ERROR_UNSUPPORTED,
                     "the kernel cannot sample '%s' (%s); check its terms and modifiers, or use "
                     "-e cpu-clock",
                     event->name, strerror(errno_value));
}

bool event_is_only_in_kernel(const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_TRACEPOINT)
        return true;
    return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                                attr->config == PERF_COUNT_SW_CGROUP_SWITCHES);
}

bool event_support_settle(const struct event_support *support, struct event *event,
                          struct error *error)
{
    struct perf_event_attr *attr = &event->attr;
    if (!support->may_see_kernel && !attr->exclude_kernel) {
        if (event->needs_kernel || event_is_only_in_kernel(attr))
            return error_set(error, ERROR_SYSTEM,
                             "'%s' includes the kernel, but " PARANOID_IS "; " LOWER_PARANOID_TO(1),
                             event->name, support->paranoid_level);
        attr->exclude_kernel = attr->exclude_hv = true;
    }
    /* An interrupt may come late, in the kernel. Linux 7.3 wants permission for that call chain. */
    if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
        attr->exclude_callchain_kernel = attr->exclude_kernel;
    /* The kernel takes tens of milliseconds to close a tracepoint. */
    if (event->tracepoint)
        return true;
    int failure;
    while ((failure = try_variants(support, event, attr)) && event->takes_any_precision &&
           attr->precise_ip)
        attr->precise_ip--;
    if (failure == E2BIG && (event->attr_tail.config3 || event->attr_tail.config4))
        return error_set(
            error, ERROR_UNSUPPORTED, "this kernel is too old for '%s': %s or later", event->name,
            event->attr_tail.config4 ? "config4 takes Linux 6.19" : "config3 takes Linux 6.3");
    if (failure == ENOENT || failure == ENODEV || failure == ENXIO || failure == EOPNOTSUPP ||
        failure == EINVAL)
        return explain_unsupported(support, event, failure, error);
    return !failure || event_support_explain(support, event, 0, failure, error);
}

static bool explain_denied_process(const struct event_support *support, int32_t pid,
                                   struct error *error)
{
    struct process_status self, target;
    if (process_read_status(support->pmus->kernel, PID_SELF, &self) &&
        process_read_status(support->pmus->kernel, pid, &target) && self.uid != target.uid)
        return error_set(error, ERROR_SYSTEM,
                         "process %d belongs to another user (uid %u); run as that user or as root",
                         pid, target.uid);
    return error_set(error, ERROR_SYSTEM,
                     "process %d may not be inspected: it is privileged or not dumpable; run as "
                     "root",
                     pid);
}

bool event_support_explain(const struct event_support *support, const struct event *event,
                           int32_t pid, int errno_value, struct error *error)
{
    if (is_denial(errno_value) && pid > 0)
        return explain_denied_process(support, pid, error);
    error_set_errno(error, errno_value, "cannot open the event '%s'", event->name);
    if (is_denial(errno_value))
        return error_advise(error, "run as root");
    if (errno_value == EMFILE)
        return error_advise(error, "each thread takes a descriptor for each event and CPU, so "
                                   "raise 'ulimit -Hn' or record fewer events");
    if (errno_value == EBUSY)
        return error_advise(error, "another profiler holds its PMU");
    if (event->is_group_member && (errno_value == EINVAL || errno_value == ENOSPC))
        return error_advise(error, "its group does not fit the PMU's counters, so split the group");
    return false;
}
