#include "cli/views/slow_calls.h"

#include "cli/terminal/layout.h"

enum {
    USUAL_SLOW_CALLS = 5,
    USUAL_UNSEEN_CALLS = 2, /* so that a machine that stalls does not crowd out the others */
    CAUSE_FRAMES = 5,
};

const char *const CAUSE_NAMES[CAUSE_KINDS] = {"ran", "blocked", "unseen"};

struct short_text corrected_time_text(struct corrected_time time)
{
    if (!is_too_short_to_measure(time))
        return duration_text(time.ns);
    struct short_text bound;
    snprintf(bound.text, sizeof bound.text, "< %.16s",
             duration_text(time.ns + time.uncertainty_ns).text);
    return bound;
}

void print_call_durations(const struct view *view)
{
    static const struct table_column columns[] = {{.title = "Median", .is_number = true},
                                                  {.title = "90%", .is_number = true},
                                                  {.title = "99%", .is_number = true},
                                                  {.title = "Longest", .is_number = true},
                                                  {.title = "Calls of", .min_width = 30}};
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    vec_foreach (totals, &view->report->probes.probes) {
        if (totals->timed_calls < 2)
            continue;
        for (size_t i = 0; i < CALL_PERCENTILES; i++)
            table_add(&table, "%s", corrected_time_text(totals->percentiles[i]).text);
        table_add(&table, "%s", totals->probe.name);
    }
    if (!table.cells.count)
        return;
    putchar('\n');
    table_print(&table, view->width);
}

static int32_t tid_of(const struct view *view, const struct slow_call *call)
{
    return view->profile->threads.items[call->thread].tid;
}

/* The options that select a call. */
static char *selection_text(const struct view *view, const struct slow_call *call)
{
    AUTO_FREE char *range = time_range_text(call->range, NINE_DECIMALS);
    return view->report->probes.has_several_threads
               ? xasprintf("--time %s --thread %d", range, tid_of(view, call))
               : xasprintf("--time %s", range);
}

/* Of a long path: the innermost frame, the user's nearest, and the outermost to fill up. */
static bool *choose_frames(const struct profile *profile, const u32_vec *frames)
{
    bool *is_shown = xcalloc(frames->count, sizeof *is_shown);
    size_t shown = 0;
    for (size_t i = 0; i < frames->count && shown < CAUSE_FRAMES - 1; i++) {
        is_shown[i] = i == 0 || !profile_function_of(profile, frames->items[i])->runtime;
        shown += is_shown[i];
    }
    for (size_t i = frames->count; i-- > 0 && shown < CAUSE_FRAMES;) {
        shown += !is_shown[i];
        is_shown[i] = true;
    }
    return is_shown;
}

void append_call_cause(byte_buffer *out, const struct view *view, const struct slow_call *call,
                       const struct call_cause *cause, size_t width)
{
    const struct profile *profile = view->profile;
    if (cause->kind == CAUSE_UNSEEN) {
        bool is_user_only = false;
        vec_foreach (event, &profile->events)
            is_user_only |= event->is_user_only && !event->is_probe && !event->is_hidden;
        buffer_append_text(
            out, profile->lost || profile->throttled ? "(samples were lost, or the CPU was stalled)"
                 : is_user_only ? "(in the kernel, which was not sampled, or the CPU was stalled)"
                                : "(the CPU was stalled, as by a virtual machine's host)");
        return;
    }
    if (!cause->samples) {
        buffer_append_text(out, cause->kind == CAUSE_BLOCKED && !view->report->probes.has_waits
                                    ? "(record with --off-cpu to see where)"
                                    : "(no sample shows where)");
        return;
    }
    if (!cause->frames.count) {
        vec_foreach (other, &call->causes) {
            if (other->kind == cause->kind && other != cause) {
                buffer_append_text(out, "(elsewhere)");
                return;
            }
        }
        buffer_append_text(out, "(the function itself, or many callees)");
        return;
    }
    AUTO_FREE bool *is_shown = choose_frames(profile, &cause->frames);
    for (size_t i = 0; i < cause->frames.count; i++) {
        if (!is_shown[i]) {
            buffer_append_text(out, is_shown[i - 1] ? " < " ELLIPSIS : "");
            continue;
        }
        buffer_append_text(out, i ? " < " : "");
        append_fitted(out, profile_function_of(profile, cause->frames.items[i])->shown_name,
                      width / MIN_OF(cause->frames.count, 3), FIT_FUNCTION);
    }
}

