/* Stacks through code that is not a C compiler's for this machine, or that start elsewhere. */
#include "tests/sampler/emulated/guest.h"
#include "tests/support/synthetic.h"
#include "tests/symbolize/sampled.h"

#include "core/base/arch.h"
#include "core/base/cursor.h"
#include "core/base/file.h"

static void build_with_kernels(const char *source, const char *flags)
{
    build_program(source, "program",
                  test_printf("%s '%s'", flags, project_path("tests/programs/stacks/kernels.S")));
}

static void check_assembly(const char *folded)
{
    assert_stacks(folded, ";pushes$", TO_MAIN "(to_pushes|to_calls;calls);pushes$");
    assert_stacks(folded, "calls;pushes$", TO_MAIN "to_calls;calls;pushes$");
    assert_stacks(folded, ";aligns$", TO_MAIN "to_aligns;aligns$");
    assert_stacks(folded, ";spills$", TO_MAIN "to_spills;spills$");
    assert_stacks(folded, ";blank$", TO_MAIN "to_blank;blank$");
    assert_stacks(folded, "(^|;)half_told$", TO_MAIN "to_half_told;half_told$");
    assert_stacks(folded, ";obscure$", "(main;to_obscure|\\[unknown]|^\\[truncated]);obscure$");
}

Test(foreign, assembly_keeps_its_caller)
{
    build_with_kernels("stacks/assembly.c", "-fomit-frame-pointer");
    check_assembly(sample_stacks("./program"));
}

Test(foreign, assembly_keeps_its_caller_among_frame_pointers)
{
    build_with_kernels("stacks/assembly.c", "-fno-omit-frame-pointer");
    check_assembly(sample_stacks("./program"));
}

Test(foreign, a_program_without_any_unwind_rules)
{
    build_program("stack_shapes.c", "shapes",
                  "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables -fomit-frame-pointer");
    assert_stacks(sample_stacks("./shapes small 20"), "spin$", TO_MAIN "(descend_small;){20}spin$");
    assert_stacks(sample_stacks("./shapes signal"), "spin$",
                  TO_MAIN "interrupted;[^;]+;handler;spin$");
}

static void check_fibers(const char *(*sample)(const char *command))
{
    assert_stacks(sample("./program context"), "spin$", "^[^[;]+;fiber;work;spin$");
    assert_stacks(sample("./program stub"), "spin$", "^start_fiber;fiber;work;spin$");
    assert_stacks(sample("./program planted"), "spin$", "^after_fiber;fiber;work;spin$");
    assert_stacks(sample("./program zero"), "spin$", "^fiber;work;spin$");
}

Test(foreign, a_fiber_has_a_whole_stack)
{
    build_with_kernels("stacks/fibers.c", "");
    check_fibers(sample_stacks);
}

static void build_for_arm64(const char *source, const char *flags)
{
    require_tool("aarch64-linux-gnu-gcc");
    shell_ok("cd '%s' && aarch64-linux-gnu-gcc -O2 -static %s %s kernels.S self_sampler.c -o "
             "'%s/program'",
             project_path("tests/programs/stacks"), flags, source, scratch_dir());
}

static const char *sample_arm64(const char *command)
{
    const char *emulator = ARCH_HOST == ARCH_ARM64 ? "env" : "qemu-aarch64";
    require_tool(emulator);
    shell_ok("%s %s", emulator, command);
    AUTO_BUFFER byte_buffer states = {0};
    struct error error;
    cr_assert(file_read("states", &states, &error));
    struct synthetic recording = {.metadata.machine = "aarch64"};
    synthetic_event(&recording, "cpu-clock", 0x1ffffffff);
    synthetic_map(&recording, 1, 0x400000, 0x400000, 0, test_printf("%s/program", scratch_dir()));
    for (struct cursor cursor = cursor_over(buffer_bytes(&states)); cursor_remaining(&cursor);)
        synthetic_sample(&recording,
                         (struct synthetic_sample){
                             .pid = 1, .user_state = cursor_bytes(&cursor, cursor_u64(&cursor))});
    synthetic_write(&recording, "tracer.data");
    return folded_stacks("");
}

