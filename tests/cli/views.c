/* Views, filters and exports of recordings whose every weight is known. */
#include "tests/support/results.h"
#include "tests/support/synthetic.h"

#include "core/base/text.h"
#include "formats/perf/sideband.h"

/* One sample a second. */
static void make_recording(void)
{
    static const struct synthetic_sample samples[] = {
        {.pid = 10, .period = 400, .kernel_stack = "main|parse|read"},
        {.pid = 10, .period = 250, .kernel_stack = "main|eval|eval|read"},
        {.pid = 10, .period = 150, .kernel_stack = "main|eval"},
        {.pid = 10, .tid = 11, .period = 199, .kernel_stack = "work|sweep"},
        {.pid = 10, .period = 1, .kernel_stack = "main|rare"},
        {.pid = 10, .period = 7, .kernel_stack = "main|touch", .event = 1},
    };
    struct synthetic recording = {.metadata.target = "./app input"};
    synthetic_event(&recording, "cpu-clock:k", 0);
    synthetic_event(&recording, "other", 0);
    synthetic_comm(&recording, 10, 10, "app", true);
    synthetic_comm(&recording, 10, 11, "collector", false);
    for (size_t i = 0; i < ARRAY_COUNT(samples); i++)
        synthetic_sample(&recording, samples[i]);
    synthetic_write(&recording, "tracer.data");
}

/* With runs of spaces as one, so that the widths of columns do not matter. */
static const char *report_text(const char *arguments)
{
    return shell_ok("tracer report %s | tr -s ' '", arguments).out;
}

/* "NAME DEPTH SELF TOTAL" for each row. */
static const char *tree_rows(const char *arguments, const char *key)
{
    const json_t *rows = json_object_get(report_json(arguments), key);
    AUTO_BUFFER byte_buffer text = {0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        buffer_printf(&text, "%s %d %d %d,", json_text(row, "name"), (int)json_u64(row, "depth"),
                      (int)json_u64(row, "self"), (int)json_u64(row, "total"));
    }
    return test_printf("%s", buffer_text(&text));
}

Test(views, the_default_report)
{
    make_recording();
    const char *text = report_text("");
    assert_contains(text, "./app input");
    assert_contains(text, "2 threads");
    assert_contains(text, "5 samples of cpu-clock:k");
    assert_contains(text, "other (1 sample)");
    assert_contains(text, " 65.0% 65.0% read [kernel]\n 19.9% 19.9% sweep [kernel]\n"
                          " 15.0% 40.0% eval [kernel]\n");
    assert_contains(strstr(text, "Hottest path"), " 80.1% main [kernel]\n");
    assert_contains(report_text("-n 1"), " 35.0% in 6 more");
}

Test(views, json_fields)
{
    make_recording();
    const json_t *report = report_json("--limit 1");
    cr_assert_str_eq(json_text(report, "target"), "./app input");
    cr_assert_str_eq(json_text(report, "event"), "cpu-clock:k");
    cr_assert_eq(json_u64(report, "duration_ns"), 5 * NS_PER_SECOND);
    cr_assert_eq(json_u64(report, "lost") + json_u64(report, "throttled"), 0);
    cr_assert(json_is_array(json_object_get(report, "warnings")));

    const json_t *event = json_named(report, "events", "cpu-clock:k");
    cr_assert(json_u64(event, "samples") == 5 && json_u64(event, "period") == 1000);
    cr_assert_eq(json_u64(event, "truncated"), 0);
    cr_assert_str_eq(json_text(event, "unit"), "nanoseconds");
    cr_assert_eq(json_u64(json_named(report, "events", "other"), "period"), 7);

    const json_t *thread = json_named(report, "threads", "collector");
    cr_assert(json_u64(thread, "pid") == 10 && json_u64(thread, "tid") == 11);
    cr_assert(json_u64(thread, "samples") == 1 && json_u64(thread, "period") == 199);

    cr_assert_eq(json_array_size(json_object_get(report, "functions")), 7);
    const json_t *recursive = json_named(report, "functions", "eval");
    cr_assert(json_u64(recursive, "self") == 150 && json_u64(recursive, "total") == 400);
    cr_assert_str_eq(json_text(recursive, "module"), "[kernel]");
    cr_assert(json_is_null(json_object_get(recursive, "file")));
}

