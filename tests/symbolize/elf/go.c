/* Go's table of functions, beside Go's own tools and DWARF. */
#include "tests/symbolize/elf/go.h"
#include "core/base/text.h"
#include "symbolize/elf/debug_info.h"
#include "symbolize/elf/go/source.h"
#include "tests/symbolize/sampled.h"

#include <inttypes.h>

static struct elf_image *open_image(const char *path)
{
    struct error error;
    struct elf_image *image = elf_image_open(path, &error);
    cr_assert(image, "%s", error.message);
    return image;
}

/* "NAME:LINE FILE:LINE;" for each frame, with the line of the definition first. */
static const char *describe(const struct source_answers *answers, size_t index)
{
    const char *text = "";
    const struct frame_range range = answers->ranges.items[index];
    for (uint32_t i = 0; i < range.count; i++) {
        const struct source_frame *frame = &answers->frames.items[range.first + i];
        text = test_printf("%s%s:%u %s:%u;", text, frame->name, frame->definition.line,
                           frame->position.file, frame->position.line);
    }
    return text;
}

static void check_made_up_table(const char *path, bool has_definitions)
{
    struct elf_image *image = open_image(path);
    const struct go_table table = go_table_open(image);
    const uint64_t outer = image->entry_link_address + 16;
    u64_vec link_addresses = {0};
    for (uint64_t at = outer - 8; at <= outer + 32; at += 8)
        vec_push(&link_addresses, at);
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    CLEANUP(source_answers_free) struct source_answers answers = {0};
    source_resolve(NULL, &link_addresses, &pool, &answers);
    go_resolve(&table, &link_addresses, &pool, &answers);
    const char *start = test_printf("main.outer:%d /src/outer.go", has_definitions ? 9 : 10);
    const char *const expected[] = {
        "",
        test_printf("%s:10;", start),
        test_printf("%s:12;main.inner:%d /src/inner.go:201;", start, has_definitions ? 200 : 201),
        test_printf("%s:13;", start),
        "",
        "",
    };
    for (size_t i = 0; i < ARRAY_COUNT(expected); i++)
        cr_assert_str_eq(describe(&answers, i), expected[i], "%s, %zu: %s", path, i,
                         describe(&answers, i));

    symbol_table symbols = {0};
    go_add_symbols(&symbols, &table);
    cr_assert(symbols.count == 1 && symbols.items[0].link_address == outer &&
              symbols.items[0].link_end == outer + 24);
    vec_free(&symbols);
    vec_free(&link_addresses);
    elf_image_close(image);
}

Test(go_table, in_each_layout)
{
    for (size_t i = 0; i < ARRAY_COUNT(go_releases); i++) {
        check_made_up_table(build_go_table(go_releases[i], "-static"), go_releases[i] >= 20);
        /* This linker leaves pointers to the relocations. */
        if (go_releases[i] >= 18 && shell("command -v ld.lld").status == 0)
            check_made_up_table(build_go_table(go_releases[i], "-pie -fuse-ld=lld"),
                                go_releases[i] >= 20);
    }
}

static void build_go(const char *flags, const char *more_sources)
{
    require_tool("go");
    shell_ok("cp %s/*.go . && GOCACHE=${GOCACHE:-$PWD/cache} GOPATH=$PWD/path GOTOOLCHAIN=local "
             "go build %s -o full work.go %s && objcopy --strip-all full stripped",
             project_path("tests/programs/names"), flags, more_sources);
}

static bool have_same_places(const struct source_answers *a, const struct source_answers *b,
                             size_t index)
{
    const struct frame_range left = a->ranges.items[index], right = b->ranges.items[index];
    for (uint32_t i = 0; i < MIN_OF(left.count, right.count); i++) {
        const struct source_frame *x = &a->frames.items[left.first + i];
        const struct source_frame *y = &b->frames.items[right.first + i];
        if (x->position.line != y->position.line || (i && x->name != y->name))
            return false;
    }
    return left.count == right.count;
}

/* The table of ./stripped against the DWARF of ./full, all over the runtime's code. */
static void compare_with_dwarf(void)
{
    struct elf_image *full = open_image("full"), *stripped = open_image("stripped");
    const struct elf_section text = elf_image_section(full, ".text");
    u64_vec link_addresses = {0};
    for (uint64_t at = 0; at < text.size; at += 28)
        vec_push(&link_addresses, text.link_address + at);
    CLEANUP(notices_free) struct notices notices = {0};
    const struct perf_metadata metadata = {0};
    const struct binary_search search = {
        .metadata = &metadata, .path = "full", .notices = &notices};
    struct debug_info *info = debug_info_begin(&search, full, full, NULL);
    cr_assert(debug_info_finish(info));
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    CLEANUP(source_answers_free) struct source_answers dwarf = {0};
    CLEANUP(source_answers_free) struct source_answers own = {0};
    source_resolve(info, &link_addresses, &pool, &dwarf);
    source_resolve(NULL, &link_addresses, &pool, &own);
    const struct go_table table = go_table_open(stripped);
    go_resolve(&table, &link_addresses, &pool, &own);

    size_t answered = 0, inlined = 0, different = 0, example = 0;
    for (size_t i = 0; i < link_addresses.count; i++) {
        if (!own.ranges.items[i].count)
            continue;
        answered++;
        inlined += own.ranges.items[i].count > 1;
        if (!have_same_places(&own, &dwarf, i)) {
            different++;
            example = i;
        }
    }
    cr_assert(answered > link_addresses.count * 8 / 10 && inlined > answered / 10);
    /* Go's DWARF leaves out some inlined calls. */
    cr_assert(different < answered / 200, "%zu of %zu, such as\n%s\n%s", different, answered,
              describe(&own, example), describe(&dwarf, example));
    debug_info_close(info);
    vec_free(&link_addresses);
    elf_image_close(full);
    elf_image_close(stripped);
}

Test(go_table, agrees_with_dwarf)
{
    build_go("", "");
    compare_with_dwarf();
}

Test(go_table, of_a_position_independent_program_with_c)
{
    build_go("-buildmode=pie", "with_c.go");
    compare_with_dwarf();
}

Test(go_table, names_a_release_build)
{
    build_go("-ldflags='-s -w'", "");
    assert_stacks(sample_stacks("./full"), "main\\.mix", "main\\.spin;main\\.mix$");
    const json_t *spin = json_named(report_json(""), "functions", "main.spin");
    cr_assert(spin && text_ends_with(json_text(spin, "file"), "/work.go"));
    /* Before Go 1.20, a function without a prologue starts at its first statement. */
    cr_assert(json_u64(spin, "line") == 11 || json_u64(spin, "line") == 12);
    assert_contains(shell_ok("tracer report --lines").out, "work.go:7");
}
