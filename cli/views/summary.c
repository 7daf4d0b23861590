#include "cli/terminal/layout.h"
#include "cli/terminal/terminal.h"
#include "cli/views/extent.h"
#include "cli/views/scripts.h"
#include "cli/views/work.h"
#include "core/base/text.h"

#include <stdio.h>

void print_target(const struct view *view)
{
    const struct profile_totals *totals = &view->report->summary.totals;
    AUTO_BUFFER byte_buffer extent = {0};
    const bool has_duration =
        view_is_traced(view) ? view->profile->trace.has_time : totals->samples > 1;
    if (has_duration)
        buffer_printf(&extent, "  (%s, ", duration_text(view->profile->duration_ns).text);
    if (has_duration || (view_is_traced(view) && totals->threads))
        buffer_printf(&extent, "%s%u thread%s", has_duration ? "" : "  (", totals->threads,
                      plural(totals->threads));
    if (totals->processes > 1)
        buffer_printf(&extent, " in %u processes", totals->processes);
    if (extent.count)
        buffer_append_u8(&extent, ')');
    AUTO_BUFFER byte_buffer line = {0};
    append_fitted(&line, view->profile->target ? view->profile->target : view->analysis->input,
                  view->width - MIN_OF(view->width / 2, extent.count), FIT_END);
    buffer_append_text(&line, buffer_text(&extent));
    print_wrapped(buffer_text(&line), view->width);
}

static void describe_waiting(const struct view *view, const struct profile_event *event,
                             byte_buffer *out)
{
    const struct profile_totals *totals = &view->report->summary.totals;
    const uint64_t *parts_ns = view->report->summary.parts_ns;
    if (event->time == TIME_WALL)
        buffer_printf(
            out, "%s of all threads' wall-clock time: %s on the CPU%s, %s blocked, %s preempted.",
            duration_text(totals->weight).text, duration_text(parts_ns[TIME_ON_CPU]).text,
            event->is_user_only ? " in user code" : "", duration_text(parts_ns[TIME_BLOCKED]).text,
            duration_text(parts_ns[TIME_PREEMPTED]).text);
    else
        buffer_printf(out, "%s wait%s: %s %s.", count_text(totals->samples).text,
                      plural(totals->samples), duration_text(totals->weight).text,
                      event->time == TIME_BLOCKED ? "blocked" : "preempted");
}

/* As short-lived threads are. */
static bool was_sampled_faster(const struct profile_event *event,
                               const struct profile_totals *totals)
{
    return event->unit == UNIT_NANOSECONDS && event->frequency &&
           totals->weight < totals->samples * (NS_PER_SECOND / event->frequency) / 10 * 9;
}

static void describe_sampling(const struct view *view, byte_buffer *out)
{
    const struct profile_event *event = view_event(view);
    const struct profile_totals *totals = &view->report->summary.totals;
    if (event->time != TIME_ON_CPU) {
        describe_waiting(view, event, out);
        return;
    }
    buffer_printf(out, "%s %s%s of %s", count_text(totals->samples).text,
                  event->is_probe ? "hit" : "sample", plural(totals->samples), event->name);
    if (event->frequency)
        buffer_printf(out, " at %s Hz%s", count_text(event->frequency).text,
                      was_sampled_faster(event, totals) ? " or more" : "");
    else if (event->period)
        buffer_printf(out, ", one in %s", count_text(event->period).text);
    if (event->unit == UNIT_NANOSECONDS)
        buffer_printf(out, ": %s of CPU time", duration_text(totals->weight).text);
    else
        buffer_printf(out, ": %s in all", count_text(totals->weight).text);
    buffer_printf(out, "%s.", event->is_user_only ? ", user code only" : "");
}