Test(views, lost_samples_are_shown)
{
    struct synthetic recording = {0};
    synthetic_event(&recording, "cpu-clock", 0);
    synthetic_sample(&recording, (struct synthetic_sample){.pid = 1, .kernel_stack = "main"});
    perf_lost_append(&recording.metadata.events.items[0].attr,
                     &(struct perf_sample_id){.time = recording.time}, 42, &recording.records);
    synthetic_write(&recording, "tracer.data");
    cr_assert_eq(json_u64(report_json(""), "lost"), 42);
    assert_contains(report_text(""), "42 samples lost");
}

Test(views, tree)
{
    make_recording();
    const char *rows = tree_rows("--tree", "tree");
    cr_assert(text_starts_with(rows, "main 0 0 801,"), "%s", rows);
    assert_contains(rows, ",eval 1 150 400,eval 2 0 250,read 3 250 250,");
    assert_contains(rows, ",rare 1 1 1,work 0 0 199,sweep 1 199 199,");
    assert_contains(report_text("--tree"), " 40.0% 15.0% eval [kernel]\n");
    assert_lacks(report_text("--tree"), "rare");
    assert_contains(report_text("--tree --min-percent 0"), "rare");
}

Test(views, callers)
{
    make_recording();
    const char *rows = tree_rows("--callers 'r?ad'", "callers");
    cr_assert(text_starts_with(rows, "read 0 650 650,parse 1 "), "%s", rows);
    const json_t *report = report_json("--callers read");
    cr_assert_eq(json_u64(json_named(report, "callers", "parse"), "total"), 400);
    cr_assert_eq(json_u64(json_named(report, "callers", "eval"), "total"), 250);
    assert_lacks(report_text("--callers read"), "sweep");
}

Test(views, filters)
{
    make_recording();
    cr_assert_str_eq(folded_stacks("--thread 11"), "work;sweep 199\n");
    cr_assert_str_eq(folded_stacks("--thread 'coll*'"), "work;sweep 199\n");
    cr_assert_eq(folded_weight(folded_stacks("--thread 11 --thread app"), "^"), 1000);
    cr_assert_str_eq(folded_stacks("--event other"), "main;touch 7\n");
    cr_assert_eq(folded_weight(folded_stacks("--event cpu-clock"), "^"), 1000);
    cr_assert_str_eq(folded_stacks("--time 1,2"), "main;eval;eval;read 250\n");
    cr_assert_str_eq(folded_stacks("--time ,500ms"), "main;parse;read 400\n");
    cr_assert_str_eq(folded_stacks("--time 3.5,"), "main;rare 1\n");
    assert_contains(report_text("--time 100,"), "no samples pass the filters");
    assert_same_output("tracer report --jobs 1", "tracer report --jobs 8");
}

Test(views, folded_export)
{
    make_recording();
    cr_assert_str_eq(shell_ok("tracer export -o out.folded && LC_ALL=C sort out.folded").out,
                     "main;eval 150\nmain;eval;eval;read 250\nmain;parse;read 400\nmain;rare 1\n"
                     "work;sweep 199\n");
}

Test(views, speedscope_export_is_by_thread_and_in_time_order)
{
    make_recording();
    const json_t *file = parse_json(shell_ok("tracer export && cat tracer.speedscope.json").out);
    cr_assert_eq(json_array_size(json_object_get(file, "profiles")), 2);
    const json_t *profile = json_named(file, "profiles", "app (10), cpu-clock:k");
    cr_assert_str_eq(json_text(profile, "unit"), "nanoseconds");
    cr_assert_eq(json_u64(profile, "endValue"), 801);
    cr_assert(json_equal(json_object_get(profile, "weights"), parse_json("[400, 250, 150, 1]")));
    const json_t *stack = json_array_get(json_object_get(profile, "samples"), 0);
    const json_t *frames = json_object_get(json_object_get(file, "shared"), "frames");
    const char *const names[] = {"main", "parse", "read"};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        const size_t frame = (size_t)json_integer_value(json_array_get(stack, i));
        cr_assert_str_eq(json_text(json_array_get(frames, frame), "name"), names[i]);
    }
}

static void make_one_sample(const char *thread_name, const char *stack)
{
    struct synthetic recording = {.metadata.target = thread_name};
    synthetic_event(&recording, thread_name, 0);
    synthetic_comm(&recording, 1, 1, thread_name, true);
    synthetic_sample(&recording, (struct synthetic_sample){.pid = 1, .kernel_stack = stack});
    synthetic_write(&recording, "tracer.data");
}

