/* `tracer annotate`, against objdump and against programs whose counts are known. */
#include "tests/sampler/emulated/guest.h"
#include "tests/support/fixtures.h"

#include "core/base/text.h"

static const json_t *annotation(const char *arguments)
{
    const json_t *result = parse_json(shell_ok("tracer annotate --json %s", arguments).out);
    return json_array_get(json_object_get(result, "functions"), 0);
}

/* The first element of `function[list]` whose text has `part`. */
static const json_t *row_with(const json_t *function, const char *list, const char *part)
{
    const json_t *rows = json_object_get(function, list);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (text_contains(json_text(json_array_get(rows, i), "text"), part))
            return json_array_get(rows, i);
    cr_assert_fail("no '%s' in the %s", part, list);
    return NULL;
}

static const char *addresses_of(const json_t *function)
{
    AUTO_BUFFER byte_buffer text = {0};
    const json_t *rows = json_object_get(function, "instructions");
    for (size_t i = 0; i < json_array_size(rows); i++)
        buffer_printf(&text, "%s\n", json_text(json_array_get(rows, i), "address"));
    return test_printf("%s", buffer_text(&text));
}

TEST_BOTH_ARCHS(annotate, counts_runs_and_targets_in_a_trace)
{
    require_emulator(arch);
    build_guest(arch, "../rebuilt.c", "prog", "-g");
    shell_ok(RECORD_EMULATED " -- ./prog");
    const json_t *run = annotation("run");
    const json_t *call = row_with(run, "instructions", arch == ARCH_ARM64 ? "blr x" : "call r");
    cr_assert_eq(json_u64(call, "self"), 1000);
    cr_assert_eq(json_u64(call, "line"), json_u64(row_with(run, "lines", "/* varies */"), "line"));
    cr_assert_eq(json_u64(json_named(call, "targets", "cheap"), "weight"), 750);
    cr_assert_eq(json_u64(json_named(call, "targets", "costly"), "weight"), 250);
    cr_assert_eq(json_array_size(json_object_get(call, "targets")), 2);
    cr_assert_eq(json_u64(row_with(run, "instructions", "ret"), "self"), 1);

    const json_t *report = report_json("");
    const uint64_t beneath = json_u64(json_named(report, "functions", "cheap"), "total") +
                             json_u64(json_named(report, "functions", "costly"), "total");
    cr_assert_eq(json_u64(call, "total"), 1000 + beneath);
    const uint64_t total = json_u64(json_named(report, "functions", "run"), "total");
    cr_assert_eq(json_u64(run, "total"), total);
    cr_assert_eq(json_sum(run, "instructions", "total"), total);
    cr_assert_eq(json_sum(run, "lines", "total"), total);

    const char *objdump = arch == ARCH_ARM64 ? "aarch64-linux-gnu" : "x86_64-linux-gnu";
    cr_assert_str_eq(addresses_of(run),
                     shell_ok("%s-objdump --disassemble=run --no-show-raw-insn prog | "
                              "sed -nE 's/^ +([0-9a-f]+):.*/0x\\1/p'",
                              objdump)
                         .out);
    const char *text = shell_ok("tracer annotate run | tr -s ' '").out;
    assert_contains(text, "\n -> 75.0% 750 cheap\n -> 25.0% 250 costly\n");
    assert_contains(text, "\n -> 100.0% 1,000 steady\n");
    assert_contains(text, " in step\n");
    assert_contains(shell_ok("tracer annotate step").out, "inlined into run");
    cr_assert_str_eq(json_text(row_with(annotation("main"), "instructions",
                                        arch == ARCH_ARM64 ? "bl #" : "call 0x"),
                               "callee"),
                     "run");
}

Test(annotate, charges_samples_to_lines_and_callers)
{
    record_program("inlined.c", "");
    const json_t *inner = annotation("inner");
    const json_t *reported = json_named(report_json(""), "functions", "inner");
    cr_assert_eq(json_u64(inner, "total"), json_u64(reported, "total"));
    cr_assert_eq(json_u64(row_with(inner, "lines", "/* burns */"), "total"),
                 json_u64(inner, "total"));
    const json_t *outer = annotation("outer");
    cr_assert_geq(json_u64(row_with(outer, "lines", "/* calls middle */"), "self"),
                  json_u64(inner, "self"));
    const json_t *call = row_with(annotation("main"), "lines", "/* calls outer */");
    cr_assert_eq(json_u64(call, "total") - json_u64(call, "self"), json_u64(outer, "total"));
    const char *source = shell_ok("tracer annotate outer --source-only").out;
    assert_contains(source, "middle(); /* calls middle */");
    assert_lacks(source, "Instruction");
}

