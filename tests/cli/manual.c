#include "tests/support/shell.h"

#include "core/base/memory.h"

Test(manual, pages_pass_lint)
{
    require_tool("mandoc");
    /* Below warnings, mandoc minds references to pages that are not installed. */
    const struct outcome outcome = shell("mandoc -Tlint -Wwarning '%s'/*", project_path("man"));
    cr_assert_eq(outcome.status, 0, "%s%s", outcome.out, outcome.err);
}

Test(manual, describes_every_option)
{
    const char *const commands[] = {"record", "report", "annotate", "diff",   "view",  "script",
                                    "export", "stat",   "list",     "doctor", "browse"};
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++) {
        char *names = test_keep(xstrdup(
            shell_ok("tracer %s --help | sed -nE 's/^ +(-., )?--([a-z-]+).*/\\2/p'", commands[i])
                .out));
        cr_assert_str_not_empty(names, "%s has no options", commands[i]);
        const char *pages =
            shell_ok("cat '%s'/tracer{,-%s}.1", project_path("man"), commands[i]).out;
        for (const char *name; (name = strsep(&names, "\n")) && *name;)
            cr_expect(text_contains(pages, test_printf("Fl -%s", name)),
                      "--%s is not in tracer-%s.1 or tracer.1", name, commands[i]);
    }
}
