/* Flame graphs, in Chromium. */
#include "core/base/text.h"
#include "tests/sampler/scripts/support.h"
#include "tests/support/fixtures.h"
#include "tests/support/viewer.h"

/* What a user can do and see. A click goes to whatever the browser finds at the frame's middle. */
#define USER                                                                                      \
    "const boxOf = name => Array.from(document.querySelectorAll('g > title'))"                    \
    "  .find(title => title.textContent.startsWith(name + ' (')).nextSibling;"                    \
    "const point = (element, kind) => { const r = element.getBoundingClientRect();"               \
    "  document.elementFromPoint(r.x + r.width / 2, r.y + r.height / 2)"                          \
    "    .dispatchEvent(new MouseEvent(kind, {bubbles: true})); };"                               \
    "const widths = (...names) => names.map(name => Math.round(100 *"                             \
    "  boxOf(name).getBoundingClientRect().width / boxOf('all').getBoundingClientRect().width));" \
    "const press = key => document.documentElement.dispatchEvent("                                \
    "  new KeyboardEvent('keydown', {key, bubbles: true}));"                                      \
    "const type = text => { press('/'); document.activeElement.value = text;"                     \
    "  document.activeElement.dispatchEvent(new Event('input')); };"                              \
    "const shown = id => document.getElementById(id).textContent;"                                \
    "const fill = name => getComputedStyle(boxOf(name)).fill;"                                    \
    "const see = (...what) => console.log(what.join(' '));"

/* Runs `actions` in the graph that is exported to `path`, and returns the browser's console. */
static const char *use_export(const char *options, const char *path, const char *actions)
{
    require_tool("chromium");
    shell_ok("tracer export %s -o %s && { sed '$d' %s; cat <<'END'; } >used-%s\n"
             "<svg><script><![CDATA[" USER "%s]]></script></svg>%s\nEND",
             options, path, path, path, actions, text_ends_with(path, ".svg") ? "</svg>" : "");
    const struct viewer_page page = browser_load(test_printf("%s/used-%s", scratch_dir(), path));
    assert_lacks(page.console, "Uncaught");

    return page.console;
}

static const char *use_graph(const char *actions)
{
    return use_export("", "graph.svg", actions);
}

Test(svg, zooms_and_searches)
{
    write_known_recording();
    const char *seen = use_graph(
        "const all = () => widths('main', 'parse', 'eval', 'read', 'sweep');"
        "see('start', all());"
        "point(boxOf('parse'), 'mouseover'); see('hover', shown('details'));"
        "point(boxOf('eval'), 'click'); see('zoomed', widths('main', 'parse', 'eval', 'sweep'));"
        "point(document.getElementById('reset'), 'click'); see('reset', widths('main', 'sweep'));"
        "const before = fill('eval'), other = fill('parse');"
        "type('eval'); see('once', shown('matched'), fill('eval') != before, fill('parse') == "
        "other);"
        "type('^(read|sweep)$'); see('pattern', shown('matched'));"
        "type('('); see('broken', shown('matched'));"
        "point(boxOf('sweep'), 'click'); press('Escape'); see('escape', widths('sweep'),"
        "  shown('matched').length);");
    assert_contains(seen, "hover parse (400 ns, 40.00%) in [kernel]");
    assert_contains(seen, "start 80,40,40,25,20");
    assert_contains(seen, "zoomed 100,0,100,0");
    assert_contains(seen, "reset 80,20");
    assert_contains(seen, "once Matched: 40.0% true true");
    assert_contains(seen, "pattern Matched: 84.9%");
    assert_contains(seen, "broken Matched: 0.0%");
    assert_contains(seen, "escape 20 0");
}

