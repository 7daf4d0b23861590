/* `tracer diff`, on made-up samples and on exact traces of a rebuilt program. */
#include "tests/sampler/emulated/guest.h"
#include "tests/support/fixtures.h"

#include "core/base/text.h"

#include <math.h>

/* Samples of a millisecond in main|hot, main|warm and main|NAME. */
static void write_samples(const char *path, const char *event, int hot, int warm, const char *name)
{
    struct synthetic recording = {0};
    synthetic_event(&recording, event, 0);
    for (int i = 0; i < hot + warm + 2; i++) {
        const char *leaf = i < hot ? "hot" : i < hot + warm ? "warm" : name;
        synthetic_sample(&recording,
                         (struct synthetic_sample){.pid = 1,
                                                   .period = 1000000,
                                                   .kernel_stack = test_printf("main|%s", leaf)});
    }
    synthetic_write(&recording, path);
}

static const json_t *diff_json(const char *arguments)
{
    return parse_json(shell_ok("tracer diff --json %s", arguments).out);
}

static void assert_change(const json_t *owner, const char *key, uint64_t old, uint64_t new,
                          bool is_significant)
{
    const json_t *change = json_object_get(owner, key);
    cr_assert_eq(json_u64(change, "old"), old);
    cr_assert_eq(json_u64(change, "new"), new);
    cr_assert_eq(json_is_true(json_object_get(change, "significant")), is_significant);
}

Test(diff, tells_changes_from_noise)
{
    write_samples("old", "cpu-clock", 598, 400, "before");
    write_samples("new", "cpu-clock", 898, 430, HOSTILE_BYTES);
    const json_t *diff = diff_json("old new");
    assert_change(diff, "total", 1000000000, 1330000000, true);
    assert_change(json_named(diff, "functions", "hot"), "self", 598000000, 898000000, true);
    assert_change(json_named(diff, "functions", "warm"), "self", 400000000, 430000000, false);
    assert_change(json_named(diff, "functions", "main"), "total", 1000000000, 1330000000, true);
    /* Three times the root of 400 + 430 samples. */
    cr_assert_eq(
        json_u64(json_object_get(json_named(diff, "functions", "warm"), "self"), "margin") / 100000,
        864);
    const char *text = shell_ok("tracer diff old new | tr -s ' '").out;
    assert_contains(text, "The total rose by 33.0%.");
    assert_contains(text, "\n+30.0% 598 ms 898 ms +50.2% +30.0% hot [kernel]\n"
                          "~+3.0% 400 ms 430 ms ~+7.5% ~+3.0% warm [kernel]\n");
    assert_contains(text, "~gone ~-0.2% before");
    assert_contains(text, "~new ~+0.2% " HOSTILE_BYTES_SHOWN);
}

Test(diff, gates_on_real_regressions_only)
{
    write_samples("old", "cpu-clock", 598, 400, "rest");
    write_samples("slower", "cpu-clock", 898, 400, "rest");
    write_samples("noisy", "cpu-clock", 640, 420, "rest");
    write_samples("shifted", "cpu-clock", 398, 600, "rest");
    write_samples("longer", "cpu-clock", 1196, 800, "rest");
    const struct outcome slower = shell("tracer diff old slower --fail-above 29%%");
    cr_assert_eq(slower.status, 1);
    assert_contains(slower.err, "the total +30.0%, hot +30.0%");
    assert_contains(slower.out, "hot");
    shell_ok("tracer diff old slower --fail-above 31 && tracer diff slower old --fail-above 0");
    assert_contains(shell_ok("tracer diff old noisy --fail-above 1").err,
                    "could hide in the noise");
    const struct outcome shifted = shell("tracer diff old shifted --fail-above 10 --json");
    cr_assert_eq(shifted.status, 1);
    assert_contains(shifted.out, "\"regressions\":[\"warm\"]");
    cr_assert_eq(shell("tracer diff old longer --fail-above 10").status, 1);
    shell_ok("tracer diff old longer --fail-above 0 --normalize");
}

/* A run for each pair of numbers, in FOLDER/N.data. */
static void write_runs(const char *folder, const int (*samples)[2], size_t count)
{
    shell_ok("mkdir '%s'", folder);
    for (size_t i = 0; i < count; i++)
        write_samples(test_printf("%s/%zu.data", folder, i), "cpu-clock", samples[i][0],
                      samples[i][1], i ? "seldom" : "rest");
}

Test(diff, judges_several_runs_by_their_spread)
{
    write_runs("old", (const int[][2]){{1000, 400}, {1400, 410}, {1200, 390}}, 3);
    write_runs("same", (const int[][2]){{1500, 400}, {1100, 390}, {1600, 410}}, 3);
    write_runs("slower", (const int[][2]){{1200, 700}, {1400, 690}, {1000, 710}, {1200, 700}}, 4);
    const struct outcome single = shell("tracer diff old/0.data same/0.data --fail-above 5");
    cr_assert_eq(single.status, 1);
    assert_contains(single.err, "compare several with --old");
    assert_contains(shell_ok("tracer diff old same --fail-above 5").err, "record more runs");

    const json_t *diff = diff_json("--old old/* --new same/*");
    assert_change(json_named(diff, "functions", "hot"), "self", 1200000000, 1400000000, false);
    /* Student's t for four degrees of freedom, and the variances 200^2 and 70,000. */
    cr_assert_eq(json_u64(json_object_get(json_named(diff, "functions", "hot"), "self"), "margin") /
                     1000000,
                 (uint64_t)(4.604 * sqrt((40000.0 + 70000) / 3)));
    assert_change(json_named(diff, "functions", "seldom"), "self", 1333333, 1333333, false);
    cr_assert_eq(json_array_size(json_object_get(json_object_get(diff, "new"), "runs")), 3);

    const struct outcome slower = shell("tracer diff old slower --fail-above 5 --json");
    cr_assert_eq(slower.status, 1);
    assert_contains(slower.out, "\"regressions\":[\"warm\"]");
    assert_contains(shell_ok("tracer diff old slower").out,
                    "1.60 s of cpu-clock a run (1.40 s to 1.81 s)");
    static const char *const spellings[] = {
        "--new slower/* --old old/*", "--old='old/*.data' --new=slower/", "old/* --new slower",
        "--old old/0.data --new slower/0.data -n 5 slower/[1-3]* --old old/[12].data"};
    for (size_t i = 0; i < ARRAY_COUNT(spellings); i++)
        assert_same_output("tracer diff --json old slower",
                           test_printf("tracer diff --json %s", spellings[i]));
    assert_contains(shell("tracer diff old/* slower/*").err, "--old FILE... --new FILE...");
    assert_contains(shell("tracer diff --old old/*").err, "the new recording is missing");
    assert_contains(shell("tracer diff --old old old/1.data --new same").err, "old runs twice");
}

