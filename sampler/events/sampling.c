#include "sampler/events/sampling.h"

#include "core/base/arch.h"
#include "formats/perf/switches.h"
#include "sampler/events/branches.h"
#include "sampler/events/parse.h"
#include "sampler/off_cpu/event.h"

#include <inttypes.h>
#include <time.h>

enum {
    PLAIN_SAMPLE_SIZE = 512, /* with registers and a usual call chain */
    BRANCH_STACK_SIZE = 32 * sizeof(struct perf_branch_entry),
    USUAL_MAX_RATE_HZ = 100000,
    SWITCH_BYTES_PER_SECOND = 200000 * 2 * 32,
    GUESSED_RATE_HZ = 4000, /* for a period whose rate cannot be known */
};

/* Bit numbers are those of asm/perf_regs.h. */
static uint64_t general_registers(enum arch arch)
{
    switch (arch) {
    case ARCH_X86_64:
        return 0xff0fff; /* all but ds, es, fs and gs, which the kernel refuses */
    case ARCH_ARM64:
        return (UINT64_C(1) << 33) - 1; /* x0 to x30, sp and pc */
    default:
        return 0;
    }
}

static enum branch_use branch_use_of(const struct sampling_options *options)
{
    if (options->call_graph == CALL_GRAPH_LBR)
        return BRANCHES_CALL_STACK;
    return options->wants_branches ? BRANCHES_TAKEN : BRANCHES_UNUSED;
}

static bool check_can_be_sampled(const struct pmu_table *pmus, const struct event *event,
                                 struct error *error)
{
    /* A file that held one without the description of its fields could not be read by perf. */
    if (event->attr.type == PERF_TYPE_TRACEPOINT && !event->tracepoint)
        return error_set(error, ERROR_UNSUPPORTED,
                         "'%s' is a tracepoint; name it as 'tracer list tracepoint' does",
                         event->name);
    const struct pmu *pmu = pmu_of_type(pmus, event->attr.type);
    if (pmu && (text_equal(pmu->name, "intel_pt") || text_equal(pmu->name, "cs_etm")))
        return error_set(error, ERROR_USAGE, "'%s' gives a trace, not samples; use --trace",
                         event->name);
    if (pmu && text_starts_with(pmu->name, "arm_spe"))
        return error_set(
            error, ERROR_UNSUPPORTED,
            "'%s' gives Arm SPE's packets, which tracer does not decode; use another event",
            event->name);
    return true;
}

bool sampling_parse_events(const struct sampling_options *options, struct pmu_table *pmus,
                           event_list *events, struct error *error)
{
    /* Time on the CPU can be added to time off it, and cycles cannot. */
    if (options->event_lists.count == 0 && options->wants_off_cpu && !branch_use_of(options))
        return event_list_parse(events, pmus, "cpu-clock", error);
    if (options->event_lists.count == 0)
        return event_list_parse(events, pmus, "cycles", error);
    vec_foreach (list, &options->event_lists)
        if (!event_list_parse(events, pmus, *list, error))
            return false;
    vec_foreach (event, events)
        if (!check_can_be_sampled(pmus, event, error))
            return false;
    return true;
}

static void set_rate(const struct sampling_options *options, struct kernel *kernel,
                     struct perf_event_attr *attr, struct notices *notices)
{
    if (attr->type == PERF_TYPE_TRACEPOINT) {
        attr->sample_type |= options->omits_fields ? 0 : PERF_SAMPLE_RAW;
        /* Each is sampled, with the weight that a few of them have. */
        if (!options->frequency_hz && options->period <= 1) {
            attr->sample_period = 1;
            attr->sample_type |= PERF_SAMPLE_PERIOD;
        }
    }
    if (!attr->sample_period) {
        attr->freq = !options->period;
        attr->sample_period = options->period ?: options->frequency_hz ?: DEFAULT_FREQUENCY_HZ;
    }
    if (!attr->freq)
        return;
    /* With a fixed period, this field would make a software event sample every occurrence. */
    attr->sample_type |= PERF_SAMPLE_PERIOD;
    const uint64_t limit = (uint64_t)kernel_setting(
        kernel, "perf_event_max_sample_rate",
        attr->sample_freq == HIGHEST_FREQUENCY ? USUAL_MAX_RATE_HZ : INT64_MAX);
    if (attr->sample_freq > limit) {
        attr->sample_freq = limit;
        notices_add(notices,
                    "sampling at %" PRIu64 " Hz, the most that kernel.perf_event_max_sample_rate "
                    "allows",
                    limit);
    }
}

