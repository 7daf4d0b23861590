/* Where --filter and --trigger put their ranges and probes, compared with binutils' answers. */
#include "sampler/plan/needed.h"
#include "sampler/plan/placement.h"
#include "tests/sampler/run.h"

#include <inttypes.h>

/* "0xFILE_OFFSET/0xSIZE" */
static const char *range_of(const char *binary, const char *symbol)
{
    return shell_ok("offset=$(objdump -dF --disassemble=%s %s | sed -nE 's/^[0-9a-f]+ <.*File "
                    "Offset: (.*)\\):$/\\1/p'); size=$(nm -S %s | awk '$4 == \"%s\" {print $2}'); "
                    "printf '%%s/0x%%x' $offset 0x$size",
                    symbol, binary, binary, symbol)
        .out;
}

/* The ranges as the kernel's filters write them, or the error. */
static const char *find(const char *program, const char *name)
{
    scratch_dir();
    struct placement placement = {0};
    needed_binaries(program, &placement.strings, &placement.binaries);
    code_ranges ranges = {0};
    struct error error;
    const char *text = "";
    if (placement_find_code(&placement, name, &ranges, &error))
        vec_foreach (range, &ranges)
            text = test_printf("%s0x%" PRIx64 "/0x%" PRIx64 "@%s\n", text, range->file_offset,
                               range->size, path_base_name(range->path));
    else
        text = test_printf("%s", error.message);
    vec_free(&ranges);
    placement_free(&placement);
    return text;
}

Test(placing, functions_are_found_by_file_offset)
{
    static const char *const flags[] = {"-pie", "-no-pie", "-static"};
    for (size_t i = 0; i < ARRAY_COUNT(flags); i++) {
        build_program("known_calls.c", "known", flags[i]);
        const char *expected = test_printf("%s@known\n", range_of("known", "outer"));
        cr_assert_str_eq(find("./known", "outer"), expected);
        cr_assert_str_eq(find("./known", "known:outer"), expected);
        cr_assert_str_eq(find("true", "./known:outer"), expected);
    }
    shell_ok("objcopy --only-keep-debug known known.debug && "
             "objcopy --strip-all --add-gnu-debuglink=known.debug known stripped");
    assert_contains(find("./stripped", "outer"), range_of("known", "outer"));
}

Test(placing, libraries_are_found_as_the_loader_finds_them)
{
    shell_ok("mkdir lib && echo 'int deep(void) { return 1; }' | "
             "gcc -shared -fPIC -xc - -o lib/libdeep.so.1 -Wl,-soname,libdeep.so.1 && "
             "echo 'int deep(void); int near(void) { return deep(); }' | "
             "gcc -shared -fPIC -xc - -xnone lib/libdeep.so.1 -o lib/libnear.so "
             "-Wl,-rpath,'$ORIGIN' && echo 'int near(void); int main(void) { return near(); }' | "
             "gcc -xc - -Llib -lnear -o program -Wl,-rpath,'${ORIGIN}/lib'");
    const char *expected = test_printf("%s@libdeep.so.1\n", range_of("lib/libdeep.so.1", "deep"));
    cr_assert_str_eq(find("./program", "deep"), expected);
    cr_assert_str_eq(find("./program", "libdeep:deep"), expected);
    assert_contains(find("./program", "libnear:deep"), "no function 'deep' in");
    assert_contains(find("./program", "malloc"), "@libc.so.6\n");
    assert_contains(find("./program", "strlen"), "IFUNC");
    cr_assert_str_eq(find("./program", "libnear"),
                     shell_ok("printf '0x%%x/0x%%x@libnear.so\\n' $(readelf -lW lib/libnear.so | "
                              "awk '/LOAD.* R E / {print $2, $5}')")
                         .out);
}

Test(placing, a_link_leads_to_the_debug_file_beside_its_program)
{
    build_program("known_calls.c", "known", "");
    shell_ok("mkdir real && objcopy --only-keep-debug known real/known.debug && "
             "objcopy --strip-all --add-gnu-debuglink=real/known.debug known real/stripped && "
             "ln -s real/stripped link");
    assert_contains(find("./link", "outer"), range_of("known", "outer"));
}

