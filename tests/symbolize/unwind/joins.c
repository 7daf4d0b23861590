/* Stacks that are deeper than their dumps, and are joined to other samples only where that is
 * right. */
#include "tests/symbolize/sampled.h"

#define TO_BOTTOM TO_MAIN "(descend;){100}at_bottom;spin"
#define ONE_WAY "(left;(descend;){100}under_left|right;(descend;){100}under_right)"
#define RIGHT_CALLERS TO_MAIN ONE_WAY "$"

Test(joins, a_deep_stack_is_as_with_frame_pointers)
{
    build_program("stacks/ladder.c", "ladder", "-fno-omit-frame-pointer");
    assert_stacks(sample_stacks("./ladder"), "at_bottom;spin",
                  "^[^[]*main;(descend;){100}at_bottom;spin");
    assert_lacks(shell_ok("tracer report").out, "joined");

    build_program("stacks/ladder.c", "ladder", "-fomit-frame-pointer");
    assert_stacks(sample_stacks("./ladder"), "at_bottom;spin", TO_BOTTOM);
    const char *text = shell_ok("COLUMNS=200 tracer report").out;
    const json_t *report = report_json("");
    cr_assert_gt(json_sum(report, "events", "joined"), json_sum(report, "events", "samples") / 2);
    assert_contains(text, "%) joined to other samples");
    assert_lacks(text, "--call-graph");

    assert_same_output("tracer export --format folded -o - --jobs 1",
                       "tracer export --format folded -o - --jobs 4 --thread ladder");
    /* No sample of this time shows more than the innermost third. */
    const char *last_tenth =
        test_printf("--time %s,", shell_ok("tracer script | awk '/cpu-clock/ { t[n++] = $3 } END { "
                                           "printf \"%%.6f\", t[int(n * 0.9)] - t[0] }'")
                                      .out);
    assert_stacks(folded_stacks(last_tenth), "at_bottom;spin", TO_BOTTOM);
}

/* Returns the share of the deepest samples that are whole. None may have a wrong caller. */
static double joined_share(const char *way)
{
    const char *folded = sample_stacks(test_printf("./deep %s", way));
    const uint64_t deepest = folded_weight(folded, "under_(left|right)$");
    const uint64_t right = folded_weight(folded, RIGHT_CALLERS);
    cr_assert_gt(deepest, 0);
    cr_assert_eq(
        right + folded_weight(
                    folded, "^\\[truncated];((descend;)+under_(left|right)|(main;)?" ONE_WAY ")$"),
        deepest, "%s:\n%.4000s", way, folded);
    return (double)right / (double)deepest;
}

Test(joins, registers_or_frames_tell_two_callers_apart)
{
    build_program("stacks/deep.c", "deep", "-fomit-frame-pointer");
    cr_assert_gt(joined_share("tagged"), 0.5);
    build_program("stacks/deep.c", "deep", "-O0 -fomit-frame-pointer");
    cr_assert_gt(joined_share("tagged"), 0.5);
}

Test(joins, callers_that_look_alike_share_only_what_lies_below_them)
{
    build_program("stacks/deep.c", "deep", "-fomit-frame-pointer");
    cr_assert_eq(joined_share("alike"), 0);
    assert_stacks(folded_stacks(""), "under_left$", "^\\[truncated];(descend;){100}under_left$");
    assert_contains(shell_ok("COLUMNS=200 tracer report").out, "--call-graph dwarf,65528");
}

Test(joins, long_phases_tell_them_apart)
{
    build_program("stacks/deep.c", "deep", "-fomit-frame-pointer");
    cr_assert_gt(joined_share("phases"), 0.5);
}

Test(joins, a_caller_that_no_sample_reaches_is_not_taken_for_another)
{
    build_program("stacks/deep.c", "deep", "-fomit-frame-pointer");
    /* Now and then a sample does reach it, and then neither caller is joined. */
    for (int tries = 1; joined_share("unseen") == 0; tries++)
        cr_assert_lt(tries, 15);
    cr_assert_gt(folded_weight(folded_stacks(""), TO_MAIN "left;.*under_left$"), 0);
    assert_stacks(folded_stacks(""), "under_right$", "^\\[truncated]");
}

Test(joins, the_largest_dump_is_no_remedy_for_itself)
{
    require_perf_events();
    build_program("stack_shapes.c", "shapes", "-fomit-frame-pointer");
    shell_ok("tracer record -e cpu-clock:u --call-graph dwarf,65528 -- ./shapes 1k 100");
    const char *text = shell_ok("COLUMNS=200 tracer report").out;
    assert_contains(text, "-fno-omit-frame-pointer");
    assert_lacks(text, "--call-graph");
}