void sampling_set_call_graph(const struct sampling_options *options,
                             const struct event_support *support, struct perf_event_attr *attr)
{
    if (options->call_graph == CALL_GRAPH_NONE)
        return;
    /* With a dump too, as the frame-pointer chain completes a stack that the dump cuts short. */
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (support->has_stack_limit) {
        /* Stated, so that a reader can tell a chain that was cut. */
        const int64_t limit = kernel_setting(support->pmus->kernel, "perf_event_max_stack", 0);
        attr->sample_max_stack =
            (uint16_t)MIN_OF((uint64_t)limit, options->max_depth ?: UINT16_MAX);
    }
    if (options->call_graph == CALL_GRAPH_DWARF && general_registers(ARCH_HOST)) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = general_registers(ARCH_HOST);
        attr->sample_stack_user = options->stack_dump_size
                                      ?: attr->type == PERF_TYPE_TRACEPOINT
                                         ? TRACEPOINT_STACK_DUMP_SIZE
                                         : DEFAULT_STACK_DUMP_SIZE;
    } else if (options->call_graph == CALL_GRAPH_FP && ARCH_HOST == ARCH_ARM64) {
        /* The link register, which alone knows a leaf's caller. */
        attr->sample_type |= PERF_SAMPLE_REGS_USER;
        attr->sample_regs_user = UINT64_C(1) << 30;
    }
}

void sampling_set_common_fields(const struct event_support *support, struct event *event)
{
    struct perf_event_attr *attr = &event->attr;
    attr->size = sizeof *attr;
    attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    if (support->probe_tid == TID_ALL)
        attr->sample_type |= PERF_SAMPLE_CPU;
    else
        attr->inherit = true;
    attr->read_format = PERF_FORMAT_ID | (support->has_lost_counts ? PERF_FORMAT_LOST : 0);
    attr->disabled = !event->is_group_member;
    attr->sample_id_all = true;
    attr->exclude_guest = true;
    attr->use_clockid = true;
    attr->clockid = CLOCK_MONOTONIC;
}

static bool settle_all(const struct sampling_options *options, const struct event_support *support,
                       event_list *events, struct notices *notices, struct error *error)
{
    vec_foreach (event, events) {
        sampling_set_common_fields(support, event);
        set_rate(options, support->pmus->kernel, &event->attr, notices);
        sampling_set_call_graph(options, support, &event->attr);
        if (!event_support_settle(support, event, error))
            return false;
    }
    return true;
}

static bool fall_back_to_clock(const struct sampling_options *options,
                               const struct event_support *support, event_list *events,
                               struct notices *notices, struct error *error)
{
    event_list_free(events);
    notices_add(notices, "%s; sampling cpu-clock instead of cycles",
                support->pmus->core_count ? "this machine's cycle counter cannot be sampled"
                                          : "this machine has no hardware counters");
    return event_list_parse(events, support->pmus, "cpu-clock", error) &&
           settle_all(options, support, events, notices, error);
}

static size_t count_places(const event_list *events)
{
    size_t count = 0;
    vec_foreach (event, events)
        count += event->cpus.count;
    return count;
}

