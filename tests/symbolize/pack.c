/* `tracer pack`: the same reports, once all that they came from is gone. */
#include "symbolize/pack.h"
#include "formats/perf/file.h"
#include "tests/robustness/specimens.h"
#include "tests/support/synthetic.h"
#include "tests/symbolize/elf/inlined.h"

#include "core/base/text.h"

static const char *all_views(const char *path)
{
    return shell_ok("cp %s view.data; for view in '' --tree --lines --dispatch --raw-names; do "
                    "tracer report -i view.data --json $view; done; "
                    "tracer export -i view.data -o -",
                    path)
        .out;
}

static const char *perf_script(const char *path)
{
    return shell_ok("perf script -i %s --itrace=cr -F tid,ip -G", path).out;
}

/* Packs tracer.data, and removes `files`. */
static void assert_pack_is_faithful(const char *files)
{
    const char *before = all_views("tracer.data");
    assert_contains(before, "\"middle\"");
    shell_ok("cp tracer.data original && tracer pack && cmp tracer.data original && rm -r %s",
             files);
    cr_assert_str_neq(all_views("tracer.data"), before);
    cr_assert_str_eq(all_views("tracer.packed.data"), before);
    shell_ok("tracer pack -i tracer.packed.data -o again && cmp again tracer.packed.data");
}

static void assert_perf_reads_it(void)
{
    require_tool("perf");
    const char *packed = perf_script("tracer.packed.data");
    cr_assert_gt(count_lines(packed), 20);
    cr_assert_str_eq(packed, perf_script("tracer.data"));
}

Test(pack, holds_debug_files_and_their_parts)
{
    build_with_dwz("");
    split_off_debug_file("inlined");
    sample_stacks("./inlined");
    assert_pack_is_faithful("inlined inlined.debug common.dwz");
    assert_perf_reads_it();

    build_program("inlined.c", "inlined", "-gsplit-dwarf -Wl,--build-id=none");
    sample_stacks("./inlined");
    assert_pack_is_faithful("inlined *.dwo");
}

Test(pack, takes_perfs_recordings)
{
    require_perf_events();
    require_tool("perf");
    const char *const outputs[] = {"-o tracer.data", "-o - >tracer.data", "-z -o tracer.data"};
    for (size_t i = 0; i < ARRAY_COUNT(outputs); i++) {
        build_program("inlined.c", "inlined", "");
        shell_ok("perf record -q -N -e cpu-clock:u -F 2000 --call-graph dwarf --user-callchains %s "
                 "-- ./inlined",
                 outputs[i]);
        assert_pack_is_faithful("inlined");
        assert_perf_reads_it();
    }
}

static void open_packed(struct perf_file *file)
{
    struct notices notices = {0};
    struct error error;
    cr_assert(perf_file_open(file, "tracer.packed.data", &notices, &error), "%s", error.message);
    cr_assert_eq(notices.lines.count, 0);
}

Test(pack, adds_the_kernels_symbols_and_the_vdso_to_perfs_recordings)
{
    require_perf_events();
    require_tool("perf");
    if (!kernel_sampling_is_permitted() || shell("grep -qv '^00000000' /proc/kallsyms").status)
        skip_test("the kernel may not be sampled, or its addresses are hidden");
    shell_ok("perf record -q -N -e cpu-clock -g -o tracer.data -- /usr/bin/env bash -c "
             "'for i in {1..30000}; do : $EPOCHREALTIME >/dev/null; done' && tracer pack");
    const char *folded = folded_stacks("-i tracer.packed.data");
    cr_assert_str_eq(folded, folded_stacks(""));
    CLEANUP(perf_file_close) struct perf_file file;
    open_packed(&file);
    assert_contains(buffer_text(&file.metadata.kallsyms), "sys_open");
    cr_assert_eq(file.metadata.vdso.count > 0,
                 text_contains(shell_ok("tracer report --json").out, "[vdso]"));
}

Test(pack, takes_branch_traces)
{
    require_tool("qemu-aarch64");
    shell_ok(
        "sed 's/BURN(50)/spin(0)/' '%s' >inlined.c && cc -O2 -g -I '%s' inlined.c -o inlined && "
        "tracer record --trace=emulated -- ./inlined",
        project_path("tests/programs/inlined.c"), project_path("tests/programs"));
    shell_ok("cp inlined kept");
    assert_pack_is_faithful("inlined");
    shell_ok("mv kept inlined");
    assert_perf_reads_it();
}

Test(pack, takes_the_map_of_a_runtime_from_the_disk)
{
    struct synthetic recording = {0};
    synthetic_event(&recording, "cpu-clock", 0);
    synthetic_comm(&recording, 7, 7, "runtime", true);
    synthetic_map(&recording, 7, 0x10000, 0x1000, 0, PERF_ANONYMOUS_NAME);
    synthetic_sample(&recording, (struct synthetic_sample){
                                     .pid = 7, .tid = 7, .period = 5, .user_address = 0x10010});
    synthetic_write(&recording, "tracer.data");
    shell_ok("mkdir maps && echo '10000 20 generated' >maps/perf-7.map && "
             "tracer pack --symfs maps && rm -r maps");
    cr_assert_str_eq(folded_stacks("-i tracer.packed.data"), "generated 5\n");
}

