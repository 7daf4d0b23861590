/* Precise samples and branch stacks, as the kernel's drivers for Intel and AMD write them. */
#include "tests/support/made_up.h"

#include "core/base/arch.h"

static struct synthetic recording;

static void assert_precise_stack(struct made_up_sample sample, const char *expected)
{
    made_up_sample(&recording, sample);
    cr_assert_str_eq(made_up_stacks(&recording).out, test_printf("%s 1\n", expected));
}

static void start_precise(void)
{
    made_up_start(&recording)->precise_ip = 2;
}

Test(precise, user_code_before_an_interrupt_in_the_kernel)
{
    start_precise();
    assert_precise_stack(
        (struct made_up_sample){.runtime_address = start_of("ten") + 4,
                                .chain = {KERNEL_MARK, K_ENTRY, USER_MARK, start_of("ten") + 8,
                                          after_call("main", "ten")}},
        "main;ten");
}

Test(precise, the_kernel_before_an_interrupt_in_user_code)
{
    start_precise();
    assert_precise_stack((struct made_up_sample){.runtime_address = K_ENTRY,
                                                 .chain = {USER_MARK, start_of("ten") + 8,
                                                           after_call("main", "ten")}},
                         "main;ten;k_entry");
}

Test(precise, a_call_before_the_interrupt)
{
    start_precise();
    assert_precise_stack(
        (struct made_up_sample){.runtime_address = start_of("ten") + 8,
                                .chain = {USER_MARK, start_of("spin") + 8,
                                          after_call("ten", "spin"), after_call("main", "ten")}},
        "main;ten");
}

Test(precise, a_return_before_the_interrupt)
{
    start_precise();
    assert_precise_stack(
        (struct made_up_sample){.runtime_address = start_of("sixty") + 8,
                                .chain = {USER_MARK, after_call("main", "sixty") + 4}},
        "main;sixty");
}

Test(precise, a_return_and_a_call_before_the_interrupt)
{
    start_precise();
    assert_precise_stack((struct made_up_sample){.runtime_address = after_call("thirty", "spin"),
                                                 .chain = {USER_MARK, start_of("ten") + 4,
                                                           after_call("main", "ten")}},
                         "main;thirty");
}

Test(precise, a_user_address_is_not_the_kernels_whatever_the_mode)
{
    start_precise();
    recording.metadata.machine = ARCH_HOST == ARCH_ARM64 ? "aarch64" : "x86_64";
    assert_precise_stack((struct made_up_sample){.runtime_address = start_of("ten"),
                                                 .misc = PERF_RECORD_MISC_KERNEL},
                         "[unknown]");
}

/* No walk passes through the leaf's address, which other threads must find all the same. */
Test(precise, many_samples_on_several_threads)
{
    start_precise();
    for (int i = 0; i < 200; i++)
        made_up_sample(&recording,
                       (struct made_up_sample){.runtime_address = start_of("ten") + 8,
                                               .chain = {USER_MARK, start_of("spin") + 8,
                                                         after_call("ten", "spin"),
                                                         after_call("main", "ten")}});
    synthetic_write(&recording, "tracer.data");
    cr_assert_str_eq(shell_ok("tracer export --format folded -o - --jobs 3").out, "main;ten 200\n");
}

/* IBS marks its samples as exact without being asked to. */
Test(precise, within_the_kernel)
{
    made_up_start(&recording);
    const uint16_t exact = PERF_RECORD_MISC_KERNEL | PERF_RECORD_MISC_EXACT_IP;
    made_up_sample(&recording,
                   (struct made_up_sample){.runtime_address = K_COPY + 200,
                                           .period = 2,
                                           .misc = exact,
                                           .chain = {KERNEL_MARK, K_READ, K_ENTRY + 300}});
    made_up_sample(&recording, (struct made_up_sample){
                                   .runtime_address = K_READ + 100,
                                   .misc = exact,
                                   .chain = {KERNEL_MARK, K_COPY, K_READ + 110, K_ENTRY + 300}});
    cr_assert_str_eq(made_up_stacks(&recording).out, "k_entry;k_copy 2\nk_entry;k_read 1\n");
}

static void start_with_branches(uint64_t kinds)
{
    struct perf_event_attr *attr = made_up_start(&recording);
    attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
    attr->branch_sample_type = kinds;
}

static struct perf_branch_entry indirect_call(const char *from, const char *to, uint8_t spec)
{
    struct perf_branch_entry entry = {.from = start_of(from) + 4,
                                      .to = start_of(to),
                                      .mispred = spec == PERF_BR_SPEC_WRONG_PATH,
                                      .predicted = spec != PERF_BR_SPEC_WRONG_PATH,
                                      .type = PERF_BR_IND_CALL};
    entry.spec = spec & 3U;
    return entry;
}

Test(wrong_path, is_no_target_and_no_misprediction)
{
    start_with_branches(PERF_SAMPLE_BRANCH_ANY);
    made_up_sample(&recording,
                   (struct made_up_sample){
                       .runtime_address = start_of("main") + 8,
                       .branches = {indirect_call("main", "ten", PERF_BR_SPEC_WRONG_PATH),
                                    indirect_call("main", "sixty", PERF_BR_SPEC_CORRECT_PATH),
                                    indirect_call("main", "thirty", PERF_BR_SPEC_WRONG_PATH),
                                    indirect_call("main", "sixty", PERF_BR_NON_SPEC_CORRECT_PATH),
                                    indirect_call("main", "sixty", PERF_BR_SPEC_NA)}});
    synthetic_write(&recording, "tracer.data");
    const json_t *report = report_json("--dispatch");
    cr_assert_eq(json_u64(json_object_get(report, "branches"), "count"), 3);
    cr_assert_eq(json_u64(json_object_get(report, "branches"), "mispredicted"), 0);
    const json_t *site = json_array_get(json_object_get(report, "sites"), 0);
    cr_assert_eq(json_sum(site, "targets", "weight"), 3);
    cr_assert_eq(json_u64(json_named(site, "targets", "sixty"), "weight"), 3);
    const char *listing = shell_ok("tracer annotate main --json").out;
    assert_contains(listing, "\"name\":\"sixty\"");
    assert_lacks(listing, "\"name\":\"thirty\"");
}

Test(wrong_path, is_no_way_into_a_dispatcher)
{
    start_with_branches(PERF_SAMPLE_BRANCH_ANY);
    struct made_up_sample sample = {
        .runtime_address = start_of("ten"),
        .branches = {indirect_call("spin", "ten", PERF_BR_SPEC_CORRECT_PATH),
                     indirect_call("thirty", "spin", PERF_BR_SPEC_WRONG_PATH),
                     indirect_call("sixty", "spin", PERF_BR_SPEC_CORRECT_PATH)}};
    made_up_sample(&recording, sample);
    synthetic_write(&recording, "tracer.data");
    const char *report = shell_ok("tracer report --dispatch --through spin --json").out;
    assert_contains(report, "sixty");
    assert_lacks(report, "thirty");
}

Test(wrong_path, is_no_caller)
{
    start_with_branches(PERF_SAMPLE_BRANCH_CALL_STACK);
    made_up_sample(&recording,
                   (struct made_up_sample){
                       .runtime_address = start_of("ten"),
                       .branches = {indirect_call("thirty", "ten", PERF_BR_SPEC_WRONG_PATH),
                                    indirect_call("main", "ten", PERF_BR_SPEC_CORRECT_PATH)}});
    cr_assert_str_eq(made_up_stacks(&recording).out, "main;ten 1\n");
}
