/*
 * The stacks of real programs, held to those that perf and libdwfl find in the same file.
 * A stack is compared as text, leaf first: the module and the offset in its page of each frame,
 * which is the same in a runtime address, a link address and a file offset.
 */
#include "tests/symbolize/sampled.h"

#include "core/base/text.h"
#include "formats/perf/order.h"
#include "formats/perf/sideband.h"
#include "symbolize/analyzer.h"
#include "symbolize/unwind/frame_state.h"

#include <elfutils/libdwfl.h>
#include <sys/mman.h>

static void append_frame(byte_buffer *stack, const char *path, uint64_t address)
{
    buffer_printf(stack, "%s+%03x;", path_base_name(path), (unsigned)(address & 0xfff));
}

static void finish_stack(byte_buffer *stack, string_vec *stacks)
{
    vec_push(stacks, test_printf("%s", buffer_text(stack)));
    stack->count = 0;
}

static void open_recording(struct perf_file *file, struct notices *notices)
{
    struct error error;
    cr_assert(perf_file_open(file, "tracer.data", notices, &error), "%s", error.message);
}

/* One for each sample. */
static string_vec stacks_by_tracer(void)
{
    CLEANUP(notices_free) struct notices notices = {0};
    CLEANUP(perf_file_close) struct perf_file file;
    open_recording(&file, &notices);
    AUTO_ANALYZER struct analyzer *analyzer =
        analyzer_open(&file, (struct analyzer_options){.jobs = 1}, &notices);
    const struct profile *profile = analyzer_profile(analyzer, &(struct query){0});
    string_vec stacks = {0};
    AUTO_BUFFER byte_buffer stack = {0};
    vec_foreach (cost, &profile->costs) {
        for (uint32_t id = cost->stack; id != EMPTY_STACK;) {
            const struct stack_node node = profile->stacks.nodes.items[id];
            const struct profile_frame *frame = &profile->frames.items[node.item];
            if (!frame_is_inlined(frame))
                append_frame(&stack, profile_function_of(profile, node.item)->module,
                             frame->link_address);
            id = node.caller;
        }
        finish_stack(&stack, &stacks);
        for (uint64_t i = 1; i < cost->samples; i++)
            vec_push(&stacks, *vec_last(&stacks));
    }
    return stacks;
}

/* A sample is a line with its thread, a line "\tADDRESS (PATH)" for each frame, and an empty one.
 */
static string_vec stacks_by_perf(void)
{
    char *rest = test_keep(xstrdup(
        shell_ok("perf script -i tracer.data --no-inline --max-stack 1000 -F tid,ip,dso").out));
    string_vec stacks = {0};
    AUTO_BUFFER byte_buffer stack = {0};
    for (char *line; (line = strsep(&rest, "\n")) && rest;) {
        const bool ends_sample = !*line;
        const uint64_t address = strtoull(strsep(&line, "("), NULL, 16);
        if (ends_sample)
            finish_stack(&stack, &stacks);
        else if (line && !text_contains(line, UNKNOWN_NAME))
            append_frame(&stack, strsep(&line, ")"), address);
    }
    return stacks;
}

/* Pairs off stacks: equal ones, or with `allow_cut` those where the reference gave up early. */
static size_t pair_off(string_vec *ours, string_vec *reference, bool allow_cut)
{
    size_t pairs = 0;
    vec_foreach (wanted, reference) {
        for (size_t i = 0; *wanted && i < ours->count; i++) {
            if ((allow_cut ? text_starts_with : text_equal)(ours->items[i], *wanted)) {
                ours->items[i] = ours->items[--ours->count];
                *wanted = NULL;
                pairs++;
            }
        }
    }
    return pairs;
}

/* The shares of samples whose stacks must be equal, and equal as far as the reference goes. */
static void compare_with(string_vec reference, size_t percent_equal, size_t percent_agreeing)
{
    string_vec ours = stacks_by_tracer();
    const size_t samples = ours.count;
    cr_assert_gt(samples, 100);
    cr_assert_eq(reference.count, samples, "%zu samples, not %zu", samples, reference.count);
    const uint64_t truncated = json_sum(report_json(""), "events", "truncated");
    const size_t equal = pair_off(&ours, &reference, false);
    const size_t longer = pair_off(&ours, &reference, true);
    AUTO_BUFFER byte_buffer account = {0};
    buffer_printf(&account, "%zu samples: %zu equal, %zu longer, %zu truncated\n", samples, equal,
                  longer, (size_t)truncated);
    vec_foreach (stack, &ours)
        buffer_printf(&account, "only ours: %.300s\n", *stack);
    vec_foreach (stack, &reference)
        if (*stack)
            buffer_printf(&account, "only theirs: %.300s\n", *stack);
    cr_log_info("%.4000s", buffer_text(&account));
    cr_assert(truncated * 100 <= samples && equal * 100 >= samples * percent_equal &&
                  (equal + longer) * 100 >= samples * percent_agreeing,
              "%.4000s", buffer_text(&account));
    vec_free(&ours);
    vec_free(&reference);
}

