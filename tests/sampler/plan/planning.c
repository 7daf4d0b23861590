/* Where probes go, and which requests are refused. Nothing here needs root. */
#include "core/base/text.h"
#include "sampler/probes/events.h"
#include "tests/sampler/probes/support.h"

#include <unistd.h>

static struct probe_plan plan_probe(const char *program, const char *function)
{
    CLEANUP(probe_binaries_free) struct probe_binaries binaries = {0};
    probe_binaries_add_program(&binaries, program);
    CLEANUP(probe_requests_free) struct probe_requests requests = {0};
    vec_push(&requests.functions, function);
    CLEANUP(notices_free) struct notices notices = {0};
    struct probe_plan plan = {0};
    struct error error;
    cr_assert(probe_plan_make(&plan, &requests, &binaries, &notices, &error), "%s", error.message);
    return plan;
}

/* Such as "+4 entry, +9 returns, ": the function's own sites, by distance from its start. */
static const char *sites_of(const char *program, const char *function)
{
    static const char *const exits[SITE_EXIT_KINDS] = {"", "returns", "hands over", "leaves",
                                                       "loops"};
    CLEANUP(probe_plan_free) struct probe_plan plan = plan_probe(program, function);
    AUTO_BUFFER byte_buffer text = {0};
    vec_foreach (site, &plan.definitions.sites)
        if (site->probe != NO_ID)
            buffer_printf(&text, "+%d %s%s, ",
                          (int)(site->link_address - site->function_link_address),
                          site->flags & SITE_COUNTS ? "entry" : "", exits[site->exit]);
    return test_printf("%s", buffer_text(&text));
}

static void assemble(const char *arch, enum arch wanted, const char *functions)
{
    const char *compiler = ARCH_HOST == wanted ? "cc" : test_printf("%s-linux-gnu-gcc", arch);
    require_tool(compiler);
    shell_ok("cat >code.s <<'END'\n.macro fn name\n.type \\name,%%function\n\\name:\n.endm\n"
             ".macro endfn name\n.size \\name,.-\\name\n.endm\n%s\nEND\n"
             "%s -nostdlib -shared code.s -o code.so",
             functions, compiler);
}

Test(probe_planning, x86_sites)
{
    assemble("x86_64", ARCH_X86_64,
             "fn framed; endbr64; mov %rdi,%rax; push %rbx; pop %rbx; ret; endfn framed\n"
             "fn loads; mov (%rdi),%rax; push %rbx; pop %rbx; ret; endfn loads\n"
             "fn joins; xor %eax,%eax; 1: inc %eax; jnz 1b; ret; endfn joins\n"
             "fn spins; 1: dec %edi; jnz 1b; ret; endfn spins\n"
             "fn locks; lock incl (%rdi); ret; endfn locks\n"
             "fn hints; test %edi,%edi; .byte 0x3e; jz 1f; 1: ret; endfn hints\n"
             "fn padded; .byte 0x2e; push %rbx; push %rbp; pop %rbp; pop %rbx; ret; endfn padded\n"
             "fn tails; test %edi,%edi; jz framed; jmp *%rsi; endfn tails\n"
             "fn hides; jmp 1f; .byte 0xb8; 1: ret; ret; ret; ret; ret; endfn hides");
    cr_expect_str_eq(sites_of("./code.so", "framed"), "+7 entry, +9 returns, ");
    cr_expect_str_eq(sites_of("./code.so", "loads"), "+0 entry, +5 returns, ");
    cr_expect_str_eq(sites_of("./code.so", "joins"), "+0 entry, +6 returns, ");
    cr_expect_str_eq(sites_of("./code.so", "spins"), "+0 entry, +2 loops, +4 returns, ");
    cr_expect_str_eq(sites_of("./code.so", "locks"), "+3 entryreturns, ");
    cr_expect_str_eq(sites_of("./code.so", "tails"), "+2 entryhands over, +4 leaves, ");
    cr_expect_str_eq(sites_of("./code.so", "hints"), "+0 entry, +5 returns, ");
    cr_expect_str_eq(sites_of("./code.so", "padded"), "+2 entry, +5 returns, ");
    cr_expect_str_eq(sites_of("./code.so", "hides"), "+0 entry, ");
}

/* Such as "+9 if 5 at sp+16, ": the sites of its returns, with their conditions and frames. */
static const char *returns_of(const char *function)
{
    CLEANUP(probe_plan_free) struct probe_plan plan = plan_probe("./code.so", function);
    AUTO_BUFFER byte_buffer text = {0};
    for (size_t i = 0; i < plan.places.count; i++) {
        const struct probe_site *site = &plan.definitions.sites.items[i];
        if (site->exit != SITE_RETURNS)
            continue;
        buffer_printf(&text, "+%d ", (int)(site->link_address - site->function_link_address));
        if (site->condition != CONDITION_ALWAYS)
            buffer_printf(&text, "if %d ", site->condition);
        buffer_printf(&text, "at %s+%u, ", plan.places.items[i].fetches_frame_pointer ? "bp" : "sp",
                      site->frame_size);
    }
    return test_printf("%s", buffer_text(&text));
}