Test(pack, holds_source_files_unless_told_otherwise)
{
    build_program("inlined.c", "inlined", "");
    sample_stacks("./inlined");
    for (int omits = 0; omits < 2; omits++) {
        shell_ok("tracer pack %s", omits ? "--no-sources" : "");
        CLEANUP(perf_file_close) struct perf_file file;
        open_packed(&file);
        AUTO_BUFFER byte_buffer text = {0};
        struct error error;
        source_file_read(&file.metadata, NULL, project_path("tests/programs/inlined.c"), &text,
                         &error);
        cr_assert_eq(text_contains(buffer_text(&text), "/* burns */"), !omits);
    }
}

Test(pack, says_what_it_lacks_and_can_be_completed)
{
    build_program("inlined.c", "inlined", "");
    sample_stacks("./inlined");
    assert_contains(shell_ok("mkdir saved && mv inlined saved && tracer pack").err,
                    "lacks 1 binary");
    /* It reads the same on a machine that happens to have the file. */
    assert_lacks(shell_ok("cp saved/inlined . && tracer report -i tracer.packed.data").out,
                 "outer");
    shell_ok("tracer pack -i tracer.packed.data -o tracer.packed.data --symfs saved && "
             "rm -r saved inlined");
    assert_fully_named("-i tracer.packed.data");
}

Test(pack, never_harms_its_input)
{
    build_program("inlined.c", "inlined", "");
    sample_stacks("./inlined");
    shell_ok("cp tracer.data original && cp tracer.data earlier.old && ln -s tracer.data link");
    cr_assert_eq(shell("tracer pack -o link").status, 2);
    cr_assert_eq(shell("echo text >earlier && tracer pack -i earlier.old -o earlier").status, 2);
    const struct outcome full = shell("trap '' XFSZ; ulimit -f 200; tracer pack -o tracer.data");
    cr_assert_eq(full.status, 1);
    assert_contains(full.err, "File too large");
    shell_ok("cmp original tracer.data && cmp original earlier.old && ! ls -A | grep '^.tracer'");
    shell_ok("tracer pack -o tracer.data && cmp original tracer.data.old && rm inlined");
    assert_fully_named("");
    cr_assert_str_eq(shell_ok("stat -c %%a tracer.data").out, "600\n");
}

Test(pack, that_is_damaged_still_has_its_samples)
{
    build_program("inlined.c", "inlined", "");
    sample_stacks("./inlined");
    shell_ok("tracer pack && rm inlined");
    const uint64_t samples = json_sum(report_json(""), "events", "samples");
    CLEANUP(perf_file_close) struct perf_file file;
    open_packed(&file);
    const size_t end = file.contents.size + file.metadata.archive.bytes.size;
    const size_t first = file.contents.size + file.metadata.archive.members.items[0].offset;
    const size_t offsets[] = {first + 2, first + 100, end - 80, end - 20};
    for (size_t i = 0; i < ARRAY_COUNT(offsets); i++) {
        assert_contains(shell_ok("cp tracer.packed.data bad && printf '\\1\\2\\3\\4\\5\\6' | "
                                 "dd of=bad bs=1 seek=%zu conv=notrunc && tracer report -i bad",
                                 offsets[i])
                            .err,
                        "is damaged");
        cr_assert_eq(json_sum(report_json("-i bad"), "events", "samples"), samples);
    }
}

static void assert_cuts_are_noticed(const char *input)
{
    shell_ok("tracer pack %s -o tracer.packed.data && mv inlined moved", input);
    const char *whole = folded_stacks("tracer.packed.data");
    CLEANUP(perf_file_close) struct perf_file file;
    open_packed(&file);
    const struct archive *archive = &file.metadata.archive;
    const struct archive_member *last = vec_last(&archive->members);
    const size_t sizes[] = {16,
                            archive->members.items[0].offset,
                            archive->bytes.size / 3,
                            archive->bytes.size / 2,
                            last->offset + last->stored_size,
                            archive->bytes.size - 40,
                            archive->bytes.size - 1};
    for (size_t i = 0; i < ARRAY_COUNT(sizes); i++) {
        shell_ok("head -c %zu tracer.packed.data >cut", file.contents.size + sizes[i]);
        const struct outcome outcome = shell_ok("tracer export cut --format folded -o -");
        assert_contains(outcome.err, "cut is cut off within its packed files");
        cr_assert_eq(folded_weight(outcome.out, ""), folded_weight(whole, ""));
        if (sizes[i] > last->offset)
            cr_assert_str_eq(outcome.out, whole);
    }
    assert_unsaid(shell_ok("mv moved inlined && tracer report %s", input).err, "cut off");
    assert_unsaid(shell_ok("tracer pack cut -o mended 2>&1 && tracer report mended").err,
                  "cut off");
}

Test(pack, that_is_cut_short_says_so_and_keeps_its_whole_files)
{
    build_program("inlined.c", "inlined", "");
    sample_stacks("./inlined");
    assert_cuts_are_noticed("tracer.data");
    store_again("tracer.data", STORED_PIPE, "piped");
    assert_cuts_are_noticed("piped");
}

Test(pack, is_read_without_writing_anything)
{
    build_program("inlined.c", "inlined", "-gsplit-dwarf");
    sample_stacks("./inlined");
    shell_ok("tracer pack && rm inlined *.dwo");
    /* Under this limit, the first byte written to any file would end the process. */
    assert_contains(shell_ok("(ulimit -f 0 && tracer report -i tracer.packed.data 2>&1) | cat").out,
                    "middle");
}
