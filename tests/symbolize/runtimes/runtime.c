/* What the descriptors say of modules and functions, and a toy runtime's part in unwinding. */
#include "symbolize/runtimes/runtime.h"

#include "symbolize/unwind/unwind.h"
#include "tests/support/shell.h"

#include <fnmatch.h>
#include <sys/mman.h>

Test(descriptors, have_globs_that_match_as_in_a_shell)
{
    static const char *const globs[] = {"",     "*",     "ab",   "ab*",   "*ab*", "a*c",
                                        "*b?c", "a[bc]", "a\\*", "*a\\*", "**c",  "a*b*c"};
    static const char *const texts[] = {"",   "a",   "ab",   "ac",   "abc",
                                        "a*", "xa*", "xaby", "abxc", "ab*"};
    for (size_t glob = 0; glob < ARRAY_COUNT(globs); glob++)
        for (size_t text = 0; text < ARRAY_COUNT(texts); text++)
            cr_assert_eq(runtime_lists(RUNTIME_LIST(globs[glob]), texts[text]),
                         fnmatch(globs[glob], texts[text], 0) == 0, "'%s' on '%s'", globs[glob],
                         texts[text]);
}

Test(descriptors, tell_whose_code_a_module_is)
{
    static const char *const cases[][2] = {
        {"/usr/lib/x86_64-linux-gnu/libc.so.6", "libc"},
        {"/lib/ld-linux-aarch64.so.1", "libc"},
        {"/usr/lib/libstdc++.so.6.0.30", "libc++"},
        {"/opt/julia/lib/julia/libLLVM.so.18.1jl", "julia"},
        {"/usr/bin/python3.11", "python"},
        {"/usr/bin/lua5.4", "lua"},
        {"[kernel]", "kernel"},
        {"/usr/lib/libcrypto.so.3", "-"},
        {"/home/julia/evaluate", "-"},
        {"[jit]", "-"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const struct runtime *owner = runtime_owning(cases[i][0]);
        cr_assert_str_eq(owner ? owner->name : "-", cases[i][1], "%s", cases[i][0]);
    }
}

Test(descriptors, tell_the_language_of_generated_code)
{
    static const char *const cases[][2] = {
        {"julia_area_19", "julia"},   {"JS:*area /a.js:9:19", "javascript"},
        {"py::area:/a.py", "python"}, {"double A.area(int)", "java"},
        {"A:Area (int)", "csharp"},   {"Builtin:LoadIC", "-"},
    };
    struct string_pool pool = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        cr_assert_str_eq(runtime_name_parse(&pool, cases[i][0]).language ?: "-", cases[i][1]);
    string_pool_free(&pool);
}
