/* Functions, files and lines, from binaries that are linked and stripped in many ways. */
#include "symbolize/names/source_name.h"
#include "tests/symbolize/sampled.h"

#include "core/base/arch.h"
#include "core/base/text.h"
#include "symbolize/elf/symbols.h"

#include <inttypes.h>

static void link_in_every_way(const char *linker)
{
    require_tool(test_printf("ld.%s", linker));
    const char *const kinds[] = {"-fPIE -pie", "-no-pie", "-static"};
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        build_program("split.c", "split", test_printf("-fuse-ld=%s %s", linker, kinds[i]));
        assert_stacks(sample_stacks("./split 30"), "spin$", TO_MAIN "(sixty|thirty|ten);spin$");
    }
    build_program("plugin_host.c", "host", "-ldl");
    build_program("plugin.c", "a.so", test_printf("-fuse-ld=%s -shared -fPIC", linker));
    assert_stacks(sample_stacks("./host ./a.so"), "spin$", TO_MAIN "plugin_run;worker;spin$");
}

Test(names, linked_by_bfd)
{
    link_in_every_way("bfd");
}

Test(names, linked_by_lld)
{
    link_in_every_way("lld");
}

Test(names, linked_by_mold)
{
    link_in_every_way("mold");
}

Test(names, in_a_large_binary_at_a_fixed_address)
{
    shell_ok(
        "printf '.text\\npadding: .skip 6000000\\n.section .note.GNU-stack,\"\"' >padding.s && "
        "gcc -O2 -no-pie padding.s '%s' -o split",
        project_path("tests/programs/split.c"));
    assert_stacks(sample_stacks("./split 30"), "spin$", TO_MAIN "(sixty|thirty|ten);spin$");
}

Test(names, agree_with_nm)
{
    require_file("/usr/bin/python3", "python3");
    struct error error;
    struct elf_image *image = elf_image_open("/usr/bin/python3", &error);
    cr_assert(image, "%s", error.message);
    symbol_table symbols = {0};
    symbol_table_add(&symbols, image);
    symbol_table_finish(&symbols);
    const char *listing = shell_ok("nm -D --defined-only /usr/bin/python3 | grep ' T '").out;
    cr_assert_gt(count_lines(listing), 500);
    for (const char *line = listing; *line; line = strchr(line, '\n') + 1) {
        const uint64_t link_address = strtoull(line, NULL, 16);
        const struct elf_symbol *symbol = symbol_table_find(&symbols, link_address);
        cr_assert(symbol, "nothing for %.60s", line);
        /* It may be an alias of this line's name. */
        assert_contains(listing, test_printf("%016" PRIx64 " T %s\n", link_address, symbol->name));
    }
    vec_free(&symbols);
    elf_image_close(image);
}

static void sample_plt(const char *flags)
{
    build_program("plugin.c", "plugin.so", "-shared -fPIC");
    build_program("plt_loop.c", "loop", test_printf("./plugin.so %s", flags));
    const char *folded = sample_stacks("./loop");
    assert_share(folded, "caller;(loop\\+|\\[loop)", 0, 0.01);
    if (folded_weight(folded, "@plt$") == 0) {
        require_tool("perf");
        const char *places =
            shell_ok("perf script -i tracer.data -G -F ip,sym,dso | grep '/loop)$'").out;
        assert_lacks(places, "@plt");
        assert_lacks(places, "[unknown]");
        assert_lacks(places, " _init ");
        skip_test("this CPU was never interrupted in the stub");
    }
    assert_stacks(folded, "plugin_nothing@plt$", TO_MAIN "caller;plugin_nothing@plt$");
}

Test(names, plt_stubs_of_bfd)
{
    sample_plt("-Wl,-z,lazy");
    sample_plt("-Wl,-z,now");
    const enum arch host = ARCH_HOST;
    sample_plt(host == ARCH_X86_64 ? "-Wl,-z,ibtplt" : "-Wl,-z,force-bti");
}

Test(names, plt_stubs_of_lld)
{
    require_tool("ld.lld");
    sample_plt("-fuse-ld=lld");
}

Test(names, plt_stubs_of_mold)
{
    require_tool("ld.mold");
    sample_plt("-fuse-ld=mold");
}

