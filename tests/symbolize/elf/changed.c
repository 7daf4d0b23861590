/* Binaries that are not, or no longer, at their recorded paths. */
#include "tests/symbolize/elf/inlined.h"

#define RECORD "tracer record -e cpu-clock:u -F 4000"
#define PERF_RECORD \
    "perf record -q -N -e cpu-clock:u -F 4000 --call-graph dwarf --user-callchains -o tracer.data"

/* Keeps a process alive until the recorder has looked at it, however busy the machine is. */
#define UNTIL_STORED(name)                                               \
    "until tracer export --format folded -o - --thread " name " 2>&1 | " \
    "grep -E \"[[;]" name "|;main;\" >/dev/null; do sleep 0.1; done"

static const char *const id_flags[] = {"-Wl,--build-id", "-Wl,--build-id=none"};

/* The same code under other names, so that a wrong file would give plausible stacks. */
static void build_two(const char *flags)
{
    require_perf_events();
    build_program("inlined.c", "old", flags);
    build_program("inlined.c", "new", test_printf("%s -Douter=other", flags));
    shell_ok("rm -f prog tracer.data && cp old prog");
}

static void assert_refused(const char *why)
{
    const struct outcome outcome = shell_ok("tracer report");
    assert_contains(outcome.err, why);
    assert_lacks(outcome.out, "other");
}

Test(changed, after_recording)
{
    for (size_t i = 0; i < ARRAY_COUNT(id_flags); i++) {
        build_two(id_flags[i]);
        sample_stacks("./prog");
        shell_ok("rm prog && cp old prog");
        assert_fully_named("");
        shell_ok("cp new prog && touch -r old prog");
        assert_refused("prog is not the build that was recorded");
        shell_ok("mkdir -p saved && cp new saved/prog");
        assert_lacks(folded_stacks("--symfs saved"), "other");
        shell_ok("cp old saved/prog && rm prog");
        assert_refused("missing binary");
        assert_fully_named("--symfs saved");
    }
}

/* The first build may be gone before the recorder looks. Its samples must not get other names. */
static void assert_builds_stay_apart(void)
{
    const char *folded = folded_stacks("");
    const double share =
        (double)folded_weight(folded, ";other") / (double)folded_weight(folded, ".");
    cr_assert(share > 0.05 && share < 0.6, "%.2f of:\n%s", share, folded);
    if (!folded_weight(folded, ";outer"))
        assert_contains(shell_ok("tracer report").err, "no names for prog");
}

Test(changed, while_recording)
{
    const char *const replacements[] = {"cp new prog", "rm prog; cp new prog"};
    for (size_t i = 0; i < 4; i++) {
        build_two(id_flags[i / 2]);
        shell_ok(RECORD " -- sh -c './prog; ./prog; ./prog; %s; ./prog'", replacements[i % 2]);
        assert_builds_stay_apart();
    }
}

/* The last build is too large to be copied in advance. */
Test(changed, after_the_recorder_has_seen_it)
{
    require_perf_events();
    const char *const cases[][2] = {{id_flags[0], "cp new prog"},
                                    {id_flags[1], "cp new prog"},
                                    {id_flags[0], "rm prog"},
                                    {id_flags[1], "mv new prog"}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        build_program("split.c", "prog", cases[i][0]);
        build_program("split.c", "new", test_printf("%s -Dsixty=other", cases[i][0]));
        if (i + 1 == ARRAY_COUNT(cases))
            shell_ok("truncate -s 33M prog");
        shell_ok("rm -f tracer.data; " RECORD
                 " -- bash -c './prog 100000 & " UNTIL_STORED("prog") "; kill $!; wait; %s'",
                 cases[i][1]);
        assert_share(folded_stacks("--thread prog"), TO_MAIN "sixty;spin", 0.7, 1);
    }
}

Test(changed, not_at_all_costs_no_room)
{
    build_two(id_flags[0]);
    shell_ok(RECORD " -- sh -c './prog; touch prog' && rm prog");
    assert_refused("missing binary");
}

static void build_loader(const char *flags)
{
    require_perf_events();
    build_program("names/loader.c", "loader", test_printf("%s -ldl", flags));
    build_program("names/loaded.c", "loaded.so", test_printf("%s -shared -fPIC", flags));
    build_program("names/loaded.c", "loaded", flags);
}

/* The loader runs until the recorder has stored samples of it, and so has looked at it. */
static void record_loader(const char *tracer, const char *arguments)
{
    shell_ok("rm -f tracer.data; %s record -e cpu-clock:u -F 4000 -- ./loader %s & "
             "until tracer export --format folded -o - 2>/dev/null | "
             "awk '{ sum += $NF } END { exit sum < 1e8 }'; do sleep 0.1; done; "
             "touch stop; wait $!; rm stop",
             tracer, arguments);
}

Test(changed, loaded_from_a_memfd)
{
    for (size_t i = 0; i < ARRAY_COUNT(id_flags); i++) {
        build_loader(id_flags[i]);
        record_loader(i ? test_printf("%s ./tracer", as_ordinary_user(60431)) : "tracer",
                      "dlopen loaded.so");
        assert_share(folded_stacks(""), "main;(.*;)?outer;spin", 0.7, 1);
        record_loader("tracer", "exec loaded");
        assert_share(folded_stacks(""), TO_MAIN "outer;spin", 0.7, 1);
    }
}