static void record(const char *command)
{
    require_perf_events();
    shell_ok("tracer record -e cpu-clock:u -F 2000 --scripts none %s", command);
}

static void compare_with_perf(const char *command)
{
    require_tool("perf");
    record(command);
    compare_with(stacks_by_perf(), 90, 98);
}

Test(references, perf_on_cpython)
{
    require_file("/usr/bin/python3", "python3");
    /* With -E, CPython 3.12 and later add no trampolines, through which perf cannot unwind. */
    compare_with_perf(
        test_printf("/usr/bin/python3 -E '%s' 0.4", project_path("bench/programs/workload.py")));
    assert_share(folded_stacks(""), "^_start;.*;Py_BytesMain;.*;_PyEval_EvalFrameDefault", 0.7, 1);
}

Test(references, perf_on_lua)
{
    require_tool("lua5.4");
    compare_with_perf("lua5.4 -e 'while os.clock() < 0.3 do local t = {} "
                      "for i = 1, 2000 do t[i] = tostring(i * 7919 % 1000):rep(2) end "
                      "pcall(table.sort, t, function(a, b) return a > b end) end'");
    assert_share(folded_stacks(""), ";lua_pcallk;", 0.9, 1);
}

Test(references, perf_on_threaded_cxx)
{
    build_program("workers.cc", "workers", "");
    compare_with_perf("./workers");
    assert_share(folded_stacks("--thread sorter"), ";jobs::run\\([^;]*;jobs::Sorter::step\\(\\)",
                 0.9, 1);
    assert_share(folded_stacks("--thread indexer"), ";jobs::Indexer::step\\(\\)", 0.9, 1);
    assert_contains(folded_stacks("--raw-names"), ";_ZN4jobs6Sorter4stepEv");
    cr_assert_str_empty(shell_ok("for view in '' --tree --lines '--callers jobs::run'; do "
                                 "COLUMNS=80 tracer report -n 0 $view; done | awk 'length > 80'")
                            .out);
}

struct dwfl_sample {
    Dwfl *dwfl;
    struct frame_state state;
    struct stack_dump dump;
    byte_buffer stack;
};

static pid_t only_thread(Dwfl *dwfl, void *sample, void **thread)
{
    (void)dwfl;
    const bool is_first = !*thread;
    *thread = sample;
    return is_first;
}

static bool read_memory(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *value, void *sample)
{
    (void)dwfl;
    return stack_dump_read(&((struct dwfl_sample *)sample)->dump, address, value);
}

static bool set_registers(Dwfl_Thread *thread, void *sample)
{
    const struct frame_state *state = &((struct dwfl_sample *)sample)->state;
    dwfl_thread_state_register_pc(thread, state->pc);
    return dwfl_thread_state_registers(thread, 0, ARCH_HOST == ARCH_ARM64 ? 32 : 16,
                                       state->registers);
}

static int take_frame(Dwfl_Frame *frame, void *context)
{
    struct dwfl_sample *sample = context;
    Dwarf_Addr pc;
    bool is_activation;
    Dwfl_Module *module =
        dwfl_frame_pc(frame, &pc, &is_activation) ? dwfl_addrmodule(sample->dwfl, pc) : NULL;
    if (!module)
        return DWARF_CB_ABORT;
    append_frame(&sample->stack, dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
                 pc - !is_activation);
    return DWARF_CB_OK;
}