/* A `framed` function starts with a push of one byte, and `back` is a pop and a return. */
Test(probe_planning, x86_returns_move_to_jumps_where_that_is_safe_and_cheaper)
{
    assemble(
        "x86_64", ARCH_X86_64,
        ".macro framed name; fn \\name; .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; .endm\n"
        ".macro back; pop %rbx; .cfi_def_cfa_offset 8; ret; .cfi_def_cfa_offset 16; .endm\n"
        ".macro done name; .cfi_endproc; endfn \\name; .endm\n"
        "framed checks; jne 1f; back; 1: ud2; done checks\n"
        "framed forks; je 1f; back; 1: inc %eax; back; done forks\n"
        "framed pads; jmp 1f; nop; nop; 1: back; done pads\n"
        "framed loads; jne 1f; mov (%rdi),%eax; back; 1: ud2; done loads\n"
        "framed hinted; .byte 0x3e; jne 1f; back; 1: ud2; done hinted\n"
        "framed divides; jne 1f; div %edi; back; 1: ud2; done divides\n"
        "framed loops; 1: dec %edi; jne 1b; back; done loops\n"
        "framed calls; je 1f; call *%rdi; inc %eax; 1: back; done calls\n"
        "framed many; je 1f; js 1f; jp 1f; jo 1f; ud2; jmp .; 1: back; done many\n"
        "framed switches; jne 1f; back; 1: jmp *%rdi; done switches\n"
        "framed split; jne split.cold; .Lback: back; done split\n"
        "fn split.cold; jmp .Lback; endfn split.cold\n"
        "fn based; .cfi_startproc; push %rbp; mov %rsp,%rbp; .cfi_def_cfa 6,16\n"
        "jmp 1f; 1: mov -4(%rbp),%eax; leave; .cfi_def_cfa 7,8; ret; done based");
    cr_expect_str_eq(returns_of("checks"), "+1 if 4 at sp+16, ");
    cr_expect_str_eq(returns_of("forks"), "+1 at sp+16, ");
    cr_expect_str_eq(returns_of("pads"), "+1 at sp+16, ");
    cr_expect_str_eq(returns_of("based"), "+4 at bp+16, ");
    static const struct {
        const char *function;
        int offset;
    } stepped[] = {{"loads", 6}, {"hinted", 5}, {"divides", 6},  {"loops", 6},
                   {"calls", 8}, {"many", 14},  {"switches", 4}, {"split", 4}};
    for (size_t i = 0; i < ARRAY_COUNT(stepped); i++)
        cr_expect_str_eq(returns_of(stepped[i].function),
                         test_printf("+%d at sp+8, ", stepped[i].offset), "%s: %s",
                         stepped[i].function, returns_of(stepped[i].function));
}

Test(probe_planning, arm64_sites)
{
    assemble("aarch64", ARCH_ARM64,
             "fn plain; add x0,x0,1; ret; endfn plain\n"
             "fn spins; 1: subs x0,x0,1; b.ne 1b; ret; endfn spins\n"
             "fn tails; cbz x0,1f; b plain; 1: br x1; endfn tails");
    cr_expect_str_eq(sites_of("./code.so", "plain"), "+0 entry, +4 returns, ");
    cr_expect_str_eq(sites_of("./code.so", "spins"), "+0 entry, +4 loops, +8 returns, ");
    cr_expect_str_eq(sites_of("./code.so", "tails"), "+0 entry, +4 hands over, +8 leaves, ");
}

static void check_refusal(const char *options, const char *part)
{
    const struct outcome outcome = shell("tracer record %s -- ./marks", options);
    cr_assert_eq(outcome.status, 125, "%s: %s", options, outcome.err);
    assert_contains(outcome.err, part);
    cr_assert_eq(count_lines(outcome.err), 1, "%s", outcome.err);
    cr_assert_str_empty(outcome.out, "%s let the program run", options);
    cr_assert_neq(access("tracer.data", F_OK), 0);
}

Test(probe_planning, wrong_requests_are_refused_before_the_program_starts)
{
    build_probed("marks", "");
    check_refusal("--probe look_ip", "did you mean 'look_up'");
    check_refusal("--probe libc:strlen", "IFUNC");
    check_refusal("--usdt shop:itme", "did you mean 'shop:item'");
    check_refusal("--usdt item", "PROVIDER:NAME");
    check_refusal("--usdt 'shop:item(int,text)'", "neither int nor str");
    check_refusal("--usdt 'shop:item(int,str,int)'", "has 2 arguments");
    check_refusal("--usdt nowhere:shop:item", "give its path");
    check_refusal("--alloc=order:size=2", "size=argN");
    check_refusal("--alloc --alloc-rate 2", "fraction");
    check_refusal("--alloc-rate 0.5", "add --alloc");
    check_refusal("--dispatch look_up", "no indirect call");
    check_refusal("--probe order --trace", "do not combine");
}

Test(probe_planning, a_trace_gives_the_same_view)
{
    require_tool(ARCH_HOST == ARCH_ARM64 ? "qemu-aarch64" : "qemu-x86_64");
    build_probed("calls", "");
    const json_t *report = record_and_report("--trace=emulated -- ./calls nested",
                                             "--probes --probe recurse --probe from_first");
    cr_assert_eq(probe_number(report, "recurse", "hits"), 160);
    cr_assert_eq(probe_number(report, "recurse", "outermost"), 40);
    cr_assert_eq(hits_under(report, "recurse", "from_first", 0), 30);
    const json_t *function = json_named(report, "functions", "from_first");
    cr_assert_eq(probe_number(report, "from_first", "inclusive_instructions"),
                 json_u64(function, "total"));
    cr_assert_eq(probe_number(report, "from_first", "exclusive_instructions"),
                 json_u64(function, "self"));
    assert_contains(shell_ok("tracer report --probe recurse").out, "has no time");
    assert_contains(shell("tracer report --probes").err, "--probe FUNC");
    assert_contains(shell("tracer report --allocs").err, "--alloc");
}
