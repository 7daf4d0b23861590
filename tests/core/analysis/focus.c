/* --focus and --hide. */
#include "tests/core/analysis/written.h"
#include "tests/support/fixtures.h"
#include "tests/symbolize/evidence/trace/traced.h"

#define PATTERNS(...)                                                   \
    {                                                                   \
        .items = (const char *[]){__VA_ARGS__},                         \
        .count = sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *) \
    }

#define LOOP "_start@/j/bin/julia|loop" IN_JIT "/app.jl:3"

static const struct written_stack julia_stacks[] = {
    {LOOP, 1},
    {LOOP "|*" IN_JIT "/app.jl:1", 2},
    {LOOP "|ijl_gc_collect" IN_JULIA, 4},
    {LOOP "|qsort@/lib/libc.so.6|less" IN_JIT "/app.jl:2", 8},
    {LOOP "|qsort@/lib/libc.so.6", 16},
    {0},
};

static const char *julia_text(struct query query)
{
    return stacks_text(select_written(julia_stacks, query));
}

Test(focus, keeps_the_stacks_through_any_of_its_functions)
{
    write_known_recording();
    cr_assert_str_eq(folded_stacks("--focus eval"), "main;eval 150\nmain;eval;eval;read 250\n");
    cr_assert_eq(folded_weight(folded_stacks("--focus 'pa*' --focus sweep"), ""), 599);
    cr_assert_eq(json_u64(json_named(report_json("--focus eval"), "functions", "read"), "self"),
                 250);
    assert_contains(shell_ok("tracer report --focus eval").out,
                    "Filtered by --focus eval; the focus has 40.0%");
    cr_assert_str_eq(shell_ok("tracer script --focus read | grep -c cpu-clock").out, "2\n");

    const struct outcome mistyped = shell_ok("tracer report --focus evl");
    assert_contains(mistyped.err, "did you mean 'eval'");
    assert_contains(mistyped.out, "no samples pass the filters");
}

Test(focus, hiding_charges_the_callers_and_keeps_the_callees)
{
    write_known_recording();
    cr_assert_str_eq(folded_stacks("--hide eval --hide parse --hide work --hide sweep"),
                     "main 150\nmain;read 650\nmain;rare 1\n[hidden] 199\n");
    cr_assert_str_eq(folded_stacks("--focus eval --hide eval"), "main 150\nmain;read 250\n");
    cr_assert_str_eq(julia_text((struct query){.hidden = PATTERNS("libc", "libjulia*", "_start")}),
                     "loop 21\nloop;* 2\nloop;less 8\n");
}

Test(focus, takes_headings_and_names_with_the_characters_of_globs)
{
    cr_assert_str_eq(julia_text((struct query){.focused = PATTERNS("\\*")}), "_start;loop;* 2\n");
    cr_assert_str_eq(julia_text((struct query){.focused = PATTERNS("[GC]")}),
                     "_start;loop;ijl_gc_collect 4\n");
    cr_assert_str_eq(
        julia_text((struct query){.focused = PATTERNS("qsort"), .frames = FRAMES_LANGUAGE}),
        "loop;less 8\nloop;[native: libc.so.6] 16\n");
    cr_assert_str_eq(julia_text((struct query){.hidden = PATTERNS("[GC]", "\\[native*"),
                                               .frames = FRAMES_LANGUAGE}),
                     "loop 21\nloop;* 2\nloop;less 8\n");
}

static size_t targets_in(const char *arguments, const char *function)
{
    const json_t *sites = json_object_get(report_json(arguments), "sites");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(sites); i++)
        if (text_contains(json_text(json_array_get(sites, i), "function"), function))
            count += json_array_size(json_object_get(json_array_get(sites, i), "targets"));
    return count;
}

static uint64_t exported_weight(const char *arguments)
{
    const json_t *file = parse_json(shell_ok("tracer export -o - %s", arguments).out);
    return json_sum(file, "profiles", "endValue");
}

Test(focus, a_trace_keeps_true_targets_and_exact_totals)
{
    record_traced(ARCH_HOST, "virtuals.cc", "", "10");
    cr_assert_eq(targets_in("--dispatch --hide 'Sized*'", "by_virtual"), 3);
    cr_assert_eq(targets_in("--dispatch --hide by_virtual", "by_virtual"), 0);
    cr_assert_eq(targets_in("--dispatch --focus by_function", "by_virtual"), 0);
    cr_assert_eq(targets_in("--dispatch --focus 'Sized<2>*'", "by_virtual"), 1);

    const json_t *whole = report_json("");
    const uint64_t called = json_u64(json_named(whole, "functions", "by_virtual"), "total");
    cr_assert_eq(exported_weight("--focus by_virtual"), called);
    const json_t *inlined =
        json_named(whole, "functions", "std::function<void ()>::operator()() const");
    cr_assert(json_is_true(json_object_get(inlined, "inlined")));
    cr_assert_eq(exported_weight("--focus 'std::function*::operator()'"),
                 json_u64(inlined, "total"));
    cr_assert_eq(
        json_u64(json_named(report_json("--hide 'Sized*'"), "functions", "by_virtual"), "self"),
        called);
    assert_contains(shell("tracer export --format llvm --focus main").err, "--module");
}

Test(focus, a_recording_may_be_named_by_position_and_perfs_options_change_nothing)
{
    write_known_recording();
    shell_ok("mv tracer.data moved");
    assert_same_output("tracer report moved --stdio --no-children", "tracer report -i moved");
    assert_same_output("tracer script - <moved", "tracer script -i moved");
    assert_same_output("tracer export moved -o -", "tracer export -i moved -o -");
    shell_ok("tracer pack moved -o packed && tracer view packed --svg -o graph.svg");
    assert_contains(shell_ok("cat graph.svg").out, "sweep");
}
