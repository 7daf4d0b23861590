#include "sampler/trace/trigger.h"

#include "sampler/trace/filter.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* Definitions are shared by the whole machine. */
#define PROBE_NAME "tracer_%d/trigger"

static const char *const tracefs_folders[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};

/* Zero or an errno. */
static int send_command(struct kernel *kernel, const char *tracefs, const char *command)
{
    AUTO_FREE char *path = xasprintf("%s/uprobe_events", tracefs);
    const int result = kernel->append_file(kernel, path, command);
    return result < 0 ? -result : 0;
}

static int remove_probe(struct kernel *kernel, const char *tracefs)
{
    AUTO_FREE char *command = xasprintf("-:" PROBE_NAME "\n", getpid());
    return send_command(kernel, tracefs, command);
}

static bool explain_refusal(int errno_value, struct error *error)
{
    if (errno_value == EACCES || errno_value == EPERM)
        return error_set(error, ERROR_SYSTEM,
                         "it takes a uprobe, which only root may set; run as root, or use "
                         "--snapshot and send tracer SIGUSR2");
    if (errno_value == ENOENT)
        return error_set(
            error, ERROR_SYSTEM,
            "it takes a uprobe, and there is no uprobe_events file; run 'sudo mount -t "
            "tracefs nodev /sys/kernel/tracing', on a kernel with CONFIG_UPROBE_EVENTS");
    return error_set_errno(error, errno_value, "the kernel refuses a uprobe there");
}

/* Each further place is added to the same probe. */
static bool add_place(struct trigger *trigger, const struct code_range *range, struct error *error)
{
    AUTO_FREE char *command =
        xasprintf("p:" PROBE_NAME " %s:0x%" PRIx64 "\n", getpid(), range->path, range->file_offset);
    int failure = trigger->tracefs ? send_command(trigger->kernel, trigger->tracefs, command) : 0;
    for (size_t i = 0; i < ARRAY_COUNT(tracefs_folders) && !trigger->tracefs; i++) {
        /* A killed recorder with this PID may have left its probe. */
        remove_probe(trigger->kernel, tracefs_folders[i]);
        failure = send_command(trigger->kernel, tracefs_folders[i], command);
        if (!failure)
            trigger->tracefs = tracefs_folders[i];
        if (failure != ENOENT)
            break;
    }
    return !failure || explain_refusal(failure, error);
}

static bool define_probe(struct trigger *trigger, struct placement *placement, const char *function,
                         struct error *error)
{
    code_ranges ranges = {0};
    bool succeeded = placement_find_function(placement, function, &ranges, error);
    vec_foreach (range, &ranges)
        if (succeeded && !range->is_cold)
            succeeded = code_range_check_path(range, error) && add_place(trigger, range, error);
    vec_free(&ranges);
    return succeeded &&
           (trigger->tracefs ||
            error_set(error, ERROR_USAGE, "'%s' is never called; name its function", function));
}

static bool add_event(struct trigger *trigger, const struct event_support *support,
                      struct error *error)
{
    AUTO_FREE char *text = kernel_read_text(trigger->kernel, "%s/events/" PROBE_NAME "/id",
                                            trigger->tracefs, getpid());
    uint64_t id;
    if (!text || !text_to_u64(text, &id))
        return error_set(error, ERROR_SYSTEM, "%s does not list the uprobe", trigger->tracefs);
    struct event event = {.name = xstrdup("trigger"), .attr = idle_event_attr()};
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
    *trigger = (struct trigger){.kernel = support->pmus->kernel,
                                .counters = {support, &trigger->events, &trigger->rings, {0}}};
    return (define_probe(trigger, placement, function, error) &&
            add_event(trigger, support, error) && open_rings(trigger, support->pmus, error)) ||
           error_prefix(error, "--trigger");
}

void trigger_close(struct trigger *trigger)
{
    counter_set_close(&trigger->counters);
    ring_set_close(&trigger->rings);
    event_list_free(&trigger->events);
    if (trigger->tracefs)
        remove_probe(trigger->kernel, trigger->tracefs);
    trigger->tracefs = NULL;
}

bool trigger_has_fired(const struct trigger *trigger)
{
    vec_foreach (ring, &trigger->rings.rings)
        if (__atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE))
            return true;
    return false;
}
