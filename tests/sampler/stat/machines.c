/* Counting, listing and the doctor's checks, on the stand-in kernel's machines. */
#include "sampler/stat/metrics.h"
#include "sampler/stat/run.h"
#include "sampler/survey/catalog.h"
#include "sampler/survey/checks.h"
#include "tests/sampler/run.h"

#include <errno.h>

static struct count_table table;
static struct notices notices;
static struct error error;

static bool try_counting(struct stand_in *machine, const char *events, bool is_system_wide)
{
    count_table_free(&table);
    notices_free(&notices);
    uint32_t pid = STAND_IN_PID;
    const struct stat_options options = {.event_lists = {&events, events != NULL, 1},
                                         .pids = {&pid, !is_system_wide, 1},
                                         .is_system_wide = is_system_wide};
    machine->has_ended = false;
    int status;
    const bool succeeded = stat_run(&machine->kernel, &options, &table, &status, &notices, &error);
    vec_foreach (event, &machine->events)
        cr_assert(!(*event)->is_open);
    return succeeded;
}

static void count(struct stand_in *machine, const char *events, bool is_system_wide)
{
    cr_assert(try_counting(machine, events, is_system_wide), "%s", error.message);
}

static const struct count_row *row_named(const char *name)
{
    vec_foreach (row, &table.rows)
        if (text_equal(row->name, name))
            return row;
    cr_assert_fail("no row '%s'", name);
    abort();
}

static uint64_t value_of(const char *name)
{
    cr_assert_eq(row_named(name)->state, COUNT_OK);
    return row_named(name)->values.items[0];
}

static double ratio_of(const char *name, const char *key)
{
    struct metric metric;
    cr_assert(metric_of(&table, row_named(name), &metric));
    cr_assert_str_eq(metric.key, key);
    return metric.value;
}

/* Each thread or CPU runs for 1,000 ns. Branches get a counter for a quarter of that. */
static bool run_multiplexed(struct stand_in *machine, unsigned step)
{
    static const uint64_t per_ns[] = {[PERF_COUNT_HW_CPU_CYCLES] = 300,
                                      [PERF_COUNT_HW_INSTRUCTIONS] = 600,
                                      [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = 80,
                                      [PERF_COUNT_HW_BRANCH_MISSES] = 4};
    (void)step;
    vec_foreach (entry, &machine->events) {
        struct stand_in_event *event = *entry;
        const uint64_t config = event->attr.config;
        const bool is_hardware = event->attr.type == PERF_TYPE_HARDWARE;
        event->enabled_ns = 1000;
        event->running_ns = !is_hardware                                  ? 1000
                            : config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS ? 250
                            : config == PERF_COUNT_HW_CACHE_MISSES        ? 0
                                                                          : 1000;
        event->count = event->running_ns *
                       (is_hardware && config < ARRAY_COUNT(per_ns) ? per_ns[config] : 100);
    }
    return false;
}

Test(stat_machines, scales_multiplexed_counts_before_it_takes_ratios)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    machine->script = run_multiplexed;
    count(machine, NULL, false);
    cr_assert_eq(value_of("branches"), 2 * 80000);
    cr_assert(count_is_scaled(row_named("branches")) && !count_is_scaled(row_named("cycles")));
    cr_assert_float_eq(ratio_of("instructions", "ipc"), 2, 1e-9);
    cr_assert_float_eq(ratio_of("branch-misses", "branch_miss_rate"), 0.05, 1e-9);
    cr_assert_float_eq(ratio_of("cycles", "ghz"), 3, 1e-9);
    /* perf shows zero here, for a user who may not see the kernel. */
    cr_assert_eq(row_named("context-switches")->state, COUNT_NOT_PERMITTED);
    assert_contains(notices.lines.items[0], "user code only");

    count(machine, "cache-misses", false);
    cr_assert_eq(row_named("cache-misses")->state, COUNT_NOT_COUNTED);
}

Test(stat_machines, takes_no_ratio_across_modes)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    machine->script = run_multiplexed;
    machine->is_root = true;
    count(machine, "cycles:k,instructions:u", false);
    struct metric metric;
    cr_assert(!metric_of(&table, row_named("instructions:u"), &metric));
}