Test(changed, deleted_as_soon_as_it_is_loaded)
{
    const char *const linkers[] = {"", shell("command -v ld.lld").status ? "" : "-fuse-ld=lld"};
    for (size_t i = 0; i < ARRAY_COUNT(linkers); i++) {
        build_loader(test_printf("-Wl,--build-id %s", linkers[i]));
        const char *tracer = test_printf("%s ./tracer", as_ordinary_user(60432));
        shell_ok(
            "mkdir -p saved && mkdir -pm 777 open && cp loaded.so open && mv loaded.so saved/lib");
        record_loader(tracer, "unlink open/loaded.so");
        assert_share(folded_stacks(""), "main;(.*;)?outer;spin", 0.7, 1);
        assert_contains(shell_ok("tracer report --lines --symfs saved").out, "loaded.c:");
    }
}

/* Nothing proves it in such a recording, but only a library can have been unloaded. */
Test(changed, onto_anonymous_pages_in_perfs_recordings)
{
    require_tool("perf");
    build_loader("");
    build_program("names/loader.c", "whole",
                  test_printf("-rdynamic -ldl -DIS_LINKED_IN %s",
                              project_path("tests/programs/names/loaded.c")));
    const char *const commands[] = {"./whole copy ''", "./loader copy ./loaded.so"};
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++) {
        shell_ok("touch stop && " PERF_RECORD " -- %s", commands[i]);
        const struct outcome outcome = shell_ok("tracer export --format folded -o -");
        assert_contains(outcome.out, i ? ";[anonymous] " : ";outer;spin ");
        cr_assert_eq(text_contains(outcome.err, "where loaded.so was mapped"), i == 1);
    }
}

Test(changed, copied_onto_anonymous_pages)
{
    build_loader("");
    record_loader("tracer", "copy ./loaded.so");
    assert_share(folded_stacks(""), "main;(.*;)?outer;spin", 0.7, 1);
    shell_ok("rm -f tracer.data; ./loader copy ./loaded.so & trap 'touch stop' EXIT; "
             "until grep -q 'r-xp 00000000 00:00 0 *$' /proc/$!/maps; do "
             "sleep 0.01; done; " RECORD " -p $! -- sh -c '" UNTIL_STORED("loader") "'");
    assert_share(folded_stacks(""), "outer;spin", 0.7, 1);
}

Test(changed, into_other_code_at_the_same_address)
{
    build_loader("");
    record_loader("tracer", "reuse ./loaded.so");
    const char *folded = folded_stacks("");
    assert_share(folded, "\\[anonymous\\]$", 0.5, 1);
    assert_lacks(folded, "spin");
}

Test(changed, in_perfs_recordings)
{
    require_tool("perf");
    for (size_t i = 0; i < ARRAY_COUNT(id_flags); i++) {
        build_two(id_flags[i]);
        shell_ok(PERF_RECORD " -- ./prog");
        assert_fully_named("");
        shell_ok("cp new prog && touch -r tracer.data -d '+1 second' prog");
        assert_refused(i ? "prog has changed" : "prog is not the build");

        shell_ok("cp old prog && " PERF_RECORD
                 " -- sh -c './prog; ./prog; ./prog; cp new next; mv next prog; ./prog'");
        const char *folded = folded_stacks("");
        assert_share(folded, ";other", 0, 0.6);
        assert_contains(shell_ok("tracer report").err, "no names for prog");
    }
}

Test(changed, before_attaching)
{
    for (size_t i = 0; i < ARRAY_COUNT(id_flags); i++) {
        require_perf_events();
        build_program("split.c", "prog", id_flags[i]);
        build_program("split.c", "new", test_printf("%s -Dsixty=other", id_flags[i]));
        shell_ok(
            "rm -f tracer.data; ./prog 100000 & trap \"kill $!\" EXIT; "
            "until [ /proc/$!/exe -ef prog ] && grep -q libc /proc/$!/maps; do sleep 0.01; done; "
            "mv new prog; " RECORD " -p $! -- sh -c '" UNTIL_STORED("prog") "'");
        assert_share(folded_stacks(""), TO_MAIN "sixty;spin", 0.7, 1);
    }
}

Test(changed, in_a_container_that_has_gone)
{
    require_perf_events();
    if (shell("mkdir root && unshare -Urmpf mount -t tmpfs none root").status)
        skip_test("mount namespaces are not permitted");
    for (size_t i = 0; i < ARRAY_COUNT(id_flags); i++) {
        build_program("split.c", "prog", id_flags[i]);
        build_program("split.c", "root/prog", test_printf("%s -Dsixty=other", id_flags[i]));
        split_off_debug_file("prog");
        shell_ok("rm -f tracer.data && " RECORD " -- unshare -Urmpf sh -c '"
                 "mount -t tmpfs none root && mv prog prog.debug root && "
                 "{ root/prog 100000 & } && " UNTIL_STORED("prog") "'");
        const char *folded = folded_stacks("--thread prog");
        assert_share(folded, TO_MAIN "sixty;spin", 0.7, 1);
        assert_contains(shell_ok("tracer report --lines --thread prog").out, "spin.h");
    }
    require_tool("perf");
    assert_contains(shell_ok("perf script -i tracer.data -F comm").out, "prog");
}
