/* Events as text, in the layout of `perf script`. */
#include "cli/analysis.h"
#include "cli/terminal/pager.h"
#include "cli/terminal/terminal.h"
#include "cli/views/branch_stacks.h"
#include "core/analysis/matching.h"
#include "core/analysis/summary.h"
#include "core/base/text.h"

#include <inttypes.h>
#include <stdio.h>

struct script {
    const struct analysis *analysis;
    bool shows_lines;
    bool shows_nanoseconds;
    bool shows_trace_stacks;
    bool shows_branch_stacks;

    byte_buffer line;
    char **frame_texts; /* by frame, once each is needed */
    bool has_branches;
    uint64_t first_branch_time;
    const struct profile_thread *checked_thread;
    bool keeps_checked_thread;
    struct branch_stack_printer branch_stacks;
};

static bool set_lines(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct script *)settings)->shows_lines = true;
    return true;
}

static bool set_nanoseconds(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct script *)settings)->shows_nanoseconds = true;
    return true;
}

static bool set_stacks(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct script *)settings)->shows_trace_stacks = true;
    return true;
}

static bool set_branch_stacks(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct script *)settings)->shows_branch_stacks = true;
    return true;
}

/* Readers take a line that starts with a blank for a frame, and one with '#' for a comment. */
static void append_thread_name(byte_buffer *line, const char *name)
{
    if (*name == ' ' || *name == '#')
        buffer_printf(line, "\\x%02x", *name++);
    else if (!*name)
        name = UNKNOWN_NAME;
    text_append_printable(line, name);
}

/* The first that is wanted starts the pager. */
static bool take_branch(struct script *script, const struct profile_thread *thread, uint64_t time)
{
    const struct analysis *analysis = script->analysis;
    if (thread != script->checked_thread) {
        script->checked_thread = thread;
        script->keeps_checked_thread = analysis->query.threads.count == 0;
        vec_foreach (selector, &analysis->query.threads)
            script->keeps_checked_thread |= thread_matches(thread, *selector);
    }
    if (script->first_branch_time == 0)
        script->first_branch_time = time;
    const uint64_t elapsed = time - MIN_OF(time, script->first_branch_time);
    if (!script->keeps_checked_thread || !time_range_holds(analysis->query.time, elapsed))
        return false;
    if (!script->has_branches)
        pager_start();
    return script->has_branches = true;
}

static bool print_sampled_branches(void *context, const struct logged_branch_stack *stack)
{
    struct script *script = context;
    return !take_branch(script, stack->thread, stack->time) ||
           print_branch_stack(&script->branch_stacks, stack);
}

static bool print_branch(void *context, const struct traced_branch *branch)
{
    struct script *script = context;
    if (!take_branch(script, branch->thread, branch->time))
        return true;
    if (script->shows_branch_stacks)
        return print_traced_branch(&script->branch_stacks, branch);
    byte_buffer *line = &script->line;
    line->count = 0;
    append_thread_name(line, branch->thread->name);
    buffer_printf(line, " %d %" PRIu64 ".%09" PRIu64 ": %-7s %" PRIx64 " ", branch->thread->tid,
                  branch->time / NS_PER_SECOND, branch->time % NS_PER_SECOND, branch->kind,
                  branch->from);
    text_append_printable(line, branch->from_symbol ?: UNKNOWN_NAME);
    buffer_printf(line, " => %" PRIx64 " ", branch->to);
    text_append_printable(line, branch->to_symbol ?: UNKNOWN_NAME);
    return puts(buffer_text(line)) >= 0;
}

static char *describe_frame(const struct script *script, uint32_t id)
{
    const struct profile *profile = &script->analysis->selection.profile;
    const struct profile_frame *frame = &profile->frames.items[id];
    const char *path = profile->binaries.items[frame->binary].path;
    AUTO_BUFFER byte_buffer text = {0};
    buffer_printf(&text, "\t%16" PRIx64 " ", frame->link_address);
    text_append_printable(&text, profile_function_of(profile, id)->shown_name);
    if (path && frame->symbol_offset != NO_ID)
        buffer_printf(&text, "+0x%x", frame->symbol_offset);
    buffer_append_text(&text, " (");
    text_append_printable(&text, frame_is_inlined(frame) ? "inlined" : path ? path : UNKNOWN_NAME);
    buffer_append_text(&text, ")\n");
    if (script->shows_lines && frame->file) {
        buffer_append_text(&text, "  ");
        text_append_printable(&text, path_base_name(frame->file));
        buffer_printf(&text, ":%u\n", frame->line);
    }
    return xstrdup(buffer_text(&text));
}

static void append_arguments(byte_buffer *line, const struct probe_log *log,
                             const struct profile_slice *slice)
{
    const struct probe_hit *hit = probe_hit_at(log, slice->time, slice->thread);
    AUTO_BUFFER byte_buffer arguments = {0};
    if (hit)
        probe_hit_append_arguments(log, hit, &arguments);
    text_append_printable(line, buffer_text(&arguments));
}