static void print_slow_call(const struct view *view, const struct slow_call *call)
{
    enum {
        LEAD_WIDTH = 32,
        LEAST_WIDTH = 20
    };
    AUTO_FREE char *selection = selection_text(view, call);
    printf("%9s  %s%s\n", duration_text(call->duration_ns).text, selection,
           call->ending == CALL_UNFINISHED ? "  (unfinished)" : "");
    const size_t width = MAX_OF(view->width, LEAD_WIDTH + LEAST_WIDTH) - LEAD_WIDTH;
    vec_foreach (cause, &call->causes) {
        if (cause->ns < call->duration_ns / 50)
            continue;
        AUTO_BUFFER byte_buffer place = {0};
        append_call_cause(&place, view, call, cause, width);
        if (cause->kind == CAUSE_RAN && cause->samples)
            buffer_printf(&place, " [%s sample%s]", count_text(cause->samples).text,
                          plural(cause->samples));
        AUTO_FREE char *lead =
            xasprintf("%20s  %-8s  ", duration_text(cause->ns).text, CAUSE_NAMES[cause->kind]);
        print_hanging(lead, buffer_text(&place), view->width);
    }
    if (call->preempted_ns > call->duration_ns / 10)
        printf("%20s  %s\n", duration_text(call->preempted_ns).text, "more while preempted");
}

void print_slow_calls(const struct view *view, const struct probe_totals *totals)
{
    const bool says_nothing =
        is_too_short_to_measure(totals->percentiles[CALL_MAX]) ||
        (is_too_short_to_measure(totals->inclusive) && !totals->outlier_count);
    if (!totals->slowest.count || (says_nothing && !view->row_limit))
        return;
    const size_t candidates = view->row_limit ? MIN_OF(view->row_limit, totals->slowest.count)
                                              : MAX_OF(totals->outlier_count, 1);
    puts(candidates == 1 ? "The slowest call, and what it did:"
                         : "The slowest calls, and what they did:");
    size_t seen = 0, unseen = 0;
    for (size_t i = 0; i < candidates && (view->row_limit || seen < USUAL_SLOW_CALLS); i++) {
        const struct slow_call *call = &totals->slowest.items[i];
        *(slow_call_is_unseen(call) ? &unseen : &seen) += 1;
        if (view->row_limit || !slow_call_is_unseen(call) || unseen <= USUAL_UNSEEN_CALLS)
            print_slow_call(view, call);
    }
    if (!view->row_limit && unseen > USUAL_UNSEEN_CALLS)
        printf("%zu more that went unseen (--limit N)\n", unseen - USUAL_UNSEEN_CALLS);
    const struct slow_call *delayed = &totals->most_delayed;
    if (delayed->range.is_set) {
        AUTO_FREE char *selection = selection_text(view, delayed);
        AUTO_FREE char *text = xasprintf(
            "By the clock, a call of %s lasted longest, as it was preempted for %s:",
            duration_text(delayed->duration_ns).text, duration_text(delayed->preempted_ns).text);
        print_wrapped(text, view->width);
        printf("%9s  %s\n", "", selection);
    }
    putchar('\n');
}

static void write_slow_call(struct json_writer *json, const struct view *view,
                            const struct slow_call *call)
{
    AUTO_FREE char *range = time_range_text(call->range, NINE_DECIMALS);
    json_write_object_start(json, NULL);
    json_write_u64(json, "start_ns", call->range.from_ns);
    json_write_u64(json, "duration_ns", call->duration_ns);
    json_write_u64(json, "thread", (uint32_t)tid_of(view, call));
    json_write_text(json, "time", range);
    json_write_u64(json, "blocked_ns", call->blocked_ns);
    json_write_u64(json, "preempted_ns", call->preempted_ns);
    json_write_u64(json, "correction_ns", call->correction_ns);
    json_write_array_start(json, "inside");
    vec_foreach (cause, &call->causes) {
        json_write_object_start(json, NULL);
        json_write_text(json, "kind", CAUSE_NAMES[cause->kind]);
        json_write_u64(json, "ns", cause->ns);
        json_write_u64(json, "samples", cause->samples);
        json_write_array_start(json, "functions");
        vec_foreach (frame, &cause->frames)
            json_write_text(json, NULL, profile_function_of(view->profile, *frame)->name);
        json_write_array_end(json);
        json_write_object_end(json);
    }
    json_write_array_end(json);
    json_write_object_end(json);
}

void write_slow_calls(struct json_writer *json, const struct view *view,
                      const struct probe_totals *totals)
{
    static const char *const keys[CALL_PERCENTILES] = {"p50_ns", "p90_ns", "p99_ns", "max_ns"};
    for (size_t i = 0; i < CALL_PERCENTILES; i++) {
        if (totals->timed_calls)
            json_write_u64(json, keys[i], totals->percentiles[i].ns);
        else
            json_write_text(json, keys[i], NULL);
    }
    json_write_array_start(json, "slowest");
    vec_foreach (call, &totals->slowest)
        write_slow_call(json, view, call);
    json_write_array_end(json);
}