static void write_callers(const char *path, int under_save)
{
    struct synthetic recording = {0};
    synthetic_event(&recording, "cpu-clock", 0);
    for (int i = 0; i < 500 + under_save; i++) {
        const char *stack = i < 300   ? "main|load|copy|copy|hash"
                            : i < 500 ? "main|index|hash"
                                      : "main|save|copy|hash";
        synthetic_sample(&recording, (struct synthetic_sample){
                                         .pid = 1, .period = 1000000, .kernel_stack = stack});
    }
    synthetic_write(&recording, path);
}

Test(diff, names_the_callers_under_which_a_function_grew)
{
    write_callers("old", 50);
    write_callers("new", 450);
    const json_t *callers =
        json_object_get(json_named(diff_json("old new"), "functions", "hash"), "callers");
    cr_assert_eq(json_array_size(callers), 1);
    assert_change(json_array_get(callers, 0), "self", 50000000, 450000000, true);
    assert_contains(shell_ok("tracer diff old new | tr -s ' '").out,
                    "50.0 ms 450 ms +800.0% hash < copy < save\n");
    assert_lacks(shell_ok("tracer diff new old").out, "What grew");
}

Test(diff, refuses_what_cannot_be_compared)
{
    write_samples("old", "cpu-clock", 5, 5, "rest");
    write_samples("user", "cpu-clock:u", 5, 5, "rest");
    write_samples("other", "page-faults", 5, 5, "rest");
    const struct outcome events = shell("tracer diff old other");
    cr_assert_eq(events.status, 1);
    assert_contains(events.err, "--normalize");
    shell_ok("tracer diff old other --normalize && tracer diff old user");
    cr_assert_eq(shell("tracer diff old").status, 2);
    cr_assert_eq(shell("tracer diff old old --fail-above x").status, 2);
    const struct outcome absent = shell("tracer diff old absent");
    cr_assert_eq(absent.status, 1);
    assert_contains(absent.err, "absent");
    assert_unsaid(absent.err, "-i");
}

static void trace_both_builds(const char *flags)
{
    require_emulator(ARCH_HOST);
    build_guest(ARCH_HOST, "../rebuilt.c", "first", flags);
    build_guest(ARCH_HOST, "../rebuilt.c", "second", test_printf("-DREBUILT %s", flags));
    shell_ok(RECORD_EMULATED " -o old -- ./first && " RECORD_EMULATED " -o new -- ./second");
}

Test(diff, pairs_functions_and_sites_across_a_rebuild)
{
    trace_both_builds("-g");
    const json_t *diff = diff_json("old new");
    const json_t *costly = json_named(diff, "functions", "costly");
    const uint64_t before = json_u64(json_object_get(costly, "self"), "old");
    cr_assert_gt(before, 0);
    assert_change(costly, "self", before, 2 * before, true);

    const json_t *varies = json_array_get(json_object_get(diff, "sites"), 0);
    cr_assert_str_eq(json_text(varies, "function"), "run");
    cr_assert_eq(json_u64(varies, "line"), 301);
    cr_assert_lt(json_u64(varies, "old_line"), 100);
    assert_change(varies, "weight", 1000, 1000, false);
    assert_change(json_named(varies, "targets", "cheap"), "weight", 750, 500, true);
    assert_change(json_named(varies, "targets", "costly"), "weight", 250, 500, true);
    const char *text = shell_ok("tracer diff old new --dispatch | tr -s ' '").out;
    assert_contains(text, "1,000 1,000 = run rebuilt.c:301 2\n");
    assert_lacks(text, "steady");
    cr_assert_eq(shell("tracer diff old new --fail-above 5").status, 1);
    assert_contains(shell_ok("tracer diff old old --fail-above 0").out, "The total is the same.");

    shell_ok("cp old old2 && cp new new2 && cp new new3");
    assert_same_output("tracer diff old new -n 0 | sed '1,/^$/d'",
                       "tracer diff --old old old2 --new new new2 new3 -n 0 | sed '1,/^$/d'");
}

Test(diff, joins_nameless_code_only_if_it_was_rebuilt)
{
    trace_both_builds("-s");
    assert_contains(shell_ok("tracer diff old old --json").out, "first+0x");
    const json_t *diff = diff_json("old new");
    const json_t *joined = json_object_get(json_named(diff, "functions", "[second]"), "self");
    cr_assert_gt(json_u64(joined, "old"), 0);
    cr_assert_gt(json_u64(joined, "new"), json_u64(joined, "old"));
    cr_assert_null(json_named(diff, "functions", "[first]"));
}
