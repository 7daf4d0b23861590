/* Code that is in no file, and libipt's reading of whole recordings. */
#include "core/base/cursor.h"
#include "core/base/file.h"
#include "formats/perf/auxtrace.h"
#include "formats/perf/order.h"
#include "formats/perf/sideband.h"
#include "tests/sampler/emulated/guest.h"

#ifdef HAS_LIBIPT
#include <intel-pt.h>
#endif

/* Bytes that a process had at an address from some time on. */
struct code {
    int32_t pid;
    uint64_t time;
    uint64_t runtime_address;
    struct bytes bytes;
    bool is_generated;
};

struct thread_trace {
    int32_t pid;
    byte_buffer bytes;
};

struct recording {
    VEC(struct code) code; /* oldest first */
    VEC(struct thread_trace) traces;
    const char *mapped_paths;
};

static struct bytes keep(struct bytes bytes)
{
    return (struct bytes){test_keep(xcopy(bytes.data, bytes.size)), bytes.size};
}

static void add_mapping(struct recording *recording, const struct perf_timed_record *timed)
{
    struct perf_mmap mmap;
    cr_assert(perf_mmap_parse(timed->record.bytes, &mmap));
    recording->mapped_paths = test_printf("%s%s\n", recording->mapped_paths, mmap.path);
    struct error error;
    AUTO_BUFFER byte_buffer file = {0};
    if (!mmap.build_id.size || !file_read(mmap.path, &file, &error))
        return;
    struct cursor cursor = cursor_at(buffer_bytes(&file), mmap.file_offset);
    const struct bytes mapped = cursor_bytes(&cursor, MIN_OF(mmap.size, cursor_remaining(&cursor)));
    vec_push(&recording->code,
             (struct code){mmap.pid, timed->id.time, mmap.runtime_address, keep(mapped), false});
}

/* A child has its parent's files, but must record generated code for itself. */
static void add_fork(struct recording *recording, struct bytes record)
{
    struct perf_task task;
    cr_assert(perf_task_parse(record, &task));
    for (size_t i = 0; i < recording->code.count && task.pid != task.parent_pid; i++) {
        struct code code = recording->code.items[i];
        const bool is_inherited = code.pid == task.parent_pid && !code.is_generated;
        code.pid = task.pid;
        if (is_inherited)
            vec_push(&recording->code, code);
    }
}

static void add_trace(struct recording *recording, const struct perf_record *record)
{
    struct perf_auxtrace head;
    cr_assert(perf_auxtrace_parse(record->bytes, &head));
    cr_assert(head.cpu == -1 && record->payload.size <= 256 * KIB);
    vec_resize(&recording->traces, MAX_OF(recording->traces.count, head.buffer + 1));
    struct thread_trace *trace = &recording->traces.items[head.buffer];
    trace->pid = head.tid; /* no process here has a second thread */
    buffer_append(&trace->bytes, record->payload.data, record->payload.size);
}

static struct recording read_recording(void)
{
    struct recording recording = {.mapped_paths = ""};
    struct error error;
    struct notices notices = {0};
    struct perf_file file;
    cr_assert(perf_file_open(&file, "tracer.data", &notices, &error), "%s", error.message);
    assert_contains(file.metadata.emulator, "QEMU ");
    struct perf_reader *reader = perf_reader_create(&file, &notices);
    struct perf_order *order = perf_order_create(reader, &file, NULL, &notices);
    for (const struct perf_timed_record *timed; (timed = perf_order_next(order));) {
        const struct perf_record *record = &timed->record;
        struct perf_code code;
        if (record->type == PERF_RECORD_MMAP2)
            add_mapping(&recording, timed);
        else if (record->type == PERF_RECORD_FORK)
            add_fork(&recording, record->bytes);
        else if (record->type == PERF_TOOL_AUXTRACE)
            add_trace(&recording, record);
        else if (record->type == PERF_RECORD_TEXT_POKE && perf_code_parse(record->bytes, &code))
            vec_push(&recording.code, (struct code){timed->id.pid, timed->id.time,
                                                    code.runtime_address, keep(code.bytes), true});
    }
    perf_order_destroy(order);
    perf_reader_destroy(reader);
    perf_file_close(&file);
    cr_assert_eq(notices.lines.count, 0, "%s", notices.lines.items[0]);
    return recording;
}

static void free_recording(struct recording *recording)
{
    vec_foreach (trace, &recording->traces)
        buffer_free(&trace->bytes);
    vec_free(&recording->traces);
    vec_free(&recording->code);
}