Test(views, long_names_keep_their_function_at_80_columns)
{
    make_one_sample("app",
                    "main|_ZNSt8_Rb_treeINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEESt4"
                    "pairIKS5_iESt10_Select1stIS8_ESt4lessIS5_ESaIS8_EE4findERS7_");
    const char *const views[] = {"", "--tree", "--lines", "--callers '*::find'"};
    for (size_t i = 0; i < ARRAY_COUNT(views); i++) {
        assert_contains(shell_ok("COLUMNS=80 tracer report %s | tee out", views[i]).out,
                        "std::_Rb_tree<...>::find(...)");
        cr_assert_str_empty(shell_ok("awk 'length > 80' out").out);
    }
    assert_contains(folded_stacks(""), "std::_Select1st<std::pair<");
}

Test(views, only_the_keyword_makes_brackets_an_operator)
{
    const char *arguments = test_printf("argument_%070d", 0);
    make_one_sample("app", test_printf("binary_operator<%s>::run()|stream::operator<<(%s)",
                                       arguments, arguments));
    const char *text = shell_ok("COLUMNS=80 tracer report").out;
    assert_contains(text, "binary_operator<...>::run()");
    assert_contains(text, "stream::operator<<(...)");
}

Test(views, a_narrow_column_keeps_whole_words)
{
    make_one_sample("app", "std::_Rb_tree<int, std::less<int> >::_M_lower_bound(int const&)|"
                           "a_very_long_name_for_a_namespace::inner::Widget::draw()|"
                           "<alloc::alloc::Global as core::alloc::Allocator>::free");
    const char *text = shell_ok("COLUMNS=56 tracer report").out;
    assert_contains(text, " std::_Rb_tree::_M_lower_bound ");
    assert_contains(text, " ...::inner::Widget::draw ");
    assert_contains(text, " <Global as Allocator>::free ");
}

Test(views, hostile_names_stay_text)
{
    make_one_sample("\033]0;x\a\n%n", "main|a\033[2J;\"\\%s\xff");
    const char *const commands[] = {"report",
                                    "report --tree",
                                    "report --lines",
                                    "report --json",
                                    "report --callers 'a*'",
                                    "report --thread none",
                                    "report --event none",
                                    "report --callers a",
                                    "export -o -",
                                    "export --format folded -o -"};
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++) {
        const struct outcome outcome = shell("tracer %s 2>&1", commands[i]);
        cr_assert(outcome.status <= 1 && !strpbrk(outcome.out, "\033\a\xff"), "%s", commands[i]);
    }
    cr_assert_str_eq(folded_stacks(""), "main;a\\x1b[2J:\"\\%s\\xff 1\n");
    cr_assert(json_named(report_json(""), "functions", "a\033[2J;\"\\%s\\xff"));
    cr_assert_str_eq(json_text(parse_json(shell_ok("tracer export -o -").out), "name"),
                     "\033]0;x\a\n%n");
}

Test(views, bad_input_gets_one_message_and_its_status)
{
    static const struct {
        const char *command;
        int status;
        const char *message;
    } cases[] = {
        {"reprot", 2, "did you mean 'report'"},
        {"report --tre", 2, "did you mean '--tree'"},
        {"report --tree --lines", 2, "only one"},
        {"report -g graph", 2, "--tree shows"},
        {"report --tui", 2, "tracer browse"},
        {"report --callers", 2, "needs a value"},
        {"report --json=yes", 2, "takes no value"},
        {"report one stray", 2, "unexpected argument 'stray'"},
        {"report -i one other", 2, "both name the recording"},
        {"report --time 2,1", 2, "must end after it starts"},
        {"report --time soon", 2, "FROM,TO"},
        {"report --jobs 0", 2, "from 1 to"},
        {"export --format gif", 2, "speedscope, folded"},
        {"export -o tracer.data", 2, "the recording itself"},
        {"report -i absent", 1, "tracer record"},
        {"report -i text", 1, "not a recording"},
        {"report -i empty", 1, "it is empty"},
        {"report -i .", 1, "directory"},
        {"report --callers prase", 1, "did you mean 'parse'"},
        {"report --thread 99", 1, "collector (11)"},
        {"report --event cycles", 1, "cpu-clock:k, other"},
        {"report >/dev/full", 1, "No space left"},
        {"export --event other -o absent/out", 1, "absent/out"},
        {"export --time 100, -o text", 1, "nothing to export"},
    };
    make_recording();
    shell_ok("echo some other text >text && touch empty && cp tracer.data before");
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const struct outcome outcome = shell("tracer %s", cases[i].command);
        cr_expect(outcome.status == cases[i].status && !*outcome.out &&
                      count_lines(outcome.err) == 1 && text_contains(outcome.err, cases[i].message),
                  "%s: status %d, %s", cases[i].command, outcome.status, outcome.err);
    }
    shell_ok("cmp tracer.data before && grep -q other text");
}