static void describe_evidence(const struct view *view, byte_buffer *out)
{
    static const char *const stacks[] = {
        [STACKS_NONE] = "No stacks were recorded",
        [STACKS_FRAME_POINTERS] = "Stacks follow frame pointers",
        [STACKS_UNWOUND] = "Stacks are unwound from stack dumps",
        [STACKS_BRANCH_RECORDS] = "Stacks are the CPU's record of the last calls",
    };
    const struct profile *profile = view->profile;
    const struct profile_totals *totals = &view->report->summary.totals;
    buffer_append_text(out, stacks[view_event(view)->stacks]);
    const uint64_t joined = view->report->summary.deep.joined;
    if (joined)
        buffer_printf(out, "; %s (%.1f%%) joined to other samples", count_text(joined).text,
                      percent_of(joined, totals->samples));
    if (totals->truncated_samples)
        buffer_printf(out, "; %s (%.1f%%) truncated", count_text(totals->truncated_samples).text,
                      100.0 * (double)totals->truncated_samples / (double)totals->samples);
    if (profile->lost)
        buffer_printf(out, ". %s sample%s lost", count_text(profile->lost).text,
                      plural(profile->lost));
    else
        buffer_append_text(out, ". No samples lost");
    if (profile->throttled)
        buffer_printf(out, "; the kernel throttled sampling %s time%s",
                      count_text(profile->throttled).text, plural(profile->throttled));
    if (profile->lost > totals->samples / 20 && !profile->probes.probes.count)
        buffer_append_text(out, "; record with a smaller --call-graph dwarf,BYTES or a larger -m");
    buffer_append_u8(out, '.');
    if (view_is_distorted(view))
        buffer_printf(out, " %s", DISTORTION_WARNING);
}

static void describe_unsampled(const struct view *view, byte_buffer *out)
{
    const uint64_t unsampled = view->report->summary.unsampled;
    if (!unsampled)
        return;
    const struct profile_event *event = &view->profile->events.items[0];
    const uint64_t counted = view->profile->extent.counted;
    const bool is_time = event->unit == UNIT_NANOSECONDS;
    struct short_text (*const text)(uint64_t) = is_time ? duration_text : count_text;
    buffer_printf(out, "The kernel counted %s %s%s, of which %s (%.0f%%) %s in no sample: ",
                  text(counted).text, is_time ? "of CPU time" : "", is_time ? "" : event->name,
                  text(unsampled).text, 100.0 * (double)unsampled / (double)counted,
                  is_time ? "is" : "are");
    /* A clock counts in the kernel even when it may not sample there. */
    const bool lacks_kernel = is_time && event->is_user_only;
    const struct profile_totals *totals = &view->report->summary.totals;
    const bool lacks_samples =
        view->profile->lost > totals->samples / 100 || view->profile->throttled;
    buffer_printf(out, "%s%s%swhat each thread ran after its last sample.",
                  lacks_kernel ? "time in the kernel, " : "",
                  lacks_samples ? "samples that were lost or throttled, " : "",
                  lacks_kernel || lacks_samples ? "and " : "");
    if (!lacks_kernel && !lacks_samples && view_event(view) == event &&
        !was_sampled_faster(event, totals))
        buffer_append_text(out, " Short-lived threads need a higher -F.");
}

static void describe_remedy(const struct view *view, byte_buffer *out)
{
    const double many_percent = 2;
    const struct summary *summary = &view->report->summary;
    if (percent_of(summary->deep.cut, summary->totals.samples) > many_percent)
        buffer_printf(out, "To get whole stacks, %sbuild with -fno-omit-frame-pointer%s.",
                      summary->deep.dump_may_grow ? "record with --call-graph dwarf,65528 or " : "",
                      summary->deep.dump_may_grow ? "" : "; no dump can be larger");
    else if (view_event(view)->stacks == STACKS_FRAME_POINTERS &&
             percent_of(summary->totals.truncated_samples, summary->totals.samples) > many_percent)
        buffer_append_text(out, "To get whole stacks, record with --call-graph dwarf.");
}