Test(stat_machines, a_group_survives_an_unsupported_leader_but_must_fit)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    machine->script = run_multiplexed;
    count(machine, "{bus-cycles,cycles,instructions}", false);
    cr_assert_eq(row_named("bus-cycles")->state, COUNT_NOT_SUPPORTED);
    cr_assert_eq(value_of("instructions"), 2 * 600000);
    const struct stand_in_event *last = *vec_last(&machine->events);
    cr_assert(last->leader != last && last->leader->attr.config == PERF_COUNT_HW_CPU_CYCLES);
    cr_assert(last->leader->was_enabled);

    cr_assert(!try_counting(machine, "{r1,r2,r3,r4,r5}", false));
    assert_contains(error.message, "split the group");
    cr_assert(!try_counting(machine, "cycles:k", false));
    assert_contains(error.message, "perf_event_paranoid=1");
}

/* Each thread spends 300 ns on CPU 0 and 700 ns on CPU 2, where it is twice as fast. */
static bool run_on_both_kinds(struct stand_in *machine, unsigned step)
{
    (void)step;
    const uint32_t second_type = machine->cores.items[1].type;
    vec_foreach (entry, &machine->events) {
        struct stand_in_event *event = *entry;
        const bool is_second =
            event->cpu == 2 || event->attr.config >> PERF_PMU_TYPE_SHIFT == second_type;
        event->enabled_ns = 1000;
        event->running_ns = event->cpu == 1 || event->cpu == 3 ? 0 : is_second ? 700 : 300;
        event->count = event->running_ns * (is_second ? 2 : 1);
    }
    return false;
}

Test(stat_machines, sums_the_cores_of_a_hybrid_cpu_without_scaling)
{
    const enum machine_model models[] = {MACHINE_INTEL_HYBRID, MACHINE_ARM_BIG_LITTLE};
    for (size_t i = 0; i < 2 * ARRAY_COUNT(models); i++) {
        struct stand_in *machine = stand_in_create(models[i / 2]);
        machine->version = i % 2 ? LINUX(6, 6) : LINUX(6, 1);
        machine->script = run_on_both_kinds;
        count(machine, "{cycles,instructions},branches", false);
        cr_assert_eq(table.rows.count, 3);
        vec_foreach (row, &table.rows) {
            cr_assert_eq(value_of(row->name), 2 * (300 + 1400), "%s in case %zu", row->name, i);
            cr_assert(!count_is_scaled(row));
        }
    }
    struct stand_in *machine = stand_in_create(MACHINE_INTEL_HYBRID);
    machine->script = run_on_both_kinds;
    count(machine, "cpu_core/cycles/,cpu_atom/cycles/", false);
    cr_assert_eq(value_of("cpu_core/cycles/"), 2 * 300);
    cr_assert_eq(value_of("cpu_atom/cycles/"), 2 * 1400);
}

static struct stand_in *machine_with_energy_counter(void)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    const char *const files[][2] = {{"type", "20"},
                                    {"cpumask", "0,2"},
                                    {"format/event", "config:0-7"},
                                    {"events/energy-pkg", "event=0x02"},
                                    {"events/energy-pkg.scale", "2.5e-1"},
                                    {"events/energy-pkg.unit", "Joules"}};
    for (size_t i = 0; i < ARRAY_COUNT(files); i++)
        stand_in_set_file(machine, test_printf(PMU_FOLDER "/power/%s", files[i][0]), files[i][1]);
    vec_push(&machine->cores, (struct stand_in_core_pmu){20, 0xf});
    machine->script = run_multiplexed;
    return machine;
}

Test(stat_machines, counts_all_cpus_and_each_socket_once)
{
    struct stand_in *machine = machine_with_energy_counter();
    cr_assert(!try_counting(machine, "cycles", true));
    assert_contains(error.message, "perf_event_paranoid=0");
    machine->is_root = true;
    count(machine, "branches,power/energy-pkg/", true);
    cr_assert_eq(value_of("branches"), STAND_IN_CPUS * 80000);
    cr_assert_eq(value_of("power/energy-pkg/"), 2 * 100000);
    cr_assert_str_eq(row_named("power/energy-pkg/")->unit, "Joules");
    cr_assert_float_eq(row_named("power/energy-pkg/")->scale, 0.25, 1e-9);
    cr_assert(!try_counting(machine, "power/energy-pkg/", false));
    assert_contains(error.message, "add -a");
}

static enum count_state listed_state(struct stand_in *machine, const char *name)
{
    CLEANUP(catalog_free) struct catalog catalog = {0};
    cr_assert(catalog_read(&catalog, &machine->kernel, name, &error), "%s", error.message);
    vec_foreach (entry, &catalog.entries)
        if (text_equal(entry->name, name))
            return entry->state;
    cr_assert_fail("'%s' is not listed", name);
    abort();
}