static void unwind_by_libdwfl(struct dwfl_sample *sample, const struct perf_event_attr *attr,
                              struct bytes record_bytes)
{
    static const Dwfl_Thread_Callbacks callbacks = {.next_thread = only_thread,
                                                    .memory_read = read_memory,
                                                    .set_initial_registers = set_registers};
    struct perf_sample parsed;
    cr_assert(perf_sample_parse(attr, record_bytes, &parsed));
    cr_assert(frame_state_from_sample(&sample->state, ARCH_HOST, attr->sample_regs_user,
                                      parsed.user_registers));
    sample->dump = (struct stack_dump){
        sample->state.registers[arch_registers(ARCH_HOST).stack_pointer], parsed.user_stack, false};
    /* Between a fork and its exec there are no modules, and the stack stays empty. */
    if (dwfl_pid(sample->dwfl) >= 0 || dwfl_attach_state(sample->dwfl, NULL, 1, &callbacks, sample))
        dwfl_getthread_frames(sample->dwfl, 1, take_frame, sample);
}

struct dwfl_processes {
    VEC(Dwfl *) all;
    struct id_map by_pid;
};

static Dwfl *dwfl_of(struct dwfl_processes *processes, int32_t pid, bool start_anew)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo};
    const uint32_t known = id_map_get(&processes->by_pid, (uint32_t)pid);
    if (!start_anew && known < processes->all.count)
        return processes->all.items[known];
    id_map_put(&processes->by_pid, (uint32_t)pid, (uint32_t)processes->all.count);
    vec_push(&processes->all, dwfl_begin(&callbacks));
    return *vec_last(&processes->all);
}

/* Takes file offsets for link addresses, as they are in a library that bfd has linked. */
static void follow_maps(struct dwfl_processes *processes, const struct perf_record *record)
{
    struct perf_mmap map;
    struct perf_comm comm;
    if (record->type == PERF_RECORD_COMM && perf_comm_parse(record->bytes, &comm))
        dwfl_of(processes, comm.pid, comm.is_exec);
    if (record->type != PERF_RECORD_MMAP2 || !perf_mmap_parse(record->bytes, &map) ||
        !(map.protection & PROT_EXEC))
        return;
    Dwfl *dwfl = dwfl_of(processes, map.pid, false);
    dwfl_report_begin_add(dwfl);
    dwfl_report_elf(dwfl, map.path, map.path, -1, map.runtime_address - map.file_offset, true);
    dwfl_report_end(dwfl, NULL, NULL);
}

static string_vec stacks_by_libdwfl(void)
{
    CLEANUP(notices_free) struct notices notices = {0};
    CLEANUP(perf_file_close) struct perf_file file;
    open_recording(&file, &notices);
    struct perf_reader *reader = perf_reader_create(&file, &notices);
    struct perf_order *order = perf_order_create(reader, &file, NULL, &notices);
    struct dwfl_processes processes = {0};
    struct dwfl_sample sample = {0};
    string_vec stacks = {0};
    for (const struct perf_timed_record *timed; (timed = perf_order_next(order));) {
        follow_maps(&processes, &timed->record);
        if (timed->record.type != PERF_RECORD_SAMPLE)
            continue;
        sample.dwfl = dwfl_of(&processes, timed->id.pid, false);
        unwind_by_libdwfl(&sample, &file.metadata.events.items[0].attr, timed->record.bytes);
        finish_stack(&sample.stack, &stacks);
    }
    buffer_free(&sample.stack);
    vec_foreach (dwfl, &processes.all)
        dwfl_end(*dwfl);
    vec_free(&processes.all);
    id_map_free(&processes.by_pid);
    perf_order_destroy(order);
    perf_reader_destroy(reader);
    return stacks;
}

Test(references, libdwfl_on_threaded_cxx)
{
    build_program("workers.cc", "workers", "-fuse-ld=bfd");
    record("./workers");
    compare_with(stacks_by_libdwfl(), 85, 98);
}

/*
 * In programs that a fork and an exec have started, perf 6.1 often cuts a stack short or skips
 * frames, in its own recordings too. So libdwfl is the strict reference here.
 * GCC's optimizer has frames of many kilobytes, which is a matter of the dump's size; hence -O0.
 */
Test(references, perf_and_libdwfl_on_make)
{
    require_tool("perf");
    /* In GCC 14, over one stack in a hundred outgrows the default dump. */
    record(test_printf(
        "--call-graph dwarf,61440 make -s -j2 -C '%s' BUILD=\"$PWD\" CFLAGS=-O0 \"$PWD\"/obj/core/"
        "{base/{text,file,buffer,error,hash,cursor},analysis/selection,profile/profile}.o",
        PROJECT_DIR));
    cr_assert(json_named(report_json(""), "threads", "cc1"));
    compare_with(stacks_by_libdwfl(), 90, 98);
    compare_with(stacks_by_perf(), 0, 85);
}
