#include "core/base/text.h"
#include "core/analysis/matching.h"
#include "core/base/error.h"

#include <criterion/criterion.h>
#include <errno.h>

Test(text, whole_numbers)
{
    uint64_t value;
    cr_assert(text_to_u64("010", &value) && value == 10);
    cr_assert(text_to_u64("0xFf", &value) && value == 255);
    cr_assert(text_to_u64("18446744073709551615", &value) && value == UINT64_MAX);
    const char *const bad[] = {"", "0x", "-1", " 1", "1k", "18446744073709551616"};
    for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
        cr_assert_not(text_to_u64(bad[i], &value), "'%s'", bad[i]);
}

Test(text, durations)
{
    uint64_t ns;
    cr_assert(text_to_duration_ns("0.1", &ns) && ns == 100000000);
    cr_assert(text_to_duration_ns("1.5m", &ns) && ns == 90 * NS_PER_SECOND);
    cr_assert(text_to_duration_ns(".25ms", &ns) && ns == 250000);
    const char *const bad[] = {"",    ".",           "s",   "-1",   "1.2.3", "1x",
                               "1e3", "99999999999", "1 2", "1m30", "1,5s"};
    for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
        cr_assert_not(text_to_duration_ns(bad[i], &ns), "'%s'", bad[i]);
    const char *const an_hour[] = {"1h", "60min", " 1 Hour\n", "59m60s", "0.5h 30 min", "3600"};
    for (size_t i = 0; i < ARRAY_COUNT(an_hour); i++)
        cr_assert(text_to_duration_ns(an_hour[i], &ns) && ns == 3600 * NS_PER_SECOND, "'%s'",
                  an_hour[i]);
}

Test(text, counts_go_by_thousands_and_sizes_by_1024)
{
    uint64_t value;
    const char *const counts[] = {"8k",    "8K",    "8 kHz",  "8000hz",
                                  "8,000", "8_000", "0.008M", "8000\n"};
    for (size_t i = 0; i < ARRAY_COUNT(counts); i++)
        cr_assert(text_to_count(counts[i], &value) && value == 8000, "'%s'", counts[i]);
    const char *const bad[] = {"", "k", "1.5", "1,5", "1,0000", ",000", "8kk", "8 8", "-8k"};
    for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
        cr_assert_not(text_to_count(bad[i], &value), "'%s'", bad[i]);
    const char *const sizes[] = {"8k", "8kb", "8 KiB", "8192", "8192B", "0x2000"};
    for (size_t i = 0; i < ARRAY_COUNT(sizes); i++)
        cr_assert(text_to_size(sizes[i], &value) && value == 8192, "'%s'", sizes[i]);
}

Test(text, only_printable_characters_pass)
{
    static const char *const cases[][2] = {
        {"größe 関数 🙂", "größe 関数 🙂"},
        {"a\033[2J\n", "a\\x1b[2J\\x0a"},
        {"\xc2\x9b", "\\xc2\\x9b"},          /* a control of two bytes */
        {"\xe2\x80\x8f", "\\xe2\\x80\\x8f"}, /* reverses the text around it */
        {"\xc0\xaf", "\\xc0\\xaf"},          /* too long a form */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"}, /* a surrogate */
        {"\xe2\x82", "\\xe2\\x82"},          /* cut off */
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        AUTO_BUFFER byte_buffer out = {0};
        text_append_printable(&out, cases[i][0]);
        cr_assert_str_eq(buffer_text(&out), cases[i][1]);
    }
}

Test(text, suggestions_come_nearest_first)
{
    struct nearest_names nearest = {.typed = "cycels"};
    const char *const known[] = {"ref-cycels", "branches", "cycles", "cycles"};
    for (size_t i = 0; i < ARRAY_COUNT(known); i++)
        nearest_names_offer(&nearest, known[i]);
    AUTO_BUFFER byte_buffer out = {0};
    nearest_names_describe(&nearest, &out);
    cr_assert_str_eq(buffer_text(&out), "; did you mean 'cycles' or 'ref-cycels'?");
}

Test(text, function_patterns)
{
    cr_assert(function_name_matches("a::b(int (*)()) const", "a::b"));
    cr_assert(function_name_matches("a::operator()(int)", "a::operator()"));
    cr_assert(function_name_matches("apply_operator(int)", "apply_operator"));
    cr_assert(function_name_matches("v::operator[](long)", "v::operator[]"));
    cr_assert(function_name_matches("a::b(int)", "*::b"));
    cr_assert_not(function_name_matches("a::bc(int)", "a::b"));
    cr_assert_not(function_name_matches("t", "[truncated]"));
}

Test(text, an_error_gathers_context_within_its_size)
{
    struct error error;
    error_set_errno(&error, ENOENT, "cannot open %s", "a");
    error_prefix(&error, "step %d", 1);
    error_advise(&error, "make it");
    cr_assert_str_eq(error.message, "step 1: cannot open a: No such file or directory; make it");
    cr_assert(error.kind == ERROR_SYSTEM && error.errno_value == ENOENT);
    error_prefix(&error, "%2000s", "");
    cr_assert_eq(strlen(error.message), sizeof error.message - 1);
}
