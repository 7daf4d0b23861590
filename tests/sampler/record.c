/* `tracer record` on this machine's kernel, as a user runs it. */
#include "core/base/arch.h"
#include "tests/sampler/emulated/guest.h"
#include "tests/sampler/run.h"

#include <unistd.h>

/* A virtual machine's cycle counter may be slow or stand still. */
#define RECORD "tracer record -e cpu-clock "

/* Once the file has its name, the recording has begun. */
#define AWAIT(file) "until [ -s " file " ]; do sleep 0.01; done; "

TestSuite(record, .init = require_perf_events);

static void assert_is_finished(const char *path)
{
    cr_assert(!read_recording(path)->file.is_incomplete);
}

static void assert_all_three_tasks_were_sampled(void)
{
    const char *folded = folded_stacks("");
    assert_share(folded, "in_thread;spin", 0.1, 0.6);
    assert_share(folded, "main;in_child;spin", 0.1, 0.6);
    assert_share(folded, "main;in_parent;spin", 0.1, 0.6);
}

Test(record, streams_and_status_are_the_programs)
{
    const struct outcome outcome =
        shell("echo in | tracer record sh -c 'cat; echo err >&2; exit 7'");
    cr_assert_eq(outcome.status, 7);
    cr_assert_str_eq(outcome.out, "in\n");
    assert_contains(outcome.err, "err\n");
    cr_assert_eq(shell(RECORD "sh -c 'kill -USR1 $$'").status, 138);
}

Test(record, the_program_inherits_nothing_of_the_recorders)
{
    static const char *const probes[] = {"grep -E '^Sig(Blk|Ign)' /proc/self/status",
                                         "cat /proc/self/limits", "ls /proc/self/fd", "env -u _"};
    for (size_t i = 0; i < ARRAY_COUNT(probes); i++) {
        const char *setup = "trap '' HUP CHLD; ulimit -Sn 200; ulimit -Sl 0; exec <&-";
        cr_assert_str_eq(shell_ok("%s; " RECORD "-- %s", setup, probes[i]).out,
                         shell_ok("%s; %s", setup, probes[i]).out);
    }
}

Test(record, threads_forks_and_execs_are_followed)
{
    build_program("record_target.c", "target", "");
    shell_ok(RECORD "-- sh -c './target; true'");
    assert_all_three_tasks_were_sampled();
}

Test(record, attaching_finds_existing_threads_and_later_children)
{
    build_program("record_target.c", "target", "");
    shell_ok("mkfifo go; ./target wait <>go >ready & " AWAIT("ready") RECORD
             "-p $! & " AWAIT("tracer.data") "echo >go; wait $!");
    assert_all_three_tasks_were_sampled();
    require_tool("perf");
    assert_contains(shell_ok("perf script -i tracer.data --no-inline -F ip,sym").out, "in_parent");
}

Test(record, a_duration_ends_a_program_but_not_an_attached_process)
{
    shell_ok(RECORD "--duration 0.1 -- sleep 1000");
    shell_ok("sleep 1000 & " RECORD "--duration 100ms -p $! && kill $!");
    assert_is_finished("tracer.data");
}

Test(record, ctrl_c_reaches_the_program_once_and_the_file_is_complete)
{
    require_tool("script");
    shell_ok("echo 'trap \"echo >>count; stop=1\" INT; echo >ready; "
             "until [ $stop ]; do :; done; sleep 0.2; exit 3' >program");
    const struct outcome outcome = shell("{ " AWAIT("ready") "printf '\\003'; " AWAIT(
        "count") "} | SHELL=/bin/sh script -qec 'exec " RECORD "sh program' /dev/null");
    cr_assert_eq(outcome.status, 3, "%d: %s", outcome.status, outcome.out);
    cr_assert_str_eq(shell_ok("cat count").out, "\n");
    assert_is_finished("tracer.data");
}