Test(names, a_symbol_without_a_size)
{
    build_program("unsized.c", "unsized", "");
    assert_share(sample_stacks("./unsized"), TO_MAIN "caller;count_down$", 0.8, 1);
}

Test(names, a_stripped_function_is_one_entry)
{
    build_program("split.c", "split", "");
    const uint64_t spin =
        strtoull(shell_ok("nm split | grep ' spin$' && strip split").out, NULL, 16);
    assert_share(sample_stacks("./split 50"), test_printf(";split\\+0x%" PRIx64 "$", spin), 0.8, 1);
}

#define INLINED_STACK TO_MAIN "outer;middle;inner$"

static uint64_t line_of(const char *comment)
{
    return strtoull(
        shell_ok("grep -n '/. %s' '%s'", comment, project_path("tests/programs/inlined.c")).out,
        NULL, 10);
}

static void check_inlined_frames(void)
{
    assert_share(sample_stacks("./inlined"), INLINED_STACK, 0.8, 1);
    const json_t *inner = json_named(report_json(""), "functions", "inner");
    cr_assert_str_eq(json_text(inner, "file"), project_path("tests/programs/inlined.c"));
    cr_assert_eq(json_u64(inner, "line"), line_of("defines inner"));
    cr_assert(json_is_true(json_object_get(inner, "inlined")));
    cr_assert_eq(json_u64(json_named(report_json("--lines"), "lines", "inner"), "line"),
                 line_of("burns"));
    const json_t *callers = report_json("--callers inner");
    cr_assert_eq(json_u64(json_named(callers, "callers", "middle"), "line"),
                 line_of("calls inner"));
    cr_assert_eq(json_u64(json_named(callers, "callers", "outer"), "line"),
                 line_of("calls middle"));
    cr_assert_eq(json_u64(json_named(callers, "callers", "main"), "line"), line_of("calls outer"));
}

Test(names, inlined_frames_and_lines)
{
    const char *const flags[] = {"-gdwarf-5", "-gdwarf-4", "-flto"};
    for (size_t i = 0; i < ARRAY_COUNT(flags); i++) {
        build_program("inlined.c", "inlined", flags[i]);
        check_inlined_frames();
    }
}

Test(names, inlined_frames_and_lines_from_clang)
{
    require_tool("clang");
    shell_ok("clang -O2 -g '%s' -o inlined", project_path("tests/programs/inlined.c"));
    check_inlined_frames();
}

static void split_off_debug_file(const char *flags)
{
    build_program("inlined.c", "inlined", flags);
    shell_ok("objcopy --only-keep-debug --compress-debug-sections inlined inlined.debug && "
             "strip inlined");
}

Test(names, a_debug_file_by_build_id)
{
    split_off_debug_file("-Wl,--build-id=0x12345678");
    assert_lacks(sample_stacks("./inlined"), "outer");
    shell_ok("mkdir -p root/.build-id/12 && mv inlined.debug root/.build-id/12/345678.debug");
    assert_share(folded_stacks("--symfs root"), INLINED_STACK, 0.8, 1);
}

Test(names, a_debug_file_by_link_unless_it_is_from_another_build)
{
    const char *const flags[] = {"-Wl,--build-id", "-Wl,--build-id=none"};
    for (size_t i = 0; i < ARRAY_COUNT(flags); i++) {
        split_off_debug_file(flags[i]);
        shell_ok("objcopy --add-gnu-debuglink=inlined.debug inlined");
        assert_share(sample_stacks("./inlined"), INLINED_STACK, 0.8, 1);

        build_program("split.c", "inlined.debug", flags[i]);
        const struct outcome refused = shell_ok("tracer report");
        assert_contains(refused.err, "inlined.debug is from another build");
        assert_lacks(refused.out, "split.c");
    }
}

Test(names, a_moved_binary_is_found_by_symfs)
{
    build_program("inlined.c", "inlined", "");
    sample_stacks("./inlined");
    assert_contains(shell_ok("mkdir flat && mv inlined flat && tracer report").err, "--symfs");
    assert_share(folded_stacks("--symfs flat"), INLINED_STACK, 0.8, 1);
    shell_ok("mkdir -p \"tree$PWD\" && mv flat/inlined \"tree$PWD\"");
    assert_share(folded_stacks("--symfs tree"), INLINED_STACK, 0.8, 1);
}

