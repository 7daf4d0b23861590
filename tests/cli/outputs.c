/* No result takes a recording's place, and an interrupted command leaves things as they were. */
#include "core/base/text.h"
#include "tests/support/fixtures.h"
#include "tests/support/sources.h"

#include <signal.h>
#include <unistd.h>

static void record(void)
{
    shell_ok("%s ./endings work 100", prepare(SAMPLED));
    unsetenv("DISPLAY");
    unsetenv("WAYLAND_DISPLAY");
}

TestSuite(outputs, .init = record);

static const char *contents(void)
{
    return shell_ok("find . -type f ! -name .stdout ! -name .stderr | sort | xargs cksum").out;
}

static void assert_refused(const char *command, const char *reason)
{
    const char *before = contents();
    const struct outcome outcome = shell("%s", command);
    cr_assert(outcome.status == 2 || outcome.status == 125, "%s: %s", command, outcome.err);
    assert_contains(outcome.err, reason);
    cr_assert_str_eq(contents(), before, "%s", command);
}

/* The missing input and the file "ran" would show work that is done before the refusal. */
static void assert_no_result_replaces(const char *path, const char *reason)
{
    assert_refused(test_printf("tracer export -i absent -o %s", path), reason);
    assert_refused(test_printf("tracer view -i absent -o %s", path), reason);
    assert_refused(test_printf("tracer stat -e task-clock -o %s touch ran", path), reason);
}

Test(outputs, no_result_replaces_a_recording_of_any_kind)
{
    shell_ok("cp tracer.data other; ln other hard; ln -s other soft; head -c 20 other >cut; "
             "echo 2ELIFREP >swapped; tracer pack -o packed");
    static const char *const paths[] = {"other", "hard", "cut", "swapped", "packed"};
    for (size_t i = 0; i < ARRAY_COUNT(paths); i++)
        assert_no_result_replaces(paths[i], test_printf("%s is a recording", paths[i]));
    assert_no_result_replaces("soft", "soft is a symbolic link");
    assert_no_result_replaces("/dev/fd/5 5>>other", "/dev/fd/5 is a recording");
}

Test(outputs, nor_does_one_under_its_default_name)
{
    shell_ok("for end in speedscope.json svg packed.data; do cp tracer.data tracer.$end; done");
    assert_refused("tracer export", "tracer.speedscope.json is a recording");
    assert_refused("tracer view", "tracer.svg is a recording");
    assert_refused("tracer pack", "tracer.packed.data is a recording");
}

Test(outputs, the_recordings_of_perf_are_safe_too)
{
    require_tool("perf");
    shell_ok("record='perf record -N -e cpu-clock:u'; $record -o file true && "
             "$record -o - true >piped && $record --threads -o folder true");
    assert_no_result_replaces("file", "file is a recording");
    assert_no_result_replaces("piped", "piped is a recording");
    assert_no_result_replaces("folder/data.0", "is part of a recording");
    assert_refused("tracer pack -o folder/data.0", "is part of a recording");
    assert_refused("tracer record -o folder/data touch ran", "is part of a recording");
    assert_contains(shell("tracer export -o folder").err, "Is a directory");
    shell_ok("tracer pack -i folder/ && test -s folder.packed.data");
    shell_ok("tracer export -o folder/data.json && tracer export -o folder/data.json");
}

Test(outputs, a_file_that_cannot_be_read_may_be_a_recording)
{
    shell_ok("cp tracer.data closed && chmod 0 closed");
    const struct outcome outcome =
        shell("%s ./tracer stat -e task-clock -o closed true", as_ordinary_user(64117));
    assert_contains(outcome.err, "may be a recording");
    shell_ok("chmod 600 closed && cmp closed tracer.data");
}

Test(outputs, stat_spares_a_recording_that_its_program_makes)
{
    assert_contains(shell("tracer stat -e task-clock -o late cp tracer.data late").err,
                    "late is a recording");
    shell_ok("cmp late tracer.data");
}

Test(outputs, pack_displaces_only_its_input_and_its_own_results)
{
    shell_ok("cp tracer.data other; cp tracer.data notes.old; echo text >notes");
    assert_refused("tracer pack -o other", "other is a recording");
    assert_refused("tracer pack -o notes", "notes.old, which is another recording");
    shell_ok("tracer pack && tracer pack && tracer pack && tracer pack -i other -o other && "
             "cmp other.old tracer.data");
}