Test(stat_machines, lists_each_event_with_its_state)
{
    struct stand_in *machine = machine_with_energy_counter();
    cr_assert_eq(listed_state(machine, "cycles"), COUNT_OK);
    cr_assert_eq(listed_state(machine, "cpu/mem-loads/"), COUNT_OK);
    cr_assert_eq(listed_state(machine, "bus-cycles"), COUNT_NOT_SUPPORTED);
    cr_assert_eq(listed_state(machine, "power/energy-pkg/"), COUNT_NOT_PERMITTED);
    machine->is_root = true;
    cr_assert_eq(listed_state(machine, "power/energy-pkg/"), COUNT_OK);
    cr_assert_eq(listed_state(stand_in_create(MACHINE_WITHOUT_PMU), "cycles"), COUNT_NOT_SUPPORTED);
}

/* `text` is part of the finding, the fix or the advice. */
static void assert_check(struct stand_in *machine, const char *name, enum check_state state,
                         const char *text)
{
    CLEANUP(check_list_free) struct check_list list = {0};
    check_list_run(&list, &machine->kernel);
    cr_assert_eq(machine->locked, 0);
    vec_foreach (check, &list.checks) {
        if (!text_equal(check->name, name))
            continue;
        cr_assert_eq(check->state, state, "%s: %s", name, check->finding);
        assert_contains(
            test_printf("%s|%s|%s", check->finding, check->fix ?: "", check->advice ?: ""), text);
        return;
    }
    cr_assert_fail("no check '%s'", name);
}

Test(stat_machines, doctor_names_the_next_step_for_permissions)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    for (int level = 3; level > 0; level--) {
        stand_in_set_setting(machine, "perf_event_paranoid", level);
        assert_check(machine, "perf_event_paranoid", level == 3 ? CHECK_MISSING : CHECK_LIMITED,
                     test_printf("|sudo sysctl kernel.perf_event_paranoid=%d|", level - 1));
    }
    stand_in_set_setting(machine, "perf_event_paranoid", 0);
    assert_check(machine, "perf_event_paranoid", CHECK_OK, "all CPUs");

    machine->seccomp_errno = EPERM;
    stand_in_set_file(machine, "/proc/self/status", "State:\tR\nSeccomp:\t2");
    assert_check(machine, "perf_event_paranoid", CHECK_MISSING, "seccomp");
    assert_check(machine, "PMU", CHECK_MISSING, "cannot be tried");
}

Test(stat_machines, the_doctors_fix_for_locked_memory_works)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    machine->memlock_limit = 0;
    assert_check(machine, "mlock", CHECK_LIMITED, "kernel.perf_event_mlock_kb=8256|");
    stand_in_set_setting(machine, "perf_event_mlock_kb", 8256);
    assert_check(machine, "mlock", CHECK_OK, "8192 KiB");
}

Test(stat_machines, doctor_finds_the_hardware)
{
    struct stand_in *machine = stand_in_create(MACHINE_WITHOUT_PMU);
    assert_check(machine, "PMU", CHECK_MISSING, "cpu-clock");
    assert_check(machine, "branch stacks", CHECK_MISSING, "--trace");
    assert_check(machine, "Intel PT", CHECK_MISSING, "hypervisor");

    machine = stand_in_create(MACHINE_INTEL_HYBRID);
    stand_in_add_trace_hardware(machine, HARDWARE_PT_SKYLAKE);
    assert_check(machine, "PMU", CHECK_OK, "cpu_core, cpu_atom");
    assert_check(machine, "branch stacks", CHECK_OK, "--call-graph lbr");
    assert_check(machine, "Intel PT", CHECK_OK, "2 address filters");
    assert_check(stand_in_create(MACHINE_AMD_BRS), "branch stacks", CHECK_OK, "-b works");

    machine = stand_in_create(MACHINE_ARM_BIG_LITTLE);
    assert_check(machine, "CoreSight", CHECK_MISSING, "modprobe coresight-etm4x");
    stand_in_add_trace_hardware(machine, HARDWARE_ETM_WITHOUT_SINK);
    assert_check(machine, "CoreSight", CHECK_MISSING, "coresight-tmc");
    stand_in_add_trace_hardware(machine, HARDWARE_ETM_WITH_ETR);
    assert_check(machine, "CoreSight", CHECK_OK, "4 of 4 CPUs");
}