Test(names, of_a_binary_that_symfs_has_by_build_id)
{
    build_program("inlined.c", "inlined", "-Wl,--build-id");
    sample_stacks("./inlined");
    build_program("inlined.c", "other", "-Wl,--build-id -Douter=other");
    const char *id = shell_ok("readelf -n inlined | awk '/Build ID/ { printf \"%%s\", $3 }'").out;
    const char *const places[] = {test_printf(".build-id/%.2s/%s", id, id + 2),
                                  test_printf(".build-id/%.2s/%s/elf", id, id + 2),
                                  test_printf("%s/executable", id), "releases/1.2/server"};
    shell_ok("mv inlined saved");
    for (size_t i = 0; i < ARRAY_COUNT(places); i++) {
        shell_ok("rm -rf symfs && install -D saved symfs/%s && cp other symfs/inlined", places[i]);
        assert_share(folded_stacks("--symfs symfs"), INLINED_STACK, 0.8, 1);
    }
    shell_ok("cd symfs/releases/1.2 && objcopy --only-keep-debug server ../a.sym && strip server");
    assert_share(folded_stacks("--symfs symfs"), INLINED_STACK, 0.8, 1);
    assert_contains(shell_ok("rm -r symfs/releases/1.2 && tracer report --symfs symfs").err,
                    "is not the build that was recorded");
}

Test(names, are_as_in_the_source)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"parse.constprop.0.isra.0.cold", "parse"},
        {"runtime.part", "runtime.part"},
        {"_ZN4jobs3runERNS_3JobEPKc", "jobs::run(jobs::Job&, char const*)"},
        {"_ZN12_GLOBAL__N_14stepEv.cold", "(anonymous namespace)::step()"},
        {"_Z3maxIiET_S0_S0_", "max<int>(int, int)"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_RNvNtCs1234_5shape4area5total", "shape::area::total"},
        {"_Znot_mangled", "_Znot_mangled"},
        {"runtime.memhash.abi0", "runtime.memhash"},
        {"camlProg__fib_267", "Prog.fib"},
        {"camlProg.fib_267", "Prog.fib"},
        {"camlProg$fib_267", "Prog.fib"},
        {"camlProg__entry", "Prog.entry"},
        {"camlProg___two__words_2_31", "Prog._two__words_2"},
        {"camlStdlib__List__map_236", "Stdlib.List.map"},
        {"camlStdlib__List.map_236", "Stdlib.List.map"},
        {"camlDune__exe__Main__run_5", "Main.run"},
        {"camlDune__exe__Main.run_5", "Main.run"},
        {"camlStdlib__$40_196", "Stdlib.@"},
        {"camlEnv__find$27_12", "Env.find'"},
        {"camlEnv.$7c$3e$3e_393", "Env.|>>"},
        {"camlEnv$$$7c$$3e_393", "Env.|>"},
        {"caml_call_gc", "caml_call_gc"},
        {"camlCase", "camlCase"},
    };
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        cr_assert_str_eq(source_name(&pool, cases[i][0]), cases[i][1], "%s gives %s", cases[i][0],
                         source_name(&pool, cases[i][0]));
}

Test(names, of_ocaml)
{
    require_tool("ocamlopt");
    shell_ok("cp %s . && ocamlopt -g loops.ml -o loops",
             project_path("tests/programs/names/loops.ml"));
    const char *folded = sample_stacks("./loops");
    assert_share(folded, ";Loops\\.first;Loops\\.loop \\[loops.ml:5\\]", 0.2, 0.8);
    assert_share(folded, ";Loops\\.second;Loops\\.loop \\[loops.ml:9\\]", 0.2, 0.8);
    assert_share(folded, ";Loops\\.\\+!$", 0.1, 1);
}

Test(names, of_the_running_kernel)
{
    require_perf_events();
    if (!kernel_sampling_is_permitted() || shell("grep -qv '^00000000' /proc/kallsyms").status)
        skip_test("the kernel may not be sampled, or its addresses are hidden");
    shell_ok(
        "tracer record -e cpu-clock -F 4000 -- dd if=/dev/urandom of=/dev/null bs=64k count=300");
    assert_share(folded_stacks(""), "read.*;[^;]*sys_read;(.*;)?vfs_read", 0.5, 1);
}
