/* Each page of the browser, beside the report's JSON. */
#include "tests/cli/browser/tmux.h"
#include "tests/sampler/probes/support.h"
#include "tests/symbolize/evidence/compilations.h"
#include "tests/symbolize/evidence/trace/rewrite.h"
#include "tests/symbolize/evidence/trace/traced.h"

TestSuite(browser_pages, .fini = terminal_close);

static void start_wide(const char *arguments)
{
    browser_start(arguments);
    resize(200, 100);
}

static const char *costs_of(const json_t *row, const char *first, const char *second,
                            uint64_t whole)
{
    return test_printf("%s%s", share_in(row, first, whole), share_in(row, second, whole));
}

static const json_t *named(const json_t *object, const char *array_key, const char *name)
{
    const json_t *item = json_named(object, array_key, name);
    cr_assert_not_null(item, "%s has no %s", array_key, name);
    return item;
}

static int line_of(const json_t *row)
{
    return (int)json_u64(row, "line");
}

Test(browser_pages, functions_trees_and_lines_of_a_trace)
{
    record_traced(ARCH_HOST, "virtuals.cc", "-static", "2000");
    const json_t *report = report_json("--tree");
    const uint64_t whole = whole_of(report);
    start_wide("");
    for (size_t i = 0; i < 5; i++) {
        const json_t *row = item_of(report, "functions", i);
        wait_for("%s%s %s", costs_of(row, "self", "total", whole) + 1, count_in(row, "calls"),
                 json_text(row, "name"));
    }

    press("/ by_virtual Enter Enter");
    const json_t *caller = item_of(report_json("--callers by_virtual"), "callers", 1);
    wait_for("Callers, by the line of the call\n%s 2,000 main program virtuals.cc:%d",
             share_in(caller, "total", whole), line_of(caller));
    const char *heaviest = "Sized<3>::area() const";
    wait_for("Callees, by their cost under it\n%s 6,000 %s",
             share_in(named(report, "functions", heaviest), "total", whole), heaviest);

    press("2 / by_function Enter");
    const json_t *node = named(report, "tree", "by_function");
    wait_for("%s 2,000 + by_function", costs_of(node, "total", "self", whole));
    press("i / Sized\\<3 Enter Right");
    const char *self = share_in(named(report, "functions", heaviest), "self", whole);
    wait_for("%s - %s program virtuals.cc:15\n%s + by_virtual", self, heaviest, self);

    press("3 / by_function Enter");
    wait_for("Match 1 of 1, the heaviest first;%s in all", share_in(node, "total", whole));
    press("Enter");
    wait_for("Total%s Self%s Calls 2,000 by_function", share_in(node, "total", whole),
             share_in(node, "self", whole));
    assert_contains(tmux("capture-pane -p"), test_printf("\n[%-198s]\n", "by_function"));
    press("BSpace");
    assert_contains(wait_until_gone("zoom out"), "[by_virtual ");

    press("4");
    const json_t *line = named(report_json("--lines"), "lines", "by_virtual");
    wait_for("%s by_virtual program virtuals.cc:%d", costs_of(line, "self", "total", whole),
             line_of(line));
    browser_quit();
}