Test(annotate, shows_the_lines_of_inlined_code)
{
    record_program("inlined.c", "");
    const json_t *outer = annotation("outer");
    const json_t *call = row_with(outer, "lines", "/* calls middle */");
    const json_t *middle = row_with(call, "inlined_lines", "/* calls inner */");
    const json_t *inner = row_with(call, "inlined_lines", "/* burns */");
    cr_assert(text_equal(json_text(middle, "name"), "middle") && json_u64(middle, "depth") == 1);
    cr_assert(text_equal(json_text(inner, "name"), "inner") && json_u64(inner, "depth") == 2);
    cr_assert_eq(json_u64(inner, "total"),
                 json_u64(json_named(report_json(""), "functions", "inner"), "total"));
    const char *text = shell_ok("tracer annotate outer | sed 's/^[ 0-9.%%]*//'").out;
    assert_contains(text, "/* calls middle */\n> inlined.c:");
    assert_contains(text, "/* calls inner */\n> inlined.c:6  BURN(50); /* burns */\n");
    assert_contains(strstr(text, "Instruction"), "> inlined.c:6  BURN(50); /* burns */\n");
    assert_contains(shell_ok("tracer annotate outer --json | tr -d ' '").out, "\"inlined_line\":6");
}

Test(annotate, finds_moved_sources_and_escapes_them)
{
    require_perf_events();
    shell_ok("mkdir src && cp '%s'/{inlined.c,spin.h} src && sed -i 's/burns/\033[2J\\xff/' "
             "src/inlined.c && cc -O2 -g src/inlined.c -o prog && "
             "tracer record -e cpu-clock:u -- ./prog && tracer pack -o packed && mv src moved",
             project_path("tests/programs"));
    const struct outcome missing = shell_ok("tracer annotate inner");
    assert_contains(missing.err, "cannot find the source");
    assert_contains(missing.out, "inlined.c:6");
    const struct outcome found = shell_ok("tracer annotate inner --source-dir moved");
    assert_contains(found.out, "BURN(50); /* \\x1b[2J\\xff */");
    assert_contains(shell_ok("tracer annotate inner -i packed").out, "BURN(50);");
    assert_unsaid(found.err, "newer");
    shell_ok("touch -d tomorrow moved/inlined.c");
    assert_contains(shell_ok("tracer annotate inner --source-dir moved").err, "is newer than");
}

Test(annotate, gives_addresses_without_code_and_counts_recursion_once)
{
    write_known_recording();
    const json_t *eval = annotation("eval");
    cr_assert_eq(json_u64(eval, "self"), 150);
    cr_assert_eq(json_u64(eval, "total"), 400);
    const struct outcome outcome = shell_ok("tracer annotate 'rea*'");
    assert_contains(outcome.out, " 40.00%          ffffffff81");
    assert_contains(outcome.err, "machine code of read is not at hand");
}

Test(annotate, refuses_what_it_cannot_show)
{
    write_known_recording();
    cr_assert_eq(shell("tracer annotate").status, 2);
    cr_assert_eq(shell("tracer annotate eval parse").status, 2);
    const struct outcome mistyped = shell("tracer annotate evel");
    cr_assert_eq(mistyped.status, 1);
    assert_contains(mistyped.err, "did you mean 'eval'");
    assert_contains(shell("tracer annotate eval --thread collector").err, "no sample that passes");
}

Test(annotate, shows_generated_code_from_the_recording_alone)
{
    require_emulator(ARCH_HOST);
    build_program("toy_jit.c", "toy", "");
    shell_ok(RECORD_EMULATED " -- ./toy dump count && rm jit-*.dump");
    const json_t *generated = annotation("first");
    const bool is_arm = ARCH_HOST == ARCH_ARM64;
    const json_t *start = row_with(generated, "instructions", is_arm ? "subs x0" : "dec rdi");
    const json_t *loop = row_with(generated, "instructions", is_arm ? "b.ne" : "jnz");
    assert_contains(json_text(loop, "text"), json_text(start, "address"));
    const json_t *reported = json_named(report_json(""), "functions", "first");
    cr_assert_eq(json_u64(row_with(generated, "instructions", "ret"), "self"),
                 json_u64(reported, "calls"));
    cr_assert_eq(json_sum(generated, "instructions", "self"), json_u64(reported, "self"));
}