Test(foreign, arm64_on_any_host)
{
    build_for_arm64("assembly.c", "");
    check_assembly(sample_arm64("./program"));
    build_for_arm64("fibers.c", "");
    check_fibers(sample_arm64);
    build_for_arm64("deep.c", "-fomit-frame-pointer");
    const char *folded = sample_arm64("./program tagged");
    cr_assert_gt(folded_weight(folded, TO_MAIN "left;(descend;){100}under_left$"), 0);
    cr_assert_eq(folded_weight(folded, "left;.*under_right|right;.*under_left"), 0);
}

#if defined(__x86_64__)
Test(foreign, a_32_bit_program)
{
    static const char *const ways[] = {"", "-fno-asynchronous-unwind-tables",
                                       "-fno-asynchronous-unwind-tables -g0"};
    for (size_t i = 0; i < ARRAY_COUNT(ways); i++) {
        build_program("stacks/x86_32.c", "program",
                      test_printf("-m32 -ffreestanding -nostdlib -static %s", ways[i]));
        if (shell("./program").status)
            skip_test("this kernel runs no 32-bit programs");
        assert_stacks(sample_stacks("./program"), "spin$", "^_start;outer;variable_frame;spin$");
    }
}
#endif

static void build_goroutines(const char *flags)
{
    require_tool("go");
    shell_ok("GOCACHE=\"$PWD/cache\" GOFLAGS= CGO_ENABLED=0 go build %s -o program '%s'", flags,
             project_path("tests/programs/stacks/goroutines.go"));
}

#define TO_GOROUTINE "^runtime.goexit;([^;]+;)?"

Test(foreign, go_across_the_system_stack)
{
    for (int is_stripped = 0; is_stripped < 2; is_stripped++) {
        build_goroutines(is_stripped ? "-ldflags='-s -w'" : "");
        const char *folded = sample_stacks("env GOMAXPROCS=1 ./program 50000");
        assert_share(folded, "^\\[truncated]", 0, ARCH_HOST == ARCH_ARM64 ? 1 : 0.03);
        cr_assert_eq(folded_weight(folded, "^runtime.goexit;.*;runtime.schedule"), 0);
        cr_assert_eq(folded_weight(folded, "runtime.callers.func1;.*runtime.callers.func1"), 0);
        /* On arm64, older runtimes drop the frame pointer as they switch. */
        assert_stacks(folded, "runtime.callers.func1",
                      test_printf("(" TO_GOROUTINE "main.(left;main.inLeft|right;main.inRight);"
                                  "main.callers;runtime.Callers;runtime.callers%s);"
                                  "runtime.systemstack;runtime.callers.func1",
                                  ARCH_HOST == ARCH_ARM64 ? "|^\\[truncated].*" : ""));
    }
}

Test(foreign, goroutines_keep_their_own_stacks_in_a_trace)
{
    build_goroutines("");
    require_emulator(ARCH_HOST);
    for (int processors = 1; processors <= 2; processors++) {
        shell_ok("GOMAXPROCS=%d tracer record --trace=emulated -- ./program 300", processors);
        const char *folded = folded_stacks("");
        cr_assert_eq(folded_weight(folded, "main.left.*main.right|main.right.*main.left|"
                                           "main.main;.*main.(left|right)|.;runtime.mcall;"),
                     0);
        assert_stacks(folded, "main.inLeft",
                      "^(main.main.[a-z]+1|\\[truncated]);main.left;main.inLeft");
        assert_stacks(folded, "main.inRight",
                      "^(main.main.[a-z]+2|\\[truncated]);main.right;main.inRight");
        if (processors == 1)
            cr_assert_eq(folded_weight(folded, "^\\[truncated];main.(left|right)"), 0);
    }
}