Test(svg, inverted_gathers_a_function_and_shows_its_callers_in_a_page)
{
    write_known_recording();
    const char *seen = use_export(
        "--invert", "graph.html",
        "const row = name => boxOf(name).getBoundingClientRect().y;"
        "see('start', widths('read', 'parse', 'eval', 'sweep'), row('read') < row('parse'));"
        "point(boxOf('parse'), 'click'); see('zoomed', widths('read', 'parse', 'main', 'sweep'));"
        "type('eval'); see('found', shown('matched'), document.title);");
    assert_contains(seen, "start 65,40,25,20 true");
    assert_contains(seen, "zoomed 100,100,100,0");
    assert_contains(seen, "found Matched: 40.0%");
    assert_contains(seen, "Inverted, ");
    cr_assert_eq(shell("tracer export --invert --format pprof").status, 2);
}

static void assert_legend(const char *svg, const char *title, const char *function)
{
    const char *key = strstr(svg, test_printf("y=\"58\">%s</text>", title));
    const char *frame = strstr(svg, test_printf("<title>%s", function));
    cr_assert(key && frame, "%s or %s is missing", title, function);
    while (*key != '#')
        key--;
    const long base = strtol(key + 1, NULL, 16);
    const long shade = strtol(strstr(frame, "fill=\"#") + strlen("fill=\"#"), NULL, 16);
    for (int shift = 0; shift < 24; shift += 8)
        cr_assert_lt((unsigned long)((shade >> shift & 0xff) - (base >> shift & 0xff)), 25);
}

Test(svg, colours_each_language_as_its_legend_says)
{
    shell_ok("tracer record -e cpu-clock:u %s %s 0.15", require_interpreter("python3"),
             copy_script("split.py"));
    const char *svg = shell_ok("tracer export --format svg -o -").out;
    assert_legend(svg, "Python", "&lt;module&gt; ");
    assert_legend(svg, "runtime or system library", "__libc_start_main");
    assert_lacks(svg, ">Julia<");
}

Test(svg, hostile_names_stay_text_in_a_page)
{
    write_hostile_recording();
    const char *seen =
        use_export("", "graph.html", "see('scripts', document.querySelectorAll('script').length);");
    assert_contains(seen, "scripts 2");
    assert_lacks(seen, "\"INJECTED\"");
}

Test(svg, hostile_names_stay_text)
{
    write_hostile_recording();
    const char *seen =
        use_graph("for (const title of document.querySelectorAll('g > title')) {"
                  "  point(title.nextSibling, 'click');"
                  "  see('label', title.nextSibling.nextSibling.textContent); press('Escape'); }"
                  "see('scripts', document.querySelectorAll('script').length);");
    assert_contains(seen, "label " HOSTILE_MARKUP "\"");
    assert_contains(seen, "label " HOSTILE_QUOTES "\"");
    assert_contains(seen, "label " HOSTILE_BYTES_SHOWN);
    assert_contains(seen, "scripts 2");
    assert_lacks(seen, "\"INJECTED\"");
}

Test(svg, refers_to_nothing_outside)
{
    write_known_recording();
    cr_assert_str_empty(
        shell_ok("tracer export --format svg -o - | sed 's/xmlns=\"[^\"]*\"//' | " GREP(
                     "-E 'https?:|href|src=|url\\(|@import'"))
            .out);
    assert_contains(shell_ok("tracer export --format svg -o -").out, ">parse</text>");
}

Test(svg, cuts_a_very_deep_stack_visibly)
{
    struct synthetic recording = {0};
    synthetic_event(&recording, "cpu-clock:k", 0);
    const char *stack = shell_ok("seq -f f%%g -s '|' 1500 | tr -d '\\n'").out;
    synthetic_sample(&recording, (struct synthetic_sample){.pid = 1, .kernel_stack = stack});
    synthetic_write(&recording, "tracer.data");
    const struct outcome outcome = shell_ok("tracer export --format svg -o -");
    assert_contains(outcome.err, "cuts stacks after 1000 frames");
    assert_contains(outcome.out, "<title>f1000 (");
    assert_contains(outcome.out, "<title>[deeper frames] (");
    assert_lacks(outcome.out, "<title>f1001 (");
}