/* Fills `sampled` if the event exists on every CPU that has cycles, and takes branch stacks. */
static bool try_branch_event(const struct sampling_options *options,
                             const struct event_support *support, const char *name,
                             const event_list *cycles, event_list *sampled)
{
    const struct sampling_options own = {
        .period =
            options->period ?: branches_period_for(options->frequency_hz ?: DEFAULT_FREQUENCY_HZ),
        .call_graph = CALL_GRAPH_NONE};
    CLEANUP(notices_free) struct notices unused = {0};
    struct error error;
    if (event_list_parse(sampled, support->pmus, name, &error) &&
        count_places(sampled) == count_places(cycles) &&
        branches_request(support->pmus, BRANCHES_TAKEN, true, sampled, &unused, &error) &&
        settle_all(&own, support, sampled, &unused, &error))
        return true;
    event_list_free(sampled);
    return false;
}

/*
 * Branch stacks that are taken by cycles, or at any frequency, show slow code more often than it
 * runs. So they get an event of their own, which counts branches, and costs stay with cycles.
 */
static event_list choose_branch_events(const struct sampling_options *options,
                                       const struct event_support *support,
                                       const event_list *cycles)
{
    event_list sampled = {0};
    const char *taken = branches_taken_event(support->pmus);
    if (!taken || !try_branch_event(options, support, taken, cycles, &sampled))
        try_branch_event(options, support, "branches", cycles, &sampled);
    return sampled;
}

static void make_tracker(const struct event_support *support, const event_list *events,
                         struct perf_event_attr *attr)
{
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = true;
    attr->build_id = support->has_build_ids;
    /* perf reads unwind tables through the mappings of a binary's read-only data. */
    attr->mmap_data = events->items[0].attr.sample_stack_user != 0;
}

bool sampling_add_tracker(const struct event_support *support, event_list *events,
                          struct error *error)
{
    if (!event_list_parse(events, support->pmus, "dummy", error))
        return false;
    struct event *tracker = vec_last(events);
    tracker->attr = idle_event_attr();
    tracker->attr.sample_period = 1;
    sampling_set_common_fields(support, tracker);
    make_tracker(support, events, &tracker->attr);
    return true;
}

/* One event reports maps, names, forks and exits. It has to be open wherever those can happen. */
static bool add_tracking(const struct sampling_options *options,
                         const struct event_support *support, event_list *events,
                         struct error *error)
{
    if (options->needs_own_tracker || events->items[0].tracepoint ||
        events->items[0].cpus.count < support->pmus->online_cpus.count)
        return sampling_add_tracker(support, events, error);
    make_tracker(support, events, &events->items[0].attr);
    return true;
}

/* A software event under a name of tracer's own, which gives a sample of each occurrence. */
static struct event *add_own_event(const struct event_support *support, event_list *events,
                                   const char *generic_name, const char *name, struct error *error)
{
    if (!event_list_parse(events, support->pmus, generic_name, error))
        return NULL;
    struct event *event = vec_last(events);
    free(event->name);
    event->name = xstrdup(name);
    event->attr.sample_period = 1;
    sampling_set_common_fields(support, event);
    return event;
}

static bool add_off_cpu(const struct sampling_options *options, const struct event_support *support,
                        event_list *events, struct notices *notices, struct error *error)
{
    const bool wants_stacks = options->call_graph != CALL_GRAPH_NONE;
    struct event *event = add_own_event(support, events, "dummy:u", OFF_CPU_EVENT, error);
    if (!event)
        return false;
    event->attr.context_switch = true;
    if (wants_stacks)
        /* The size of a whole record has to fit in 16 bits. */
        sleeper_watch_configure(
            &event->attr,
            MIN_OF(options->stack_dump_size ?: DEFAULT_STACK_DUMP_SIZE, MAX_STACK_DUMP_SIZE - 128));
    if (!event_support_settle(support, event, error))
        return error_set(error, ERROR_UNSUPPORTED, "--off-cpu needs Linux 4.3 or later; drop it");
    if (wants_stacks && !support->may_see_kernel)
        notices_add(notices,
                    "without permission for the kernel, waits shorter than %d ms may have no stack",
                    SLEEPER_VISIT_INTERVAL_MS);
    if (!wants_stacks || !support->may_see_kernel)
        return true;

    event = add_own_event(support, events, "context-switches", OFF_CPU_STACKS_EVENT, error);
    if (!event)
        return false;
    /* Only hardware events have branch records. */
    struct sampling_options stacks = *options;
    if (stacks.call_graph == CALL_GRAPH_LBR)
        stacks.call_graph = CALL_GRAPH_DWARF;
    sampling_set_call_graph(&stacks, support, &event->attr);
    return event_support_settle(support, event, error);
}

