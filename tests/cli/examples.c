/* Runs every command under EXAMPLES in the manual. */
#include "tests/support/shell.h"

#include "core/base/memory.h"
#include "core/base/text.h"
#include "tests/sampler/emulated/guest.h"
#include "tests/sampler/probes/support.h"

#include <glob.h>
#include <regex.h>

/* The commands, a line each, without mdoc's markup. */
#define EXTRACT                                                                                   \
    "sed -n '/^\\.Sh EXAMPLES/,/^\\.Sh [^E]/{s/^\\.Dl //p; /^\\.Bd/,/^\\.Ed/{/^\\./!p}}' '%s' | " \
    "sed -E 's/\\\\&//g; s/\\\\e/\\\\/g; s/^\\$ //' | sed -e ':a' -e '/\\\\$/{N; s/\\\\\\n//; "   \
    "ba}'"

/* No example gains privileges, or opens a window. */
#define SETTING "sudo() { \"$@\"; }; unset DISPLAY WAYLAND_DISPLAY; export HOME=$PWD\n"

static bool matches(const char *text, const char *pattern)
{
    regex_t compiled;
    cr_assert_eq(regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB), 0);
    const bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

static bool can_sample(uint64_t hardware_event, uint64_t sample_type)
{
    return can_open_event((struct perf_event_attr){.type = PERF_TYPE_HARDWARE,
                                                   .config = hardware_event,
                                                   .sample_period = 100000,
                                                   .sample_type = sample_type,
                                                   .branch_sample_type = PERF_SAMPLE_BRANCH_ANY,
                                                   .exclude_kernel = 1});
}

/* What the example needs and the machine lacks, or NULL. What tracer says has no part in this. */
static const char *lack_for(const char *example)
{
    static const char *const tools[] = {"perf", "lua5.4", "node", "python3"};
    for (size_t i = 0; i < ARRAY_COUNT(tools); i++)
        if (matches(example, test_printf("(^| )%s ", tools[i])) &&
            shell("command -v %s", tools[i]).status != 0)
            return test_printf("%s is not installed", tools[i]);
    if (matches(example, "cycles|instructions") && !can_sample(PERF_COUNT_HW_CPU_CYCLES, 0))
        return "this machine has no PMU";
    if (matches(example, "record .*-b ") &&
        !can_sample(PERF_COUNT_HW_BRANCH_MISSES, PERF_SAMPLE_BRANCH_STACK))
        return "this machine has no branch stacks";
    if (matches(example, "--trace .*--filter") &&
        shell("ls /sys/bus/event_source/devices | grep -E 'intel_pt|cs_etm'").status != 0)
        return "this machine has neither Intel PT nor CoreSight";
    if (matches(example, "--trace") && !has_emulator(ARCH_HOST))
        return "there is no QEMU that loads plugins";
    if (matches(example, "^sudo ") && !can_set_probes())
        return "this user may not set uprobes, or the kernel has none";
    if (matches(example, "taskset -c 3 ") && shell("taskset -c 3 true").status != 0)
        return "this machine has no fourth CPU";
    return NULL;
}

/* An example that attaches gets a process of the test's own, for a moment. */
static struct outcome run_example(const char *example)
{
    if (!matches(example, "tracer .*(-p|--pid) "))
        return shell(SETTING "%s", example);
    return shell(SETTING "./prog 60 & child=$!; trap 'kill $child' EXIT\n"
                         "eval \"$(sed -E 's/(-p|--pid) (\"?\\$\\([^)]*\\)\"?|\\S+)/-p $child/; "
                         "s/ --duration \\S+//; s/-p \\S+/& --duration 0.2/' <<'END'\n%s\nEND\n)\"",
                 example);
}

/* Later examples of a page may need what an earlier one has recorded. */
static size_t run_page(const char *page)
{
    size_t passed = 0;
    const char *recording_lacks = NULL;
    shell_ok("cp first.data tracer.data");
    for (char *rest = test_keep(xstrdup(shell_ok(EXTRACT, page).out)); rest && *rest;) {
        const char *example = strsep(&rest, "\n");
        const bool reads = !matches(example, "(tracer|perf) (record|stat)");
        const char *lack = reads && recording_lacks ? recording_lacks : lack_for(example);
        if (matches(example, "tracer (record|stat) (.* )?(-a|--all-cpus)( |$)"))
            lack = "the tests do not record the whole machine";
        if (!reads)
            recording_lacks = lack;
        if (lack) {
            note_skip(test_printf("'%s': %s", example, lack));
            continue;
        }
        const struct outcome outcome = run_example(example);
        cr_expect_eq(outcome.status, 0, "%s: '%s' exits %d:\n%s", path_base_name(page), example,
                     outcome.status, outcome.err);
        passed++;
    }
    return passed;
}

Test(examples, of_every_page_work)
{
    require_perf_events();
    build_program("manual.c", "prog", "-pthread");
    shell_ok("echo 'local n = 0 for i = 1, 3e6 do n = n + i %% 7 end' >script.lua\n"
             "echo 'sum(len(str(i)) for i in range(200000))' >script.py\n"
             "echo 'let n = 0; for (let i = 0; i < 3e7; i++) n += i %% 7;' >app.js\n"
             "tracer record -F 4000 -o first.data -- ./prog 3");
    glob_t pages;
    cr_assert_eq(glob(project_path("man/*.[1-8]"), 0, NULL, &pages), 0);
    size_t passed = 0;
    for (size_t i = 0; i < pages.gl_pathc; i++)
        passed += run_page(pages.gl_pathv[i]);
    globfree(&pages);
    cr_assert_geq(passed, 15);
}
