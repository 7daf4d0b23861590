/* The browser's keys and filters, and its care for the terminal. */
#include "core/base/hash.h"
#include "tests/cli/browser/tmux.h"
#include "tests/support/fixtures.h"
#include "tests/symbolize/evidence/trace/traced.h"

#include <signal.h>

TestSuite(browser_keys, .fini = terminal_close);

#define TITLES "Function Module\n"

Test(browser_keys, search_sort_focus_hide_and_undo)
{
    write_known_recording();
    browser_start("");
    wait_for(TITLES " 65.00%% 65.00%% read [kernel]\n 19.90%% 19.90%% sweep [kernel]\n"
                    " 15.00%% 40.00%% eval");
    press("s s");
    wait_for("Totalv " TITLES " 80.10%% main [kernel]\n 65.00%% 65.00%% read");
    press("s S");
    wait_for("Functionv Module\n 19.90%% work");
    press("/ EVAL Enter");
    wait_for("Nothing here matches 'EVAL'");
    press("/ 'ev*' Enter Enter");
    wait_for("Callers, by the line of the call\n 40.00%% main [kernel]\n"
             "Callees, by their cost under it\n 25.00%% read");

    press("f");
    wait_for("--focus eval\n");
    wait_for("37.50%% 100.00%% eval");
    press("x");
    wait_for("Nothing of eval passes the filters");
    press("BSpace");
    wait_for("--focus eval --hide eval\n Self Total " TITLES
             " 62.50%% 62.50%% read [kernel]\n 37.50%% 100.00%% main");
    press("u u");
    wait_for("65.00%% 65.00%% read");
    press("u ?");
    wait_for("take back the last of these filters");
    browser_quit();
}

Test(browser_keys, threads_events_and_time)
{
    struct synthetic recording = {.time = NS_PER_SECOND};
    synthetic_event(&recording, "first", 0);
    synthetic_event(&recording, "second", 0);
    synthetic_comm(&recording, 10, 10, "app", true);
    synthetic_comm(&recording, 10, 11, "helper", false);
    synthetic_sample(&recording, (struct synthetic_sample){1, 10, 10, 5, .kernel_stack = "other"});
    for (int i = 1; i <= 64; i++)
        synthetic_sample(&recording,
                         (struct synthetic_sample){0, 10, i <= 16 ? 11 : 10, i <= 32 ? 1 : 8,
                                                   .kernel_stack = i <= 32 ? "early" : "late"});
    synthetic_write(&recording, "tracer.data");
    browser_start("");
    assert_contains(strstr(wait_for("0 s ▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁"), "█"), " 64.0 s\n");
    press("t");
    wait_for("16 ns 16 11 10 helper");
    press("End Enter");
    wait_for("--thread 11\n Self Total " TITLES "100.00%% 100.00%% early");
    press("u e Down Enter");
    wait_for("5 ns of second (1 sample)");
    press("u r NPage NPage NPage Enter NPage Right");
    wait_for("--time 24,34\n");
    press("Enter");
    const json_t *report = report_json("--time 24,34");
    wait_for("%s late",
             share_in(json_named(report, "functions", "late"), "total", whole_of(report)));
    wait_for("(10 samples)");
    press("r 2,1 Enter");
    wait_for("must end after it starts");
    press("r 40s, Enter");
    assert_lacks(wait_for("--time 40s,\n Self"), "early");
    browser_quit();
}

Test(browser_keys, hostile_and_wide_names_stay_in_their_columns)
{
    write_hostile_recording();
    browser_start("");
    wait_for("20.00%% 20.00%% " HOSTILE_BYTES_SHOWN);
    press("t");
    wait_for("#a\\x0a\\x1b<\"");
    press("BSpace 3");
    wait_for("[main ]\n[");
    press("Tab Tab Tab");
    wait_for(HOSTILE_BYTES_SHOWN);
    browser_quit();

    struct synthetic recording = {0};
    synthetic_event(&recording, "cpu-clock", 0);
    const char *const stacks[] = {"abcdefgh", "関数の名", "e\xcc\x81\xf0\x9f\x9a\x80wxyz_"};
    for (size_t i = 0; i < ARRAY_COUNT(stacks); i++)
        synthetic_sample(&recording,
                         (struct synthetic_sample){0, 1, 1, 1, .kernel_stack = stacks[i]});
    synthetic_write(&recording, "wide.data");
    browser_start("wide.data");
    const char *screen = tmux("capture-pane -p");
    const char *gap = strstr(screen, "abcdefgh") + strlen("abcdefgh");
    for (size_t i = 1; i < ARRAY_COUNT(stacks); i++)
        assert_contains(screen,
                        test_printf("%s%.*s[kernel]", stacks[i], (int)strspn(gap, " "), gap));
    press("/ の Enter");
    wait_for("Match 1 of 1");
    browser_quit();

    terminal_run("LC_ALL=C tracer browse wide.data");
    assert_lacks(wait_for("33.33%% ???? [kernel]"), "█");
    browser_quit();
}