Test(record, a_signal_to_the_recorder_is_passed_on_or_ends_an_attach)
{
    cr_assert_eq(shell(RECORD "sleep 1000 & " AWAIT("tracer.data") "kill $!; wait $!").status, 143);
    shell_ok("sleep 1000 & target=$!; " RECORD
             "-o b.data -p $target & " AWAIT("b.data") "kill -INT $!; wait $! && kill $target");
    assert_is_finished("b.data");
}

Test(record, an_earlier_recording_is_kept_as_old)
{
    shell_ok(RECORD "true && cp tracer.data first && " RECORD
                    "sh -c : && cmp first tracer.data.old");
    shell_ok("! cmp -s first tracer.data && [ $(stat -c %%a tracer.data) = 600 ]");
}

Test(record, bad_input_gets_one_message_and_destroys_nothing)
{
    static const struct {
        const char *arguments;
        int status;
        const char *message;
    } cases[] = {
        {"no-such-program", 127, "not in PATH"},
        {"./no-interpreter", 127, "interpreter is missing"},
        {"./plain", 126, "chmod +x"},
        {"/", 126, "is a folder"},
        {"", 125, "nothing to record"},
        {"-e cpu-clok true", 125, "did you mean 'cpu-clock'"},
        {"--duraton 1 true", 125, "did you mean '--duration'"},
        {"--duration 0 true", 125, "above zero"},
        {"-F 0 true", 125, "whole number"},
        {"-F 10 -c 10 true", 125, "drop one"},
        {"--call-graph dwarf,70000 true", 125, "65528"},
        {"--call-graph stack true", 125, "is not dwarf"},
        {"--filter main true", 125, "applies to a hardware trace"},
        {"--snapshot 64M true", 125, "write --snapshot=64M"},
        {"--trigger main:20 true", 125, "with a unit"},
        {"--trigger no_such_function:20ms true", 125, "--trigger: "},
        {"-D -1 true", 125, "nothing would resume"},
        {"-D 20-10 true", 125, "ascending ranges"},
        {"--control plain true", 125, "is not fifo:"},
        {"--control fifo:plain true", 125, "is not a FIFO"},
        {"--control fifo:missing true", 125, "mkfifo"},
        {"--control fd:77 true", 125, "77 is not open"},
        {"--trace=lbr true", 125, "not pt, coresight or emulated"},
        {"--trace -F 99 true", 125, "-F applies to samples"},
        {"--trace --call-graph fp true", 125, "--call-graph applies to samples"},
        {"--trace=emulated -p 2147483647", 125, "-p needs trace hardware"},
        {"--trace=emulated --filter main true", 125, "--filter needs trace hardware"},
        {"-b --call-graph lbr true", 125, "drop one"},
        {"-b -e cpu-clock true", 125, "-b needs"},
        {"-p 2147483647", 125, "no process"},
        {"-o missing/x true", 125, "cannot create missing/x"},
        {"-o . true", 125, "is a folder"},
        {"-o - true", 125, "standard output"},
    };
    shell_ok("echo new >tracer.data; echo old >tracer.data.old; echo >plain; "
             "echo '#!/no/such' >no-interpreter; chmod +x no-interpreter");
    const char *snapshot = "ls -A; cat tracer.data tracer.data.old";
    const char *before = shell_ok("%s", snapshot).out;
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const struct outcome outcome = shell("tracer record %s", cases[i].arguments);
        cr_assert_eq(outcome.status, cases[i].status, "%s: %s", cases[i].arguments, outcome.err);
        assert_contains(outcome.err, cases[i].message);
        cr_assert_eq(count_lines(outcome.err), 1, "%s", outcome.err);
        cr_assert_str_eq(shell_ok("%s", snapshot).out, before);
    }
}

