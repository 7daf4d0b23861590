/* Real trace bytes through the stand-in's AUX area, and into files that decoders then read. */
#include "core/base/arch.h"
#include "formats/perf/sideband.h"
#include "tests/sampler/emulated/guest.h"
#include "tests/sampler/run.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

enum {
    CPU = 2,
    PIECE_SIZE = 12032, /* aligned for every sink, but no part of any area's size */
};

static const struct recording *source;
static struct bytes payloads[STAND_IN_CPUS];

static bool deliver_payloads(struct stand_in *machine, unsigned step)
{
    bool has_more = false;
    for (int32_t cpu = 0; cpu < STAND_IN_CPUS; cpu++) {
        const size_t start = (size_t)step * PIECE_SIZE;
        if (start >= payloads[cpu].size)
            continue;
        const struct bytes piece = {payloads[cpu].data + start,
                                    MIN_OF(payloads[cpu].size - start, PIECE_SIZE)};
        cr_assert_eq(stand_in_trace(machine, cpu, STAND_IN_PID, piece), piece.size);
        has_more = true;
    }
    return has_more;
}

/* In areas so small that they wrap. */
static void record_payloads(struct stand_in *machine)
{
    machine->memlock_limit = 0;
    if (getpagesize() == 4096)
        machine->locked_by_others = 400 * KIB * STAND_IN_CPUS;
    machine->script = deliver_payloads;
    record_on(machine, (struct record_options){.trace = TRACE_BEST});
    const struct recording *stored = read_recording("tracer.data");
    for (int32_t cpu = 0; cpu < STAND_IN_CPUS; cpu++) {
        const struct bytes trace = trace_of_cpu(stored, cpu);
        cr_assert_eq(trace.size, payloads[cpu].size);
        cr_assert(!trace.size || memcmp(trace.data, payloads[cpu].data, trace.size) == 0);
    }
}

static uint64_t count_in_dump(const char *pattern)
{
    return strtoull(shell_ok("perf report -D -i tracer.data | " GREP("-acE '%s'"), pattern).out,
                    NULL, 10);
}

/* perf's dump starts afresh in each AUXTRACE record, so it gets the payloads whole. */
static bool deliver_whole_payloads(struct stand_in *machine, unsigned step)
{
    (void)step;
    for (int32_t cpu = 0; cpu < STAND_IN_CPUS; cpu++)
        stand_in_trace(machine, cpu, STAND_IN_PID, payloads[cpu]);
    return false;
}

Test(replay, a_real_pt_trace_keeps_its_bytes_and_packets)
{
    source = read_from_corpus("quipper/perf.data.intel_pt-4.14");
    for (int32_t cpu = 0; cpu < STAND_IN_CPUS; cpu++)
        payloads[cpu] = trace_of_cpu(source, cpu);
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    stand_in_add_trace_hardware(machine, HARDWARE_PT_SKYLAKE);
    record_payloads(machine);

    require_tool("perf");
    machine->is_root = true;
    machine->script = deliver_whole_payloads;
    record_on(machine, (struct record_options){.trace = TRACE_BEST});
    cr_assert_eq(count_in_dump(" TNT "), 69516);
    cr_assert_eq(count_in_dump(" TIP "), 12039);
    cr_assert_eq(count_in_dump(" MTC 0x"), 2802);
    cr_assert_eq(count_in_dump(" PSB$"), 10);
}

/* Gives every CPU the trace unit with which the source was made. */
static void adopt_trace_unit(struct stand_in *machine)
{
    struct etm_info info;
    cr_assert(etm_info_parse(first_record(source, PERF_TOOL_AUXTRACE_INFO)->bytes, &info));
    const struct etm_unit unit = info.units.items[0];
    vec_free(&info.units);
    const struct {
        const char *name;
        uint64_t value;
    } registers[] = {{"trcidr/trcidr0", unit.trcidr0},
                     {"trcidr/trcidr1", unit.trcidr1},
                     {"trcidr/trcidr2", unit.trcidr2},
                     {"trcidr/trcidr8", unit.trcidr8},
                     {"mgmt/trcdevarch", unit.trcdevarch}};
    for (int cpu = 0; cpu < STAND_IN_CPUS; cpu++)
        for (size_t i = 0; i < ARRAY_COUNT(registers); i++)
            stand_in_set_file(machine,
                              test_printf(PMU_FOLDER "/cs_etm/cpu%d/%s", cpu, registers[i].name),
                              test_printf("0x%" PRIx64, registers[i].value));
    stand_in_set_file(machine, PMU_FOLDER "/cs_etm/format/contextid",
                      unit.trcconfigr & 0x8000 ? "config:15" : "config:14");
}