static void print_event(struct script *script, const struct profile_slice *slice)
{
    const struct profile *profile = &script->analysis->selection.profile;
    const struct profile_thread *thread = &profile->threads.items[slice->thread];
    byte_buffer *line = &script->line;
    line->count = 0;
    append_thread_name(line, thread->name);
    buffer_printf(line, " %5d ", thread->tid);
    if (slice->cpu_number)
        buffer_printf(line, "[%03u] ", slice->cpu_number - 1);
    const uint64_t fraction = slice->time % NS_PER_SECOND;
    buffer_printf(line, "%5" PRIu64 ".%0*" PRIu64 ": %10" PRIu64 " ", slice->time / NS_PER_SECOND,
                  script->shows_nanoseconds ? 9 : 6,
                  script->shows_nanoseconds ? fraction : fraction / 1000, slice->weight);
    text_append_printable(line, profile->events.items[slice->event].name);
    buffer_append_text(line, ": ");
    if (profile->events.items[slice->event].is_probe)
        append_arguments(line, &profile->probes, slice);
    buffer_append_u8(line, '\n');
    for (uint32_t stack = slice->stack; stack != EMPTY_STACK;) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        if (!script->frame_texts[node.item])
            script->frame_texts[node.item] = describe_frame(script, node.item);
        buffer_append_text(line, script->frame_texts[node.item]);
        stack = node.caller;
    }
    puts(buffer_text(line));
}

static void print_events(struct script *script)
{
    const struct analysis *analysis = script->analysis;
    const struct profile *profile = &analysis->selection.profile;
    slice_list events = selection_slices(&analysis->selection, analysis->query.event);
    if (events.count)
        pager_start();
    script->frame_texts = xcalloc(profile->frames.count, sizeof *script->frame_texts);
    for (size_t i = 0; i < events.count && !ferror(stdout); i++)
        print_event(script, events.items[i]);
    for (size_t i = 0; i < profile->frames.count; i++)
        free(script->frame_texts[i]);
    free(script->frame_texts);
    fflush(stdout);
    if (events.count == 0 && !script->has_branches)
        say("nothing to show: %s", analysis_why_empty(analysis));
    vec_free(&events);
    if (profile->lost)
        say("%s sample%s lost while recording", count_text(profile->lost).text,
            profile->lost == 1 ? " was" : "s were");
}

static bool print_branch_stacks(struct script *script, struct error *error)
{
    struct analyzer *analyzer = script->analysis->analyzer;
    script->branch_stacks.mappings = analyzer_code_mappings(analyzer);
    analyzer_visit_branch_stacks(analyzer,
                                 (struct branch_stack_visitor){script, print_sampled_branches});
    analyzer_visit_branches(analyzer,
                            (struct branch_visitor){.context = script, .visit = print_branch});
    print_traced_branch(&script->branch_stacks, NULL);
    if (!script->checked_thread)
        return error_set(error, ERROR_UNSUPPORTED,
                         "the recording has no branches; record it with -b or --trace");
    if (!script->has_branches)
        say("nothing to show: %s", analysis_why_empty(script->analysis));
    return true;
}

static int run_script(int argc, char **argv)
{
    CLEANUP(analysis_free) struct analysis analysis;
    analysis_init(&analysis);
    struct script script = {.analysis = &analysis};
    analysis_parse(&analysis, &script_command, argc, argv, &script);
    /* A single branch has no stack to filter. */
    const bool needs_stacks = analysis.query.focused.count || analysis.query.hidden.count;
    analysis.query.omits_trace =
        !script.shows_trace_stacks && !analysis.query.event && !needs_stacks;
    analysis.query.details |= DETAIL_TIMELINE | DETAIL_SYMBOL_OFFSETS;
    analysis.options.keeps_branch_stacks = script.shows_branch_stacks;
    struct error error;
    if (needs_stacks && script.shows_branch_stacks) {
        error_set(&error, ERROR_USAGE,
                  "branches have no call stacks for --focus or --hide to act on");
        return command_fail(&script_command, &error);
    }
    if (!analysis_load(&analysis, &error))
        return command_fail(&script_command, &error);
    if (script.shows_branch_stacks)
        return print_branch_stacks(&script, &error) ? EXIT_OK
                                                    : command_fail(&script_command, &error);
    if (analysis.query.omits_trace)
        analyzer_visit_branches(analysis.analyzer,
                                (struct branch_visitor){.context = &script, .visit = print_branch});
    print_events(&script);
    buffer_free(&script.line);
    return EXIT_OK;
}

const struct command script_command = {
    .name = "script",
    .summary = "print every event with its stack, or every branch of a trace",
    .usage = "[FILE] [OPTIONS]",
    .description = "Prints each sample in time order with its stack, as 'perf script' does, for\n"
                   "tools such as stackcollapse-perf. A branch trace gives a line for each branch.",
    .options =
        (const struct command_option[]){
            {.name = "lines", .apply = set_lines, .help = "the source line beneath each frame"},
            {.name = "ns", .apply = set_nanoseconds, .help = "times to the nanosecond"},
            {.name = "stacks",
             .apply = set_stacks,
             .help = "for a trace: its stacks in order, not its branches"},
            {.name = "brstack",
             .apply = set_branch_stacks,
             .help = "only branch stacks and mappings, as llvm-profgen reads"},
            {0},
        },
    .shared_options = analysis_options,
    .run = run_script,
    .max_operands = 1,
    .is_paged = true,
};