bool event_outlasts_pauses(const struct event *event)
{
    return event->attr.mmap2 || text_equal(event->name, OFF_CPU_EVENT) ||
           text_equal(event->name, OFF_CPU_STACKS_EVENT);
}

bool event_comes_in_bursts(const struct event *event)
{
    return event->tracepoint || text_equal(event->name, OFF_CPU_STACKS_EVENT);
}

bool sampling_includes_kernel(const event_list *events)
{
    vec_foreach (event, events)
        if (!event->attr.exclude_kernel)
            return true;
    return false;
}

bool sampling_configure(const struct sampling_options *options, const struct event_support *support,
                        event_list *events, struct notices *notices, struct error *error)
{
    const bool wanted_kernel = sampling_includes_kernel(events);
    const enum branch_use use = branch_use_of(options);
    const bool chooses_branch_event = use == BRANCHES_TAKEN && !options->event_lists.count;
    CLEANUP(event_list_free) event_list branch_events = {0};
    if (chooses_branch_event)
        branch_events = choose_branch_events(options, support, events);
    if (use != BRANCHES_UNUSED && !branch_events.count &&
        !branches_request(support->pmus, use, options->period != 0, events, notices, error))
        return false;
    if (!settle_all(options, support, events, notices, error)) {
        const bool may_fall_back = !options->event_lists.count && use == BRANCHES_UNUSED &&
                                   error->kind == ERROR_UNSUPPORTED;
        if (!may_fall_back || !fall_back_to_clock(options, support, events, notices, error))
            return false;
    }
    if (chooses_branch_event && !branch_events.count)
        notices_add(notices, "this machine cannot sample on branches, so their stacks are taken by "
                             "cycles, which favours slow code");
    vec_foreach (event, &branch_events)
        vec_push(events, *event);
    branch_events.count = 0;
    if (wanted_kernel && !support->may_see_kernel)
        notices_add(notices,
                    "sampling user code only; the kernel needs root or "
                    "kernel.perf_event_paranoid=1 (it is %" PRId64 ")",
                    support->paranoid_level);
    if ((options->wants_off_cpu && !add_off_cpu(options, support, events, notices, error)) ||
        !add_tracking(options, support, events, error))
        return false;
    if (events->count > 1)
        vec_foreach (event, events)
            event->attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
    return true;
}

static uint64_t estimate_rate_hz(const struct perf_event_attr *attr)
{
    const bool is_software = attr->type == PERF_TYPE_SOFTWARE;
    if (is_software && attr->config == PERF_COUNT_SW_DUMMY)
        return 0;
    if (attr->freq)
        return attr->sample_freq;
    if (is_software && attr->config <= PERF_COUNT_SW_TASK_CLOCK)
        return NS_PER_SECOND / attr->sample_period;
    return GUESSED_RATE_HZ;
}

struct sample_flow sampling_estimate_flow(const event_list *events, const u32_vec *home_cpus)
{
    struct sample_flow flow = {.home_cpus = home_cpus};
    vec_foreach (cpu, home_cpus) {
        uint64_t bytes_per_second = 0;
        vec_foreach (event, events) {
            const size_t size = PLAIN_SAMPLE_SIZE + event->attr.sample_stack_user +
                                (event->attr.branch_sample_type ? BRANCH_STACK_SIZE : 0);
            flow.largest_sample = MAX_OF(flow.largest_sample, size);
            if (event->attr.context_switch)
                bytes_per_second += SWITCH_BYTES_PER_SECOND;
            if (number_list_contains(&event->cpus, *cpu) && !event_comes_in_bursts(event))
                bytes_per_second += size * estimate_rate_hz(&event->attr);
        }
        flow.bytes_per_second = MAX_OF(flow.bytes_per_second, bytes_per_second);
    }
    return flow;
}
