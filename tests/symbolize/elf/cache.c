/* Large compressed DWARF gives the same reports as plain DWARF, whatever is in the user's cache. */
#include "core/base/user_cache.h"
#include "tests/symbolize/elf/inlined.h"

#include <unistd.h>

#define REPORT "{ tracer report --lines --json && tracer export --format folded -o -; } 2>&1"
#define CACHED "unset TRACER_NO_CACHE XDG_CACHE_HOME; export HOME=$PWD/home; "
#define FOLDER "home/.cache/tracer"

/* Units that no reader understands surround the real one. Returns the report with plain DWARF. */
static const char *record_large_program(const char *flags)
{
    shell_ok("mkdir home && printf '%%s\\n' '.section .note.GNU-stack' '.section .debug_info' "
             "'.rept 30' '.long 300000' '.fill 75000, 4, 0x7050301' .endr >padding.s && "
             "cc -c padding.s && cc -O2 -g %s padding.o '%s' padding.o -o inlined && "
             "objcopy --only-keep-debug inlined plain.debug",
             flags, project_path("tests/programs/inlined.c"));
    assert_stacks(sample_stacks("./inlined"), "main;.*outer", TO_MAIN "outer;middle;inner");
    const char *expected = shell_ok(REPORT).out;
    split_off_debug_file("inlined");
    cr_assert_str_eq(shell_ok(REPORT).out, expected);
    return expected;
}

static void assert_report(const char *preparation, const char *expected)
{
    cr_assert_str_eq(shell_ok(CACHED "%s; " REPORT, preparation).out, expected, "%s", preparation);
}

static const char *cached_files(void)
{
    return shell_ok("find home -type f -printf '%%i %%f\\n' | sort").out;
}

Test(cache, changes_no_report)
{
    const char *expected = record_large_program("");
    assert_report("export TRACER_NO_CACHE=1", expected);
    cr_assert_str_empty(shell_ok("ls -A home").out);
    assert_report(":", expected);
    const char *first = cached_files();
    assert_contains(first, ".units");
    assert_contains(first, ".frames");
    assert_contains(first, ".seen");
    cr_assert_str_eq(shell_ok("stat -c %%a " FOLDER).out, "700\n");
    assert_report(":", expected);
    cr_assert_str_eq(cached_files(), first, "they were made again, not used");

    static const char *const mishaps[] = {
        "rm " FOLDER "/*.frames",
        "rm " FOLDER "/*.units",
        "rm " FOLDER "/*.seen",
        "truncate -s -9 " FOLDER "/*",
        "sed -i s/inner/wrong/ " FOLDER "/*.frames",
        "for file in " FOLDER "/*; do rm $file; mkfifo $file; done",
        "rm " FOLDER "/*; for i in 1 2 3; do tracer report &>/dev/null & done",
    };
    for (size_t i = 0; i < ARRAY_COUNT(mishaps); i++)
        assert_report(mishaps[i], expected);
}

/* Stored answers leave the DWARF closed, and a listing needs more than they hold. */
Test(cache, leaves_the_sections_to_whoever_needs_them_later)
{
    const char *expected = record_large_program("");
    const char *listing = shell_ok("tracer annotate outer 2>&1").out;
    assert_contains(listing, "inlined.c");
    assert_report(":", expected);
    for (int i = 0; i < 2; i++)
        cr_assert_str_eq(shell_ok(CACHED "tracer annotate outer 2>&1").out, listing);
}

Test(cache, serves_units_that_have_no_index_of_addresses)
{
    const char *expected = record_large_program("-gdwarf-4");
    shell_ok("objcopy -R .debug_aranges inlined.debug");
    assert_report(":", expected);
    assert_report("rm " FOLDER "/*.frames", expected);
}

Test(cache, follows_the_debug_file)
{
    const char *expected = record_large_program("");
    const char *bare = shell_ok("mv inlined.debug kept; " REPORT).out;
    assert_lacks(bare, "middle");
    assert_report(":", bare);
    assert_report("cp kept inlined.debug", expected);
    assert_report("rm inlined.debug", bare);

    /* These keep the build ID. */
    const char *changed = shell_ok("sed s/middle/centre/ plain.debug >inlined.debug; " REPORT).out;
    assert_contains(changed, "centre");
    assert_report("objcopy --compress-debug-sections inlined.debug", changed);
    const char *damaged =
        shell_ok(
            "cp kept inlined.debug && read -r start size < <(readelf -SW kept 2>/dev/null | "
            "sed -n 's/.*debug_info *PROGBITS *[0-9]* //p' | cut -d' ' -f1,2) && printf bad | "
            "dd of=inlined.debug bs=1 seek=$((0x$start + 0x$size - 3)) conv=notrunc && " REPORT)
            .out;
    assert_contains(damaged, "the section .debug_info of");
    assert_lacks(damaged, "middle");
    assert_report(":", damaged);
}

Test(cache, is_done_without_where_it_cannot_be_kept)
{
    const char *expected = record_large_program("");
    static const char *const places[] = {
        "unset HOME",
        "HOME=$PWD/home/missing",
        "export XDG_CACHE_HOME=$PWD/inlined",
        "ulimit -f 0",
        ("mkdir -p " FOLDER "; chmod 777 " FOLDER),
    };
    for (size_t i = 0; i < ARRAY_COUNT(places); i++) {
        const char *command = test_printf(CACHED "(%s; " REPORT ") | cat", places[i]);
        cr_assert_str_eq(shell_ok("%s", command).out, expected, "%s", places[i]);
        cr_assert_str_empty(cached_files(), "%s", places[i]);
    }
    /* Root would be allowed to write into another's home, and nobody else into a read-only one. */
    assert_report(geteuid() == 0 ? "rm -r home/.cache; chown 12345 home"
                                 : "rm -r home/.cache; chmod 500 home",
                  expected);
    cr_assert_str_empty(shell_ok("ls -A home").out);
}

Test(cache, drops_what_was_used_longest_ago)
{
    setenv("XDG_CACHE_HOME", scratch_dir(), 1);
    unsetenv("TRACER_NO_CACHE");
    const struct bytes contents = {(const uint8_t *)"text", 4};
    user_cache_store("used", &contents, 1);
    shell_ok("cd tracer && truncate -s %zu index-{1,2,3,4} foreign && touch -d @1 foreign *used && "
             "for i in 1 2 3 4; do touch -d @${i}00 index-$i; done",
             USER_CACHE_SIZE / 4);
    AUTO_BUFFER byte_buffer loaded = {0};
    cr_assert(user_cache_load("used", &loaded));
    cr_assert_str_eq(buffer_text(&loaded), "text");
    user_cache_store("new", &contents, 1);
    cr_assert_str_eq(shell_ok("echo $(LC_ALL=C ls tracer)").out,
                     "foreign index-2 index-3 index-4 index-new index-used\n");
}