static void describe_trace(const struct view *view, byte_buffer *out)
{
    const struct profile_trace *trace = &view->profile->trace;
    const char *format = trace->kind->title;
    const char *extent = trace->is_snapshot ? "snapshot" : "trace";
    if (trace->emulator)
        buffer_printf(out, "Emulated branch trace (%s)", trace->emulator);
    else
        buffer_printf(out, "%s %s", format, extent);
    buffer_printf(out, " of %s instructions. ", count_text(trace->instructions).text);
    if (view->profile->events.items[trace->event].unit == UNIT_NANOSECONDS)
        buffer_printf(out, "Cost is time: %s.", duration_text(view_weight(view)).text);
    else
        buffer_printf(out, "Cost is instructions%s.",
                      trace->has_time ? "; --event " TRACE_TIME_EVENT " gives time" : ", not time");
}

static void describe_gaps(const struct view *view, byte_buffer *out)
{
    const struct profile_trace *trace = &view->profile->trace;
    const struct {
        uint64_t count;
        const char *cause;
    } gaps[] = {{trace->gaps.overflows, "overflow in the CPU"},
                {trace->gaps.losses, view->profile->extent.periods.count > 1
                                         ? "trace that was left out"
                                         : "lost trace"},
                {trace->gaps.missing_code, "missing code"},
                {trace->gaps.damage, "trace that does not fit the code"}};
    for (size_t i = 0; i < ARRAY_COUNT(gaps); i++)
        if (gaps[i].count)
            buffer_printf(out, "%s%s gap%s from %s", out->count ? ", " : "",
                          count_text(gaps[i].count).text, plural(gaps[i].count), gaps[i].cause);
    buffer_append_text(out, out->count ? "; what ran within gaps is not counted." : "No gaps.");
    if (view->report->summary.totals.truncated_weight)
        buffer_printf(out, " %.1f%% ran under callers that the trace does not show.",
                      100.0 * (double)view->report->summary.totals.truncated_weight /
                          (double)view_weight(view));
    if (trace->has_folded_recursion &&
        (view->report->kind == VIEW_TREE || view->report->kind == VIEW_CALLERS))
        buffer_append_text(out, " There were so many stacks that repeated calls are folded.");
}

static void describe_selection(const struct view *view, byte_buffer *out)
{
    const struct analysis *analysis = view->analysis;
    AUTO_BUFFER byte_buffer filters = {0};
    analysis_append_filters(analysis, &filters);
    if (filters.count)
        buffer_printf(out, "Filtered by%s", buffer_text(&filters));
    if (analysis->selection.unfocused_weight)
        buffer_printf(out, "; the focus has %.1f%%, and shares are of that",
                      percent_of(view_weight(view), analysis->selection.unfocused_weight));
    size_t others = 0;
    vec_foreach (row, &view->report->summary.events) {
        if (row->event == analysis->selection.event)
            continue;
        const uint64_t samples = row->totals.samples;
        buffer_printf(out, "%s%s %s (%s sample%s)",
                      others       ? ","
                      : out->count ? ". "
                                   : "",
                      others ? "" : "For --event:", view->profile->events.items[row->event].name,
                      count_text(samples).text, plural(samples));
        others++;
    }
    if (out->count)
        buffer_append_u8(out, '.');
}

void summary_append_paragraphs(const struct view *view, byte_buffer *out)
{
    void (*const parts[])(const struct view *, byte_buffer *) = {
        describe_extent,
        view_is_traced(view) ? describe_trace : describe_sampling,
        view_is_traced(view) ? describe_gaps : describe_evidence,
        describe_remedy,
        describe_unsampled,
        describe_scripts,
        describe_selection,
        describe_work};
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
        AUTO_BUFFER byte_buffer line = {0};
        parts[i](view, &line);
        text_append_printable(out, buffer_text(&line));
        buffer_append_text(out, line.count ? "\n" : "");
    }
}

void print_summary(const struct view *view)
{
    print_target(view);
    AUTO_BUFFER byte_buffer text = {0};
    summary_append_paragraphs(view, &text);
    AUTO_FREE char *paragraphs = xstrdup(buffer_text(&text));
    for (char *rest = paragraphs; *rest;)
        print_wrapped(strsep(&rest, "\n"), view->width);
}
