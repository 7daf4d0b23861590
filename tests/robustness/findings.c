/* The least inputs for faults in decoding and unwinding, each built here. */
#include "symbolize/unwind/frame_state.h"
#include "tests/emulated/guest.h"
#include "tests/robustness/specimens.h"
#include "tests/support/results.h"
#include "tests/trace/traced.h"

#include <dwarf.h>

/* OpenCSD follows a freed pointer when it takes back an atom that addresses have followed. */
Test(findings, a_misprediction_after_an_address_is_a_gap)
{
    enum {
        HEADER_SIZE = 16 /* A-sync, trace info and trace on */
    };
    /* Atoms, an address as before, and then a misprediction, alone or after a cancel. */
    static const char *const cases[] = {"\xf7\x92\x30", "\xf7\x92\xf7\x2f\x01", "\xf7\x92\xf7\x34",
                                        "\xf7\x92\xf7\xf7\x38"};
    trace_subject(ARCH_ARM64);
    const struct bytes file = read_scratch_file("tracer.data");
    const struct bytes trace = first_trace_in(file);
    AUTO_FREE uint8_t *copy = xcopy(file.data, file.size);
    char *packets = (char *)copy + (trace.data - file.data) + HEADER_SIZE;
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        strncpy(packets, cases[i], trace.size - HEADER_SIZE);
        write_scratch_file("tracer.data", (struct bytes){copy, file.size});
        cr_assert_gt(json_u64(json_object_get(report_json(""), "trace"), "gaps"), 0, "%zu", i);
    }
}

Test(findings, jumps_to_nowhere_on_a_deep_stack_do_not_cost_its_depth_each)
{
    record_traced(ARCH_HOST, "strays.c", "-static", "100000 100000");
    const json_t *report = parse_json(run_capped("report --json").out);
    cr_assert_eq(calls_of(report, "dive"), 100001);
    cr_assert_geq(json_u64(json_named(report, "functions", "three"), "self"), 200000);
}

Test(findings, views_of_a_deep_recursion_do_not_cost_its_square)
{
    record_traced(ARCH_HOST, "strays.c", "-static", "100000 1");
    assert_contains(run_capped("report --callers dive").out, "main");
    assert_contains(run_capped("annotate dive").out, "dive(depth - 1, rounds);");
}

static void append_entry(byte_buffer *section, uint32_t id, const void *body, size_t size)
{
    buffer_append_u32(section, (uint32_t)(sizeof id + size));
    buffer_append_u32(section, id);
    buffer_append(section, body, size);
}

static size_t functions_with_common_entry_of(size_t size)
{
    const uint8_t start[] = {1, 0, 1, 0x78, 16, DW_CFA_def_cfa, 7, 8};
    AUTO_FREE uint8_t *common = xcalloc(size, 1);
    memcpy(common, start, sizeof start);
    AUTO_BUFFER byte_buffer section = {0};
    append_entry(&section, UINT32_MAX, common, size);
    const uint64_t range[] = {0x1000, 0x10};
    append_entry(&section, 0, range, sizeof range);
    CLEANUP(cfi_table_free) struct cfi_table table;
    cfi_table_init(&table, buffer_bytes(&section), 0, true);
    return table.functions.count;
}

Test(findings, unwind_rules_that_functions_share_are_short)
{
    cr_assert_eq(functions_with_common_entry_of(256), 1);
    cr_assert_eq(functions_with_common_entry_of(257), 0);
}

Test(findings, an_unwind_expression_that_loops_ends)
{
    const uint8_t loop[] = {DW_OP_skip, 0xfd, 0xff};
    uint64_t result;
    cr_assert(!cfi_evaluate(&(struct cfi_rule){.expression = loop, .expression_size = sizeof loop},
                            &(struct frame_state){0}, ARCH_X86_64, &(struct stack_dump){0}, NULL,
                            &result));
}
