/* Sampling on machines, kernels and policies that only the stand-in has. */
#include "tests/sampler/run.h"

#include <errno.h>

static const struct record_options DEFAULTS = {0};

static uint64_t cycles_on(uint64_t pmu_type)
{
    return pmu_type << PERF_PMU_TYPE_SHIFT | PERF_COUNT_HW_CPU_CYCLES;
}

Test(machines, the_default_is_cycles_with_a_stack_dump)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    machine->is_root = true;
    machine->script = sample_each_cpu;
    const struct run run = record_on(machine, (struct record_options){.program = WAITING_PROGRAM});
    cr_assert_str_eq(run.notices, "");
    cr_assert_eq(run.totals.samples, STAND_IN_CPUS);
    const struct perf_event_attr *attr = &stand_in_event_of_type(machine, PERF_TYPE_HARDWARE)->attr;
    cr_assert(attr->freq && attr->sample_freq == 999 && attr->sample_stack_user == 49152);
    cr_assert(attr->inherit && attr->enable_on_exec && !attr->exclude_kernel);
}

Test(machines, without_a_pmu_the_clock_is_sampled_in_user_mode)
{
    struct stand_in *machine = stand_in_create(MACHINE_WITHOUT_PMU);
    const struct run run = record_on(machine, DEFAULTS);
    assert_contains(run.notices, "no hardware counters; sampling cpu-clock");
    assert_contains(run.notices, "user code only");
    cr_assert_eq(stand_in_cpus_of(machine, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK), 0xf);
    assert_contains(refusal_of(machine, with_events("cycles")), "needs hardware counters");
}

Test(machines, each_pmu_of_a_hybrid_cpu_is_opened_on_its_own_cpus)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL_HYBRID);
    machine->script = sample_each_cpu;
    cr_assert_eq(record_on(machine, DEFAULTS).totals.samples, STAND_IN_CPUS);
    cr_assert_eq(stand_in_cpus_of(machine, PERF_TYPE_HARDWARE, cycles_on(PERF_TYPE_RAW)), 0x3);
    cr_assert_eq(stand_in_cpus_of(machine, PERF_TYPE_HARDWARE, cycles_on(TYPE_ATOM)), 0xc);
    /* Mappings are tracked on all of them. */
    cr_assert_eq(stand_in_cpus_of(machine, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY), 0xf);

    const json_t *cycles = json_named(report_json(""), "events", "cycles");
    cr_assert_eq(json_u64(cycles, "samples"), STAND_IN_CPUS);
    cr_assert_eq(json_u64(cycles, "period"), STAND_IN_CPUS * 1000);
    require_tool("perf");
    cr_assert_eq(count_lines(shell_ok("perf script -i tracer.data -F event").out), STAND_IN_CPUS);
}

Test(machines, big_little_is_sampled_on_kernels_with_and_without_extended_types)
{
    struct stand_in *machine = stand_in_create(MACHINE_ARM_BIG_LITTLE);
    machine->script = sample_each_cpu;
    cr_assert_eq(record_on(machine, DEFAULTS).totals.samples, STAND_IN_CPUS);
    cr_assert_eq(stand_in_cpus_of(machine, PERF_TYPE_HARDWARE, cycles_on(0)), 0xf);
    machine->version = LINUX(6, 12);
    cr_assert_eq(record_on(machine, DEFAULTS).totals.samples, STAND_IN_CPUS);
    cr_assert_eq(stand_in_cpus_of(machine, PERF_TYPE_HARDWARE, cycles_on(TYPE_ARM_BIG)), 0xc);
}

Test(machines, paranoid_levels_are_named_with_their_fix)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    assert_contains(refusal_of(machine, with_events("cycles:k")), "perf_event_paranoid=1");
    assert_contains(refusal_of(machine, with_events("cs")), "perf_event_paranoid=1");
    assert_contains(refusal_of(machine, (struct record_options){.is_system_wide = true}),
                    "perf_event_paranoid=0");
    for (int level = 3; level <= 4; level++) {
        stand_in_set_setting(machine, "perf_event_paranoid", level);
        const char *message = refusal_of(machine, DEFAULTS);
        assert_contains(message, test_printf("perf_event_paranoid is %d", level));
        assert_contains(message, "perf_event_paranoid=2");
    }
    stand_in_set_setting(machine, "perf_event_paranoid", 1);
    cr_assert_str_eq(record_on(machine, with_events("cycles:k")).notices, "");
}