Test(browser_pages, a_site_leads_to_its_targets_source_and_instructions_and_back)
{
    record_traced(ARCH_HOST, "virtuals.cc", "-static", "2000");
    const json_t *report = report_json("--dispatch");
    const uint64_t whole = whole_of(report);
    const json_t *site = site_marked(report, "shapes[i]->area");
    start_wide("");
    press("5 / by_virtual Enter");
    wait_for(" 3 12,000%s", share_in(site, "cost", whole));
    press("Enter");
    wait_for("The site: shapes[i]->area();");
    for (size_t i = 0; i < 3; i++) {
        const json_t *target = item_of(site, "targets", i);
        wait_for("%s%s%s %.1f %s", share_in(target, "weight", 12000), count_in(target, "weight"),
                 share_in(target, "cost", whole),
                 (double)json_u64(target, "cost") / (double)json_u64(target, "weight"),
                 json_text(target, "name"));
    }

    press("Enter");
    wait_for("Dispatch > Targets > virtuals.cc\n");
    const json_t *annotated = item_of(
        parse_json(shell_ok("tracer annotate 'Sized<3>::area' --json").out), "functions", 0);
    const json_t *lines = json_object_get(annotated, "lines");
    size_t checked = 0;
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const json_t *line = json_array_get(lines, i);
        if (line_of(line) == 19 && ++checked)
            wait_for("%s 19 sink = sink + Number;", costs_of(line, "self", "total", whole));
    }
    cr_assert_eq(checked, 1);

    press("Enter");
    const json_t *first = item_of(annotated, "instructions", 0);
    wait_for("%s 6,000 %s %s", costs_of(first, "self", "total", whole),
             json_text(first, "address") + strlen("0x"), json_text(first, "text"));
    press("BSpace BSpace Up Enter");
    wait_for("26 - shapes[i]->area();\n -> 50.0%% Sized<3>::area() const");
    press("Enter");
    wait_for("Targets > virtuals.cc > Instructions");
    wait_for("\n -> 16.7%% Sized<1>::area() const");
    press("BSpace BSpace BSpace");
    assert_contains(wait_until_gone("Targets >"), "Dispatch");
    browser_quit();
}

Test(browser_pages, handlers_from_a_trace)
{
    record_traced(ARCH_HOST, "machine.c", "-static", "");
    const json_t *report = report_json("--dispatch");
    const json_t *interpreters = json_object_get(report, "interpreters");
    size_t index = 0;
    while (!json_named(item_of(report, "interpreters", index), "handlers", "HALVE"))
        index++;
    const json_t *interpreter = json_array_get(interpreters, index);
    const json_t *handler = named(interpreter, "handlers", "HALVE");
    start_wide("");
    press("6 / HALVE Enter Right");
    wait_for("%s 5%s", share_in(handler, "weight", json_u64(interpreter, "weight")),
             share_in(handler, "cost", whole_of(report)));
    wait_for(" 4 then HALVE");
    press("Enter");
    wait_for("\nCASE(HALVE): sink /= 2; NEXT;");
    browser_quit();
}

Test(browser_pages, a_script_has_lines_handlers_and_a_choice_of_frames)
{
    require_perf_events();
    require_tool("lua5.4");
    shell_ok(
        "printf 'local function churn()\\nlocal n = 0\\nfor i = 1, 2e7 do n = n + i %%%% 7 end\\n"
        "end\\nchurn()\\n' >a.lua; tracer record -e cpu-clock:u -- lua5.4 a.lua");
    const json_t *report = report_json("--dispatch");
    const uint64_t whole = whole_of(report);
    const json_t *sampled = json_object_get(item_of(report, "interpreters", 0), "sampled");
    const json_t *handler = item_of(sampled, "parts", 0);
    start_wide("");
    press("6");
    wait_for("%s%s", share_in(handler, "cost", json_u64(sampled, "cost")),
             costs_of(handler, "cost", "self", whole));
    wait_for(" %s", json_text(handler, "name"));
    if (json_array_size(json_object_get(report, "scripts")) == 0) {
        note_skip("this kernel lets nobody read a sleeping thread");
        return;
    }
    press("4");
    wait_for("%s churn a.lua:3",
             share_in(item_of(report_json(""), "user_lines", 0), "weight", whole) + 1);
    press("Enter Enter");
    wait_for("3 - for i = 1, 2e7 do");
    wait_for(" in MODK");
    press("1 m");
    wait_for("--frames language");
    assert_lacks(wait_until_gone("lua_pcallk"), "libc.so");
    press("m");
    assert_lacks(wait_for("--frames native"), "churn");
    browser_quit();
}

