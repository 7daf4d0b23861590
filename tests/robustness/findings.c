/* The least inputs for faults in decoding and unwinding, each built here. */
#include "core/base/text.h"
#include "symbolize/unwind/frame_state.h"
#include "tests/robustness/specimens.h"
#include "tests/sampler/emulated/guest.h"
#include "tests/support/results.h"
#include "tests/symbolize/evidence/trace/traced.h"

#include <dwarf.h>

/* Puts packets in place of those of ./tracer.data, after its first `kept` bytes of trace. */
static void assert_packets_give_a_gap(size_t kept, const char *packets)
{
    const struct bytes file = read_scratch_file("tracer.data");
    const struct bytes trace = first_trace_in(file);
    AUTO_FREE char *copy = xcopy(file.data, file.size);
    strncpy(copy + (trace.data - file.data) + kept, packets, trace.size - kept);
    write_scratch_file("damaged.data", (struct bytes){(const uint8_t *)copy, file.size});
    cr_assert_gt(json_u64(json_object_get(report_json("-i damaged.data"), "trace"), "gaps"), 0,
                 "%zu bytes", strlen(packets));
}

/* Each of these crashes OpenCSD 1.3 if it gets that far. */
Test(findings, damaged_etm_packets_give_a_gap)
{
    enum {
        UP_TO_SYNC = 12,
        UP_TO_TRACE_ON = 16,
        UP_TO_CONTEXT = 30,
    };
    trace_subject(ARCH_ARM64);
    /* Atoms and an address, and then a misprediction, alone or after a cancel. */
    assert_packets_give_a_gap(UP_TO_TRACE_ON, "\xf7\x92\x30");
    assert_packets_give_a_gap(UP_TO_TRACE_ON, "\xf7\x92\xf7\x2f\x01");
    assert_packets_give_a_gap(UP_TO_TRACE_ON, "\xf7\x92\xf7\x34");
    assert_packets_give_a_gap(UP_TO_TRACE_ON, "\xf7\x92\xf7\xf7\x38");
    /* An exception that is committed without its address: outright, and for a false depth. */
    assert_packets_give_a_gap(UP_TO_CONTEXT, "\x06\x05\x2d\x01\xf7");
    assert_packets_give_a_gap(UP_TO_SYNC, "\x01\x04\x7f\x06\x05\x2d\x01\xf7");
    /* An atom at the very last address. The misprediction leaves the decoding to OpenCSD. */
    assert_packets_give_a_gap(UP_TO_CONTEXT, "\xff\x9d\xff\xff\xff\xff\xff\xff\xff\xff\xff\x30");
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

Test(findings, exports_of_a_deep_recursion_are_cut_and_say_so)
{
    static const char *const formats[] = {"pprof", "speedscope",   "perfetto",
                                          "svg",   "svg --invert", "folded"};
    record_traced(ARCH_HOST, "strays.c", "-static", "100000 1");
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++)
        assert_contains(run_capped(test_printf("export --format %s -o out", formats[i])).err,
                        text_starts_with(formats[i], "svg") ? "cuts stacks after 1000 frames"
                                                            : "beyond 2000 they are cut");
    cr_assert_str_eq(shell_ok("awk -F';' 'NF > most { most = NF } END { print most }' out").out,
                     "2000\n");
    assert_contains(shell_ok("grep -o ';dive;[^;]*;three ' out").out, "[deeper frames]");
    cr_assert_eq(strtoull(shell_ok("awk '{ sum += $NF } END { print sum }' out").out, NULL, 10),
                 json_sum(report_json(""), "functions", "self"));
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