Test(outputs, an_export_has_the_format_that_its_ending_means)
{
    static const char *const starts[][2] = {
        {"X.SVG", "<?xml"},       {"x.html", "<!DOCTYPE"},      {"x.Htm", "<!DOCTYPE"},
        {"x.FOLDED", "main;"},    {"x.collapsed", "main;"},     {"x.pprof.gz", "\x1f\x8b"},
        {"x.json", "{\"$schema"}, {"X.Trace.JSON", "{\"traceE"}};
    write_known_recording();
    for (size_t i = 0; i < ARRAY_COUNT(starts); i++) {
        const struct outcome outcome =
            shell_ok("tracer export -o %1$s && head -c 9 %1$s", starts[i][0]);
        cr_assert(text_starts_with(outcome.out, starts[i][1]), "%s: %s", starts[i][0], outcome.out);
        assert_unsaid(outcome.err, " gets ");
    }
    static const char *const refused[] = {"x.png", "x.PDF", "x.csv", "x.json.gz", "x.cpuprofile"};
    for (size_t i = 0; i < ARRAY_COUNT(refused); i++) {
        const struct outcome outcome = shell("tracer export -o %s", refused[i]);
        cr_assert_eq(outcome.status, 2);
        assert_contains(outcome.err, test_printf("does not write %s", strrchr(refused[i], '.')));
        shell_ok("test ! -e %s", refused[i]);
    }
    assert_contains(shell_ok("tracer export -o x.txt").err, "x.txt gets speedscope's JSON");
    assert_contains(shell_ok("tracer export --format speedscope -o x.svg").err, "means another");
    assert_contains(
        shell_ok("env -u DISPLAY -u WAYLAND_DISPLAY tracer view -o V.HTML && cat V.HTML").out,
        "<!DOCTYPE");
}

Test(outputs, earlier_results_are_replaced)
{
    cr_assert_str_eq(shell_ok("umask 027; echo old >out; tracer export -o out && "
                              "tracer view -o out >/dev/null && grep -q '<svg' out && "
                              "tracer stat -e task-clock -o out true && "
                              "grep -c task-clock out && stat -c %%a out")
                         .out,
                     "1\n640\n");
}

static const char *const WRITERS[] = {"export -o out", "view -o out", "pack -o out"};

static void require_strace(void)
{
    require_tool("strace");
    if (shell("strace -o /dev/null true").status != 0)
        skip_test("processes cannot be traced here");
    /* LeakSanitizer needs ptrace itself. */
    setenv("LSAN_OPTIONS", "detect_leaks=0", 1);
}

/* The signal comes with the first write, which is of the result. */
Test(outputs, an_interrupted_command_leaves_nothing_and_the_earlier_result_whole)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGKILL};
    require_strace();
    shell_ok("echo earlier >out");
    const char *before = contents();
    for (size_t i = 0; i < ARRAY_COUNT(WRITERS); i++) {
        for (size_t j = 0; j < ARRAY_COUNT(numbers); j++) {
            const struct outcome outcome =
                shell("strace -y -e trace=write -e inject=write:signal=%d tracer %s; exit $?",
                      numbers[j], WRITERS[i]);
            cr_assert_eq(outcome.status, 128 + numbers[j], "%s", outcome.err);
            assert_lacks(outcome.err, "write(2<");
            cr_assert_str_eq(contents(), before, "%s", WRITERS[i]);
        }
    }
    shell("tracer stat -e task-clock -o out sh -c 'kill -KILL $PPID'");
    cr_assert_str_eq(contents(), before);
}

Test(outputs, a_signal_during_the_renaming_waits_for_its_end)
{
    require_strace();
    for (size_t i = 0; i < ARRAY_COUNT(WRITERS); i++) {
        shell_ok("echo earlier >out; tracer %s; mv out whole; echo earlier >out", WRITERS[i]);
        const char *names = shell_ok("ls -A").out;
        cr_assert_eq(shell("strace -e trace=linkat -e inject=linkat:signal=TERM tracer %s; exit $?",
                           WRITERS[i])
                         .status,
                     128 + SIGTERM);
        cr_assert_str_eq(shell_ok("cmp out whole && ls -A").out, names);
    }
}

/* strace refuses O_TMPFILE, as NFS does. */
Test(outputs, a_file_system_without_nameless_files_gets_the_same_results)
{
    require_strace();
    const char *refusing = "strace -P share/. -e trace=openat -e inject=openat:error=EOPNOTSUPP";
    shell_ok("mkdir share; tracer export -o export; tracer pack -o pack");
    assert_contains(shell_ok("umask 022; %s tracer export -o share/export", refusing).err,
                    "INJECTED");
    shell_ok("%s tracer pack -o share/pack && cmp pack share/pack && cmp export share/export",
             refusing);
    shell_ok("%s %s -o share/data ./endings work 70 && cp share/data tracer.data", refusing,
             prepare(SAMPLED));
    cr_assert_eq(touches(SAMPLED), 70);
    cr_assert_str_eq(shell_ok("cd share; stat -c '%%n %%a' $(ls -A)").out,
                     "data 600\nexport 644\npack 600\n");
}