Test(record, without_hardware_a_plain_trace_is_emulated_and_a_named_one_refused)
{
    if (shell("ls " PMU_FOLDER " | grep -E 'intel_pt|cs_etm'").status == 0)
        skip_test("this machine has trace hardware");
    struct outcome outcome = shell("tracer record --trace=pt true");
    cr_assert(outcome.status == 125 && count_lines(outcome.err) == 1);
    assert_contains(outcome.err, "no Intel PT (");
    outcome = shell("tracer record --trace --filter main true");
    cr_assert_eq(outcome.status, 125);
    assert_contains(outcome.err, "--filter needs trace hardware");

    require_emulator(ARCH_HOST);
    outcome = shell("tracer record --trace false");
    cr_assert_eq(outcome.status, 1, "%s", outcome.err);
    assert_contains(outcome.err, "emulating the program instead");
    cr_assert_not_null(read_recording("tracer.data")->file.metadata.emulator);
}

Test(record, a_full_disk_stops_the_recording_but_not_the_program)
{
    build_program("split.c", "split", "");
    const struct outcome outcome =
        shell("ulimit -f 24; " RECORD "-F 5000 sh -c './split; echo done'");
    cr_assert_eq(outcome.status, 125);
    cr_assert_str_eq(outcome.out, "done\n");
    assert_contains(outcome.err, "make room");
}

Test(record, a_closed_folder_in_path_does_not_hide_that_a_program_is_missing)
{
    require_perf_events();
    const char *user = as_ordinary_user(64103);
    shell_ok("mkdir -m 0 closed && mkdir -m 755 open && echo >open/plain");
    const char *command = test_printf("%s env PATH=closed:open ./tracer record", user);
    const struct outcome missing = shell("%s absent", command);
    const struct outcome plain = shell("%s plain", command);
    shell_ok("rmdir closed");
    cr_assert_eq(missing.status, 127, "%s", missing.err);
    assert_contains(missing.err, "not in PATH");
    cr_assert_eq(plain.status, 126, "%s", plain.err);
}

Test(record, an_ordinary_user_can_record)
{
    build_program("split.c", "split", "");
    shell_ok("%s ./tracer record -e cpu-clock ./split 200", as_ordinary_user(64101));
    assert_share(folded_stacks(""), "main;sixty;spin", 0.3, 0.9);
}

/* The outer recorder holds its buffers while the inner one starts. */
Test(record, two_recorders_fit_without_locked_memory_of_their_own)
{
    build_program("split.c", "split", "");
    const struct outcome outcome = shell("ulimit -l 0; %s ./tracer record -e cpu-clock -o a.data "
                                         "./tracer record -e cpu-clock ./split 100",
                                         as_ordinary_user(64102));
    /* Without root there is no user to spare, and other tests draw on the same allowance. */
    if (outcome.status && (geteuid() != 0 || sysconf(_SC_PAGESIZE) > 4096)) {
        assert_contains(outcome.err, "'ulimit -l' is 0");
        return;
    }
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    assert_share(folded_stacks(""), "main;sixty", 0.2, 1);
    assert_share(folded_stacks("-i a.data"), "main;sixty", 0.05, 1);
}

Test(record, perf_reads_the_same_samples)
{
    static const char *const modes[] = {"-e cpu-clock", "-e cpu-clock --call-graph fp -c 500000",
                                        "-e '{cpu-clock,page-faults}' --call-graph none"};
    require_tool("perf");
    build_program("split.c", "split", "-fno-omit-frame-pointer");
    for (size_t i = 0; i < ARRAY_COUNT(modes); i++) {
        shell_ok("tracer record %s ./split 100", modes[i]);
        const json_t *report = report_json("");
        const uint64_t samples = json_sum(report, "events", "samples");
        cr_assert_gt(samples, 10);
        cr_assert_str_eq(shell_ok("perf script -i tracer.data -F period | awk '{s += $1} END "
                                  "{printf \"%%d %%.0f\", NR, s}'")
                             .out,
                         test_printf("%lu %lu", samples, json_sum(report, "events", "period")));
        cr_assert_str_eq(
            shell_ok(
                "perf report -i tracer.data --stdio --no-group --no-children --no-inline -g none "
                "-F sample,comm | awk '!/^#/ {s += $1} END {printf s}'")
                .out,
            test_printf("%lu", samples));
        if (i == 0)
            assert_contains(shell_ok("perf script -i tracer.data --no-inline -F ip,sym").out,
                            "sixty");
    }
}