Test(browser_keys, colour_is_optional_and_any_size_will_do)
{
    write_known_recording();
    browser_start("");
    assert_contains(tmux("capture-pane -e -p"), "\033[31m");
    resize(20, 5);
    wait_for("Too small");
    resize(44, 12);
    wait_for("1:Functions 2:Tre 3:Fla 4:Lin 5:Dis 6:Sum\n");
    wait_for("65.00%% 65.00%% read");
    browser_quit();

    terminal_run("NO_COLOR=1 tracer browse");
    wait_for("q quit");
    press("3");
    wait_for("[main");
    cr_assert_eq(shell("grep -E $'\\e\\\\[([0-9;]*;)?[34][0-8]' <<'END'\n%s\nEND",
                       tmux("capture-pane -e -p"))
                     .status,
                 1);
    assert_contains(tmux("capture-pane -e -p"), "7m[");
    browser_quit();
}

static void assert_terminal_is_restored(int status)
{
    assert_contains(wait_for("status %d, modes kept", status), "the shell was here");
    cr_assert_str_eq(tmux("display -p '#{alternate_on}#{cursor_flag}#{keypad_cursor_flag}'"),
                     "010\n");
}

Test(browser_keys, the_terminal_is_restored_however_it_ends)
{
    write_known_recording();
    const int signals[] = {SIGTERM, SIGHUP, SIGABRT};
    for (size_t i = 0; i < ARRAY_COUNT(signals); i++) {
        terminal_run("sh -c 'echo $$ >pid; exec tracer browse'");
        assert_lacks(wait_for("q quit"), "the shell was here");
        shell_ok("kill -%d $(cat pid)", signals[i]);
        assert_terminal_is_restored(128 + signals[i]);
    }
    terminal_run("cat tracer.data | tracer browse -");
    wait_for("65.00%% read");
    press("C-c");
    assert_terminal_is_restored(0);

    terminal_run("set -m; tracer browse; echo suspended $(stty -g | grep -c $modes); read; fg");
    wait_for("q quit");
    press("C-z");
    wait_for("suspended 1");
    press("Enter");
    wait_for("65.00%% read");
    browser_quit();
}

Test(browser_keys, without_a_terminal_it_points_to_the_report)
{
    write_known_recording();
    const struct outcome piped = shell("tracer browse");
    cr_assert_eq(piped.status, 1);
    assert_contains(piped.err, "'tracer report'");
    terminal_run("TERM=unheard-of tracer browse");
    assert_contains(wait_for("status 1, modes kept"), "type 'unheard-of'");
    terminal_run("tracer browse absent");
    assert_contains(wait_for("status 1, modes kept"), "No such file");
}

Test(browser_keys, slow_work_shows_progress_and_can_be_cancelled)
{
    write_known_recording();
    build_program("held_threads.c", "held.so", "-shared -fPIC");
    terminal_run("ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=./held.so tracer browse");
    wait_for("q quit");
    shell_ok("touch hold");
    press("f");
    wait_for("Working for");
    press("Escape");
    wait_for("Cancelled");
    press("Down");
    wait_for("\nsweep [kernel]\n");
    press("x Enter");
    wait_for("Esc cancel");
    shell_ok("rm hold");
    assert_lacks(wait_for("--hide sweep\nFunctions > read"), "--focus");
    shell_ok("touch hold");
    press("2");
    wait_for("Working for");
    browser_quit();
}

Test(browser_keys, any_keys_may_be_pressed)
{
    static const char *const keys[] = {
        "Enter", "Enter", "Enter", "Down", "Down", "Down", "Up",   "Left",     "Right",
        "Right", "NPage", "PPage", "Home", "End",  "Tab",  "BTab", "BSpace",   "2",
        "3",     "5",     "6",     "i",    "c",    "v",    "a",    "]",        "n",
        "N",     "s",     "S",     "f",    "x",    "X",    "t",    "e",        "m",
        "u",     "u",     "u",     "'*'",  "+",    "-",    "'?'",  "/ a Enter"};
    record_traced(ARCH_HOST, "machine.c", "-static", "");
    browser_start("");
    for (uint64_t round = 1; round <= 4; round++) {
        const char *words = "";
        for (uint64_t i = 0; i < 100; i++)
            words = test_printf("%s %s", words, keys[hash_combine(round, i) % ARRAY_COUNT(keys)]);
        press(test_printf("Down %s / round%d", words, (int)round));
        wait_for("/round%d_", (int)round);
        press("C-u Enter");
        resize(30 + 15 * (int)round, 6 + 4 * (int)round);
    }
    browser_quit();
}
