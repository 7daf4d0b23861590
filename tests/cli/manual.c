#include "tests/support/shell.h"

Test(manual, pages_pass_lint)
{
    require_tool("mandoc");
    /* Below warnings, mandoc minds references to pages that are not installed. */
    const struct outcome outcome = shell("mandoc -Tlint -Wwarning '%s'/*", project_path("man"));
    cr_assert_eq(outcome.status, 0, "%s%s", outcome.out, outcome.err);
}

Test(manual, describes_every_option)
{
    const char *const commands[] = {"record", "report", "annotate", "diff", "view",
                                    "script", "export", "stat",     "list", "doctor"};
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++) {
        const char *missing =
            shell_ok("tracer %s --help | sed -nE 's/^ +(-., )?--([a-z-]+).*/\\2/p' | "
                     "while read -r name; do cat '%s'/tracer{,-%s}.1 | grep -F \"Fl -$name\" "
                     ">/dev/null || echo $name; done",
                     commands[i], project_path("man"), commands[i])
                .out;
        cr_expect_str_empty(missing, "not in tracer-%s.1 or tracer.1: %s", commands[i], missing);
    }
}