Test(replay, real_coresight_traces_keep_their_bytes_and_packets)
{
    static const struct {
        const char *name;
        enum trace_hardware hardware;
    } cases[] = {{"simpleperf-etm/perf_etm.data", HARDWARE_ETM_WITH_ETR},
                 {"simpleperf-etm/perf_for_small_binary.data", HARDWARE_ETE_WITH_TRBE}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        source = read_from_corpus(cases[i].name);
        struct perf_auxtrace head;
        cr_assert(perf_auxtrace_parse(first_record(source, PERF_TOOL_AUXTRACE)->bytes, &head));
        memset(payloads, 0, sizeof payloads);
        payloads[CPU] = trace_of_cpu(source, head.cpu);
        struct stand_in *machine = stand_in_create(MACHINE_ARM_BIG_LITTLE);
        stand_in_add_trace_hardware(machine, cases[i].hardware);
        adopt_trace_unit(machine);
        /* The frames carry the ID of the CPU that made them, which perf 6.1 takes from the header.
         */
        machine->trace_ids[CPU] = (uint8_t)(0x10 + 2 * head.cpu);
        record_payloads(machine);
        require_perf_decoder(ARCH_ARM64);
        cr_assert_gt(count_in_dump("I_ATOM_F"), 10);
        cr_assert_eq(count_in_dump("I_BAD_|I_RESERVED"), 0);
    }
}

/* The emulator's clock serves as the TSC. */
static struct perf_sample_id id_on_stand_in(struct bytes record)
{
    struct perf_sample_id id;
    cr_assert(perf_sample_id_parse(&source->file.metadata.events.items[0].attr, record, &id));
    id.time = tsc_to_time(&STAND_IN_CONVERSION, id.time);
    id.cpu = CPU;
    return id;
}

/* The first step delivers the sideband, and each later one a part of the trace. */
static bool deliver_emulated_run(struct stand_in *machine, unsigned step)
{
    const struct perf_sample_id first =
        id_on_stand_in(first_record(source, PERF_RECORD_COMM)->bytes);
    const size_t id_size = 3 * sizeof(uint64_t);
    if (step == 0) {
        machine->time = first.time - NS_PER_SECOND / 1000;
        stand_in_switch(machine, CPU, first.tid, false);
        stand_in_trace(machine, CPU, first.tid, (struct bytes){0});
    }
    unsigned part = 0;
    vec_foreach (record, &source->records) {
        struct perf_auxtrace head;
        if (step == 0 && (record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_MMAP2))
            stand_in_track(machine, id_on_stand_in(record->bytes),
                           (struct bytes){record->bytes.data, record->bytes.size - id_size});
        if (record->type == PERF_TOOL_AUXTRACE && ++part == step &&
            perf_auxtrace_parse(record->bytes, &head)) {
            machine->time = tsc_to_time(&STAND_IN_CONVERSION, head.reference);
            stand_in_trace(machine, CPU, first.tid, record->payload);
        }
    }
    return step < part;
}

/* After a snapshot of the whole run, the same code runs once more. */
static bool deliver_two_snapshots(struct stand_in *machine, unsigned step)
{
    const unsigned parts = (unsigned)count_records(source, PERF_TOOL_AUXTRACE);
    deliver_emulated_run(machine, MIN_OF(step, parts));
    if (step == parts)
        raise(SIGUSR2);
    return step <= parts;
}

static void replay_known_program(enum arch arch, bool takes_snapshots)
{
    const char *name = arch == ARCH_X86_64 ? "x86_64" : "aarch64";
    require_tool(test_printf("qemu-%s", name));
    require_tool(test_printf("%s-linux-gnu-gcc", name));
    shell_ok("%s-linux-gnu-gcc -O2 -g -static '%s' -o known && "
             "tracer record --trace=emulated -o emulated.data ./known",
             name, project_path("tests/programs/known_calls.c"));
    source = read_recording("emulated.data");
    struct stand_in *machine =
        stand_in_create(arch == ARCH_X86_64 ? MACHINE_INTEL : MACHINE_ARM_BIG_LITTLE);
    stand_in_add_trace_hardware(machine, arch == ARCH_X86_64 ? HARDWARE_PT_BROADWELL
                                                             : HARDWARE_ETE_WITH_TRBE);
    if (arch == ARCH_ARM64) {
        adopt_trace_unit(machine);
        /* Unless the kernel announces IDs, perf 7.2 refuses raw trace if any CPU was idle. */
        machine->trace_ids[CPU] = 1;
    }
    machine->script = takes_snapshots ? deliver_two_snapshots : deliver_emulated_run;
    record_on(machine, (struct record_options){.trace = TRACE_BEST,
                                               .snapshots.is_asked = takes_snapshots,
                                               .program = WAITING_PROGRAM});
}

static void assert_perf_counts_the_calls(void)
{
    cr_assert_str_eq(shell_ok("perf script -i tracer.data --itrace=b -F ip,addr,sym,symoff | "
                              "grep -cE '=> +[0-9a-f]+ inner\\+0x0$'")
                         .out,
                     "1500\n");
}

Test(replay, a_pt_recording_gives_the_known_calls)
{
    replay_known_program(ARCH_X86_64, false);
    assert_known_calls();
    require_tool("perf");
    assert_perf_counts_the_calls();
}

Test(replay, a_coresight_recording_gives_the_known_calls)
{
    replay_known_program(ARCH_ARM64, false);
    assert_known_calls();
    require_perf_decoder(ARCH_ARM64);
    assert_perf_counts_the_calls();
}

Test(replay, the_pause_between_coresight_snapshots_is_a_gap)
{
    replay_known_program(ARCH_ARM64, true);
    cr_assert_eq(json_u64(json_object_get(report_json(""), "trace"), "gaps"), 1);
}