TEST_BOTH_ARCHS(emulated, records_each_version_of_generated_code_once)
{
    cr_assert_eq(record_scene(arch, "jit").status, 0);
    struct recording recording = read_recording();
    assert_contains(recording.mapped_paths, "/jit-1.dump\n");
    assert_contains(recording.mapped_paths, "//anon\n");
    const char *versions = "";
    vec_foreach (code, &recording.code)
        if (code->is_generated)
            versions = test_printf("%s%s%zu ", versions,
                                   code->pid == recording.code.items[0].pid ? "" : "child:",
                                   code->bytes.size / (arch == ARCH_ARM64 ? 4 : 1));
    cr_assert_str_eq(versions, "2 3 4 5 6 child:6 ");
    free_recording(&recording);
}

TEST_BOTH_ARCHS(emulated, records_code_that_differs_from_its_file)
{
    cr_assert_eq(record_scene(arch, "patch-file").status, 0);
    const uint64_t address = strtoull(shell_ok("nm scenes | grep ' patched$'").out, NULL, 16);
    struct recording recording = read_recording();
    size_t size = 0;
    vec_foreach (code, &recording.code)
        if (code->is_generated && code->runtime_address == address)
            size = code->bytes.size;
    cr_assert_eq(size, arch == ARCH_ARM64 ? 8 : 2);
    free_recording(&recording);
}

#ifdef HAS_LIBIPT

struct decoding {
    const struct recording *recording;
    int32_t pid;
    struct pt_insn_decoder *decoder;
    bool last_was_generated;
};

static int read_code(uint8_t *buffer, size_t size, const struct pt_asid *space, uint64_t address,
                     void *context)
{
    (void)space;
    struct decoding *decoding = context;
    uint64_t now;
    pt_insn_time(decoding->decoder, &now, NULL, NULL);
    for (size_t i = decoding->recording->code.count; i-- > 0;) {
        const struct code *code = &decoding->recording->code.items[i];
        const uint64_t offset = address - code->runtime_address;
        if (code->pid != decoding->pid || code->time > now || offset >= code->bytes.size)
            continue;
        decoding->last_was_generated = code->is_generated;
        size = MIN_OF(size, code->bytes.size - offset);
        memcpy(buffer, code->bytes.data + offset, size);
        return (int)size;
    }
    return -pte_nomap;
}

struct tally {
    uint64_t instructions;
    uint64_t generated;
};

static void decode_thread(const struct recording *recording, const struct thread_trace *trace,
                          struct tally *tally)
{
    const struct pt_config config = {.size = sizeof config,
                                     .begin = trace->bytes.items,
                                     .end = trace->bytes.items + trace->bytes.count};
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
    struct decoding decoding = {recording, trace->pid, decoder, false};
    pt_image_set_callback(pt_insn_get_image(decoder), read_code, &decoding);
    int status = pt_insn_sync_forward(decoder);
    struct pt_insn instruction = {0};
    while (status >= 0) {
        struct pt_event event;
        if (status & pts_event_pending) {
            status = pt_insn_event(decoder, &event, sizeof event);
            continue;
        }
        status = pt_insn_next(decoder, &instruction, sizeof instruction);
        tally->instructions += status >= 0;
        tally->generated += status >= 0 && decoding.last_was_generated;
    }
    cr_assert_eq(status, -pte_eos, "%s at %llx", pt_errstr(pt_errcode(status)),
                 (unsigned long long)instruction.ip);
    pt_insn_free_decoder(decoder);
}

static struct tally decode_with_libipt(void)
{
    struct recording recording = read_recording();
    struct tally tally = {0};
    vec_foreach (trace, &recording.traces)
        decode_thread(&recording, trace, &tally);
    free_recording(&recording);
    return tally;
}

Test(emulated, libipt_runs_the_right_version_of_generated_code)
{
    cr_assert_eq(record_scene(ARCH_X86_64, "jit").status, 0);
    cr_assert_eq(decode_with_libipt().generated, 2 * (2 + 3 + 4 + 5 + 6) + 6);
}

Test(emulated, a_block_that_writes_to_its_own_page_counts_once)
{
    cr_assert_eq(record_scene(ARCH_X86_64, "patch-self").status, 0);
    cr_assert_eq(decode_with_libipt().generated, 3 * 4);
}

Test(emulated, libipt_counts_as_perf_does)
{
    require_perf_decoder(ARCH_X86_64);
    build_guest(ARCH_X86_64, "branches.c", "branches", "-nostdlib -static");
    build_guest(ARCH_X86_64, "scenes.c", "scenes", "-static");
    const char *const programs[] = {"./branches", "./scenes timers", "./scenes forks"};
    for (size_t i = 0; i < ARRAY_COUNT(programs); i++) {
        shell_ok(RECORD_EMULATED " %s", programs[i]);
        const char *count = shell_ok("perf script -i tracer.data --itrace=i1i -F ip | wc -l").out;
        cr_assert_eq(decode_with_libipt().instructions, strtoull(count, NULL, 10), "%s: not %s",
                     programs[i], count);
    }
}

#else

Test(emulated, libipt_reads_recordings)
{
    skip_test("tracer was built without libipt");
}

#endif