Test(placing, a_function_that_was_inlined_everywhere_names_its_holders)
{
    shell_ok("echo 'volatile int v; static void store_twice(int x) { v = x; v = x; } "
             "void store_once(void) { store_twice(1); } int main(void) { store_twice(2); }' | "
             "gcc -O2 -g -xc - -o program");
    const char *error = find("./program", "store_twice");
    assert_contains(error, "inlined everywhere");
    assert_contains(error, "store_once");
    assert_contains(error, "main");
    assert_contains(find("./program", "program:store_twice"), "inlined everywhere");
    assert_lacks(find("./program", "store_thrice"), "inlined everywhere");
}

Test(placing, cpp_names_need_no_parameters)
{
    shell_ok("echo 'namespace n { int f(int x) { return x; } int f(char *) { return 2; } } "
             "int main() {}' | g++ -xc++ - -o program");
    const char *of_int = test_printf("%s@program\n", range_of("program", "_ZN1n1fEi"));
    cr_assert_str_eq(find("./program", "n::f(int)"), of_int);
    cr_assert_str_eq(find("./program", "program:_ZN1n1fEi"), of_int);
    assert_contains(find("./program", "program:n::f"), of_int);
    cr_assert_eq(count_lines(find("./program", "n::f")), 2);
}

Test(placing, unknown_names_get_the_nearest)
{
    build_program("known_calls.c", "known", "");
    assert_contains(find("./known", "finnish"), "did you mean 'finish'");
    assert_contains(find("./known", "knwon:outer"), "did you mean 'known'");
    assert_contains(find("./known", "nothing_like_any_name"), "PATH:FUNC");
    assert_contains(find("./known", "./missing.so"), "missing.so");
    assert_contains(find("no-such-program", "main"), "no ELF program");
}

static struct stand_in *machine_running(const char *binary, enum trace_hardware hardware)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    stand_in_add_trace_hardware(machine, hardware);
    stand_in_set_file(
        machine, "/proc/4242/task/4242/maps",
        test_printf("00400000-00500000 r-xp 00000000 08:01 77 %s/%s", scratch_dir(), binary));
    return machine;
}

static struct record_options filtered(const char *first, const char *second)
{
    return (struct record_options){.trace = TRACE_BEST, .tracing.filters = list_of(first, second)};
}

Test(placing, filters_reach_every_event_and_the_file)
{
    build_program("known_calls.c", "known", "-no-pie");
    struct stand_in *machine = machine_running("known", HARDWARE_PT_SKYLAKE);
    record_on(machine, filtered("outer", "inner"));
    const char *path = shell_ok("printf %%s $(realpath known)").out;
    const char *expected = test_printf("filter %s@%s,filter %s@%s", range_of("known", "outer"),
                                       path, range_of("known", "inner"), path);
    size_t count = 0;
    vec_foreach (event, &machine->events)
        count += (*event)->was_enabled && text_equal((*event)->filter, expected);
    cr_assert_eq(count, 2 * STAND_IN_CPUS);
    require_tool("perf");
    assert_contains(shell_ok("perf report -D -i tracer.data").out, expected);
}

Test(placing, filters_that_the_hardware_cannot_hold_are_refused)
{
    build_program("known_calls.c", "known", "");
    assert_contains(
        refusal_of(machine_running("known", HARDWARE_PT_BROADWELL), filtered("outer", NULL)),
        "no address filters");
    struct stand_in *machine = machine_running("known", HARDWARE_PT_SKYLAKE);
    stand_in_set_file(machine, PMU_FOLDER "/intel_pt/caps/num_address_ranges", "1");
    assert_contains(refusal_of(machine, filtered("outer", "inner")),
                    "takes 2 address ranges, and this CPU has 1");
    record_on(machine, filtered("known", NULL));
    shell_ok("cp known 'a b'");
    assert_contains(refusal_of(machine, filtered("./a b:outer", NULL)), "blank");
}

static const char *defined_probe;

static bool note_probe(struct stand_in *machine, unsigned step)
{
    (void)step;
    defined_probe = machine->uprobe;
    return false;
}

Test(placing, a_trigger_is_a_probe_on_the_first_instruction)
{
    build_program("known_calls.c", "known", "-no-pie");
    struct stand_in *machine = machine_running("known", HARDWARE_ETE_WITH_TRBE);
    machine->is_root = true;
    machine->script = note_probe;
    record_on(machine, (struct record_options){.trace = TRACE_BEST, .snapshots.trigger = "finish"});
    const char *range = range_of("known", "finish");
    cr_assert(
        text_ends_with(defined_probe, test_printf("/known:%.*s", (int)strcspn(range, "/"), range)));
}