Test(machines, user_samples_do_not_ask_for_the_kernels_call_chain)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    machine->version = LINUX(7, 3);
    machine->script = sample_each_cpu;
    cr_assert_eq(
        record_on(machine, (struct record_options){.program = WAITING_PROGRAM}).totals.samples,
        STAND_IN_CPUS);
}

Test(machines, seccomp_is_told_from_paranoia)
{
    static const int answers[] = {EPERM, EACCES, ENOSYS};
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    for (size_t i = 0; i < ARRAY_COUNT(answers); i++) {
        machine->seccomp_errno = answers[i];
        assert_contains(refusal_of(machine, DEFAULTS), "seccomp filter");
    }
}

Test(machines, old_kernels_get_only_the_attributes_they_know)
{
    static const unsigned versions[] = {LINUX(4, 1), LINUX(4, 19), LINUX(5, 15)};
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    machine->script = sample_each_cpu;
    for (size_t i = 0; i < ARRAY_COUNT(versions); i++) {
        machine->version = versions[i];
        const struct run run = record_on(machine, DEFAULTS);
        cr_assert_eq(run.totals.samples, STAND_IN_CPUS);
        assert_unsaid(run.notices, "cpu-clock");
    }
    machine->version = LINUX(3, 10);
    assert_contains(refusal_of(machine, DEFAULTS), "Linux 4.1 or later");
}

Test(machines, what_the_pmu_lacks_is_explained)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    assert_contains(refusal_of(machine, with_events("cycles:ppp")), "use :P");
    assert_contains(refusal_of(machine, with_events("bus-cycles")), "does not have the event");
    assert_contains(refusal_of(machine, with_events("{r1,r2,r3,r4,r5}")), "split the group");
    record_on(machine, with_events("cycles:P"));
    cr_assert_eq(stand_in_event_of_type(machine, PERF_TYPE_HARDWARE)->attr.precise_ip, 2);
    machine->descriptor_limit = 6;
    assert_contains(refusal_of(machine, DEFAULTS), "ulimit -Hn");
}

Test(machines, the_rate_is_lowered_to_the_kernels_limit)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    stand_in_set_setting(machine, "perf_event_max_sample_rate", 500);
    assert_contains(record_on(machine, DEFAULTS).notices, "sampling at 500 Hz");
}

Test(machines, a_process_of_another_user_is_named)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    stand_in_set_file(machine, "/proc/4242/status", "State:\tS\nTgid:\t4242\nUid:\t33");
    assert_contains(refusal_of(machine, DEFAULTS), "belongs to another user (uid 33)");
}

static void start_a_thread(struct stand_in *machine, const struct stand_in_event *event)
{
    if (event->tid == STAND_IN_PID)
        stand_in_add_thread(machine, STAND_IN_PID + 2, "late");
}

static bool count_events_of_each_thread(struct stand_in *machine, unsigned step)
{
    (void)step;
    for (int32_t tid = STAND_IN_PID; tid <= STAND_IN_PID + 2; tid++) {
        size_t count = 0;
        vec_foreach (event, &machine->events)
            count += (*event)->is_enabled && (*event)->tid == tid;
        cr_assert_eq(count, STAND_IN_CPUS);
    }
    return false;
}

Test(machines, a_thread_that_starts_during_the_attach_is_opened_once)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    machine->on_open = start_a_thread;
    machine->script = count_events_of_each_thread;
    record_on(machine, DEFAULTS);
    cr_assert_eq(machine->steps, 1);
}

static bool run_user_and_kernel_code(struct stand_in *machine, unsigned step)
{
    stand_in_sample(machine, 1, STAND_IN_PID + 1, SERVER_CODE);
    stand_in_sample(machine, 3, STAND_IN_PID, KERNEL_SCHEDULE);
    return step < 2;
}

Test(machines, all_cpus_includes_running_processes_and_the_kernel)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    stand_in_set_setting(machine, "perf_event_paranoid", 0);
    machine->script = run_user_and_kernel_code;
    record_on(machine, (struct record_options){.is_system_wide = true});
    cr_assert_eq(stand_in_event_of_type(machine, PERF_TYPE_HARDWARE)->tid, -1);

    const json_t *report = report_json("");
    cr_assert_eq(json_u64(json_named(report, "functions", "schedule"), "self"), 3000);
    cr_assert_eq(json_u64(json_named(report, "threads", "worker"), "samples"), 3);
    require_tool("perf");
    assert_contains(shell_ok("perf script -i tracer.data -G -F comm,cpu,ip,dso | tr -s ' '").out,
                    "worker [001] 401000 (/opt/server)");
}
