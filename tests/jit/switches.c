/* What `tracer record` sets for each runtime, seen by scripts that stand in for them. */
#include "tests/support/shell.h"

#define RECORD "tracer record -e cpu-clock:u -o /dev/null"

static void make_stand_ins(void)
{
    require_perf_events();
    shell_ok("printf '#!/bin/sh\\nenv\\n' >show && chmod +x show && "
             "for name in julia mono node java python3.11 python3.13; do cp show $name; done");
}

Test(jit_switches, each_runtime_is_recognized_and_the_setting_is_said)
{
    static const char *const cases[][2] = {
        {"./julia", "ENABLE_JITPROFILING=1"},
        {"./mono", "MONO_ENV_OPTIONS=--jitmap"},
        {"./node", "--perf-prof "},
        {"./java", "-XX:+DumpPerfMapAtExit"},
        {"./python3.13", "PYTHONPERFSUPPORT=1"},
        {"env A=1 nice -n 1 ./python3.13", "PYTHONPERFSUPPORT=1"},
        {"./link", "PYTHONPERFSUPPORT=1"},
        {"./script", "--perf-prof "},
        {"--runtime=java,mono ./show", "MONO_DEBUG=disable_omit_fp"},
    };
    make_stand_ins();
    shell_ok("ln -s python3.13 link; echo '#!/usr/bin/env node' >script; chmod +x script");
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const struct outcome outcome = shell_ok("PATH=$PWD:$PATH " RECORD " %s", cases[i][0]);
        assert_contains(outcome.out, cases[i][1]);
        assert_contains(outcome.err, cases[i][1]);
    }
}

Test(jit_switches, nothing_is_set_for_other_programs_or_on_request)
{
    static const char *const commands[] = {"./show", "./show julia", "./python3.11", "./python3",
                                           "--runtime=none ./julia"};
    make_stand_ins();
    shell_ok("ln -s python3.11 python3");
    const char *filter = "| grep -v '^_=' | sort";
    const char *plain = shell_ok("./show %s", filter).out;
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++) {
        const struct outcome outcome = shell_ok(RECORD " %s %s", commands[i], filter);
        cr_assert_str_eq(outcome.out, plain);
        assert_lacks(outcome.err, "setting");
    }
    assert_contains(shell(RECORD " --runtime=ruby ./show").err, "'ruby' is not julia, mono");
}

Test(jit_switches, the_users_own_settings_stay)
{
    make_stand_ins();
    assert_contains(shell_ok("NODE_OPTIONS=--trace-exit " RECORD " ./node").out,
                    "-native-stack --trace-exit\n");
    assert_contains(shell_ok("PYTHONPERFSUPPORT=0 " RECORD " ./python3.13").out,
                    "PYTHONPERFSUPPORT=0\n");
    assert_contains(shell_ok("JITDUMPDIR=mine " RECORD " ./julia").out, "JITDUMPDIR=mine\n");
}

Test(jit_switches, only_the_files_that_tracer_asked_for_are_removed)
{
    require_perf_events();
    build_program("toy_jit.c", "node", "");
    shell_ok(RECORD " ./node map remap >path && ! test -e \"$(cat path)\"");
    shell_ok(RECORD " --duration 1 ./node dump linger && ! ls jit-*");
    shell_ok("NODE_OPTIONS=--perf-prof " RECORD " ./node dump remap && rm jit-*.dump");
    shell_ok("cp node toy && " RECORD " --runtime=node ./toy dump remap && rm jit-*.dump");

    shell_ok("printf '#!/bin/sh\\nmkdir $JITDUMPDIR/a && touch $JITDUMPDIR/a/b\\n' >julia && "
             "chmod +x julia && mkdir tmp && TMPDIR=$PWD/tmp " RECORD " ./julia && rmdir tmp");
}