Test(browser_pages, compilations)
{
    write_compilations("tracer.data");
    const json_t *report = report_json("--compile");
    browser_start("");
    resize(120, 24);
    press("6");
    for (size_t i = 0; i < 3; i++) {
        const json_t *method = item_of(report, "methods", i);
        wait_for("%s%s%s%s %.5s", share_in(method, "total_ns", json_u64(report, "total_ns")),
                 time_in(method, "total_ns"), time_in(method, "inference_ns"),
                 time_in(method, "codegen_ns"), json_text(method, "name"));
    }
    press("i Right");
    wait_for("71.43%% 100 ms 23.0 ms 70.0 ms - compile outer(::Int64) a.jl:3\n"
             " 5.00%% 7.00 ms 7.00 ms compile inner");
    browser_quit();
}

Test(browser_pages, pauses)
{
    require_breakpoints();
    if (shell("echo '#include <sys/sdt.h>' | cc -E - >/dev/null").status != 0)
        skip_test("there is no sys/sdt.h; install systemtap-sdt-dev");
    build_program("runtimes/probed_mono.c", "mono-sgen", "-s");
    shell_ok("tracer record -- ./mono-sgen");
    const json_t *pause = item_of(report_json("--pauses"), "pauses", 0);
    browser_start("");
    press("6");
    wait_for("%s%s %d %s", time_in(pause, "duration_ns") + 1, time_in(pause, "start_ns"),
             (int)json_u64(pause, "thread"), json_text(pause, "kind"));
    browser_quit();
}

Test(browser_pages, allocations)
{
    require_probes();
    build_probed("allocates", "");
    const json_t *report = record_and_report("--alloc -- ./allocates 3", "--allocs");
    const json_t *line = item_of(report, "lines", 0);
    const char *share = share_in(line, "bytes", json_u64(report, "bytes"));
    start_wide("");
    press("6");
    wait_for("Source\n%s ", share);
    wait_for("B%s %s ", count_in(line, "count"), json_text(line, "function"));
    press("i");
    const json_t *type = item_of(report, "types", 0);
    wait_for("B%s + %s", count_in(type, "count"), json_text(type, "type"));
    browser_quit();
}

Test(browser_pages, probes_lead_to_the_time_of_a_slow_call)
{
    require_probes();
    build_probed("requests", "");
    const json_t *report = record_and_report("--probe serve --off-cpu -- ./requests", "--probes");
    const json_t *probe = named(report, "probes", "serve");
    const json_t *slowest = item_of(probe, "slowest", 0);
    start_wide("");
    press("6");
    wait_for("Probe\n%s ", count_in(probe, "hits"));
    wait_for("%s ", time_in(probe, "max_ns"));
    press("Enter");
    wait_for("%s - at%s in thread", time_in(slowest, "duration_ns"), time_in(slowest, "start_ns"));
    wait_for(" rebuild_index");
    press("Enter");
    const json_t *within = report_json(test_printf(
        "--time %s --thread %d", json_text(slowest, "time"), (int)json_u64(slowest, "thread")));
    wait_for("\n%s of wall-clock", time_in(named(within, "events", "wall-clock"), "period") + 1);
    wait_for("Self Total Function");
    browser_quit();
}

Test(browser_pages, a_trace_with_time_has_a_strip_and_an_event_for_it)
{
    record_traced(ARCH_X86_64, "control.c", "-static", "tails");
    browser_start("");
    press("r");
    wait_for("has no time to choose from");
    browser_quit();

    rewrite_as_hardware_trace((struct rewriting){.has_mtc = true}, "timed.data");
    browser_start("timed.data");
    wait_for("█");
    press("r 0,300us Enter");
    const json_t *early = report_json("timed.data --time 0,300us");
    cr_assert_lt(whole_of(early), whole_of(report_json("timed.data")));
    wait_for("\n%s instructions", count_in(json_object_get(early, "trace"), "instructions") + 1);
    press("e Down Enter");
    wait_for("\n%s of time",
             time_in(named(report_json("timed.data --time 0,300us --event time"), "events", "time"),
                     "period") +
                 1);
    browser_quit();
}
