/* Samples that threads unwind ahead of their turn get the stacks that one thread gives them. */
#include "tests/sampler/scripts/support.h"
#include "tests/symbolize/sampled.h"

static void assert_same_for_any_jobs(const char *file)
{
    const char *const commands[] = {"export --format folded -o -", "report --json"};
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++) {
        const char *command = test_printf("2>&1 tracer %s -i %s", commands[i], file);
        for (int jobs = 2; jobs <= 5; jobs += 3)
            assert_same_output(test_printf("%s --jobs 1", command),
                               test_printf("%s --jobs %d", command, jobs));
    }
}

/* The second program may get the addresses of the first, in the same process. */
Test(shards, stacks_are_the_same_across_forks_and_execs)
{
    require_perf_events();
    build_program("split.c", "split", "-no-pie");
    build_program("stacks/ladder.c", "ladder", "-no-pie -fomit-frame-pointer");
    shell_ok("tracer record -e cpu-clock:u -F 10000 -- sh -c './split 100 & exec ./ladder'");
    assert_stacks(folded_stacks("--jobs 3"), "at_bottom;spin", "descend;at_bottom;spin");
    assert_same_for_any_jobs("tracer.data");
}

Test(shards, script_frames_are_woven_into_the_same_places)
{
    require_perf_events();
    shell_ok("tracer record -e cpu-clock:u -F 10000 %s %s 0.3", require_interpreter("python3"),
             copy_script("split.py"));
    assert_same_for_any_jobs("tracer.data");
}

Test(shards, lua_frames_are_woven_at_their_turn)
{
    require_perf_events();
    shell_ok("tracer record -e cpu-clock:u -F 10000 %s %s 0.3", require_interpreter("lua5.4"),
             copy_script("split.lua"));
    assert_same_for_any_jobs("tracer.data");
}

Test(shards, stacks_are_joined_alike)
{
    require_perf_events();
    build_program("stacks/deep.c", "deep", "-fomit-frame-pointer");
    shell_ok("tracer record -e cpu-clock:u -F 10000 -- ./deep phases");
    cr_assert_gt(json_sum(report_json("--jobs 3"), "events", "joined"), 0);
    assert_same_for_any_jobs("tracer.data");
}

/* The thread that reads ahead must stop short of it, and leave the notice to its turn. */
Test(shards, damage_in_a_compressed_recording_is_met_at_the_same_place)
{
    require_perf_events();
    shell_ok("tracer record -e cpu-clock:u -F 10000 %s %s 0.5", require_interpreter("python3"),
             copy_script("split.py"));
    /* More than a record, from the middle of the data section. */
    shell_ok("dd if=/dev/zero of=tracer.data bs=70000 count=1 conv=notrunc oflag=seek_bytes "
             "seek=$(od -An -tu8 -j40 -N16 tracer.data | awk '{ print $1 + int($2 / 2) }')");
    assert_contains(shell_ok("tracer report --jobs 2").err, "is damaged at offset");
    assert_same_for_any_jobs("tracer.data");
}

/* Its rounds are too small for a batch, and so are gathered. */
Test(shards, an_uncompressed_recording_reads_the_same_even_if_it_is_cut_off)
{
    require_perf_events();
    require_tool("perf");
    build_program("split.c", "split", "");
    shell_ok("perf record -q -N --no-bpf-event -e cpu-clock:u -c 100000 --call-graph dwarf,4096 "
             "--user-callchains -m 128K -- ./split 200");
    assert_same_for_any_jobs("perf.data");
    shell_ok("head -c $(($(wc -c <perf.data) * 2 / 3)) perf.data >cut.data");
    assert_same_for_any_jobs("cut.data");
}
