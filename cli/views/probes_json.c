#include "cli/views/probes.h"

#include "cli/views/slow_calls.h"

void write_frame_place(struct json_writer *json, const struct profile *profile, uint32_t frame)
{
    json_write_text(json, "function", profile_function_of(profile, frame)->name);
    json_write_text(json, "module", profile_function_of(profile, frame)->module);
    json_write_text(json, "file", profile->frames.items[frame].file);
    json_write_u64(json, "line", profile->frames.items[frame].line);
}

static void write_cost(struct json_writer *json, const struct view *view, const char *name,
                       int64_t cost)
{
    const bool counts_instructions = view->report->probes.counts_instructions;
    AUTO_FREE char *time_key = xasprintf("%s_ns", name);
    AUTO_FREE char *key = xasprintf("%s_%s", name, counts_instructions ? "instructions" : "ns");
    if (counts_instructions)
        json_write_text(json, time_key, NULL);
    json_write_u64(json, key, (uint64_t)cost);
}

static void write_corrections(struct json_writer *json, const struct probe_totals *totals)
{
    static const char *const endings[CALL_ENDINGS] = {"returned", "threw", "jumped_away",
                                                      "abandoned", "unfinished"};
    const struct call_times *times = &totals->times;
    json_write_u64(json, "exclusive_cpu_ns", (uint64_t)times->exclusive_cpu_ns);
    json_write_u64(json, "preempted_ns", (uint64_t)times->preempted_ns);
    json_write_u64(json, "inclusive_correction_ns", (uint64_t)times->inclusive_correction_ns);
    json_write_u64(json, "exclusive_correction_ns", (uint64_t)times->exclusive_correction_ns);
    json_write_u64(json, "inclusive_uncertainty_ns", totals->inclusive.uncertainty_ns);
    json_write_u64(json, "exclusive_uncertainty_ns", totals->exclusive.uncertainty_ns);
    json_write_bool(json, "inclusive_too_short", is_too_short_to_measure(totals->inclusive));
    json_write_bool(json, "exclusive_too_short", is_too_short_to_measure(totals->exclusive));
    for (size_t i = 0; i < CALL_ENDINGS; i++)
        json_write_u64(json, endings[i], totals->endings[i]);
}

static void write_arguments(struct json_writer *json, const struct probe_totals *totals)
{
    json_write_array_start(json, "arguments");
    for (size_t i = 0; i < totals->argument_count; i++) {
        json_write_array_start(json, NULL);
        vec_foreach (ranked, &totals->values[i]) {
            AUTO_BUFFER byte_buffer number = {0};
            probe_argument_append(&ranked->value, &number);
            json_write_object_start(json, NULL);
            json_write_text(json, "value",
                            ranked->value.kind == ARGUMENT_TEXT      ? ranked->value.text
                            : ranked->value.kind == ARGUMENT_UNKNOWN ? NULL
                                                                     : buffer_text(&number));
            json_write_u64(json, "hits", ranked->hits);
            json_write_object_end(json);
        }
        json_write_array_end(json);
    }
    json_write_array_end(json);
}

static void write_backtraces(struct json_writer *json, const struct view *view,
                             const struct probe_totals *totals)
{
    const struct stack_node *nodes = view->profile->stacks.nodes.items;
    json_write_array_start(json, "backtraces");
    vec_foreach (rank, &totals->stacks) {
        json_write_object_start(json, NULL);
        json_write_u64(json, "hits", rank->hits);
        if (totals->probe.is_timed)
            write_cost(json, view, "inclusive", rank->inclusive);
        json_write_array_start(json, "frames");
        for (uint32_t stack = rank->stack; stack != EMPTY_STACK; stack = nodes[stack].caller) {
            json_write_object_start(json, NULL);
            write_frame_place(json, view->profile, nodes[stack].item);
            json_write_object_end(json);
        }
        json_write_array_end(json);
        json_write_object_end(json);
    }
    json_write_array_end(json);
}

static void write_probe(struct json_writer *json, const struct view *view,
                        const struct probe_totals *totals)
{
    static const char *const kinds[] = {[PROBE_FUNCTION] = "function",
                                        [PROBE_USDT] = "usdt",
                                        [PROBE_ALLOCATOR] = "allocator",
                                        [PROBE_DISPATCH] = "dispatch"};
    json_write_object_start(json, NULL);
    json_write_text(json, "name", totals->probe.name);
    json_write_text(json, "kind", kinds[totals->probe.kind]);
    json_write_u64(json, "hits", totals->hits);
    json_write_u64(json, "outermost", totals->outermost);
    json_write_bool(json, "timed", totals->probe.is_timed);
    write_cost(json, view, "inclusive", totals->times.inclusive_ns);
    write_cost(json, view, "exclusive", totals->times.exclusive_ns);
    if (totals->probe.is_timed && !view->report->probes.is_from_trace)
        write_corrections(json, totals);
    write_slow_calls(json, view, totals);
    write_arguments(json, totals);
    write_backtraces(json, view, totals);
    json_write_object_end(json);
}

void write_span(struct json_writer *json, const struct span_kind *kind)
{
    json_write_object_start(json, NULL);
    json_write_text(json, "name", kind->name);
    json_write_u64(json, "count", kind->durations_ns.count);
    json_write_u64(json, "total_ns", kind->total_ns);
    json_write_u64(json, "unpaired", kind->unpaired);
    json_write_u64(json, "min_ns", span_percentile_ns(kind, 0));
    json_write_u64(json, "p50_ns", span_percentile_ns(kind, 50));
    json_write_u64(json, "p90_ns", span_percentile_ns(kind, 90));
    json_write_u64(json, "p99_ns", span_percentile_ns(kind, 99));
    json_write_u64(json, "max_ns", span_percentile_ns(kind, 100));
    span_histogram histogram = span_histogram_build(kind);
    json_write_array_start(json, "histogram");
    vec_foreach (bucket, &histogram) {
        json_write_object_start(json, NULL);
        json_write_u64(json, "from_ns", bucket->from_ns);
        json_write_u64(json, "count", bucket->count);
        json_write_object_end(json);
    }
    json_write_array_end(json);
    vec_free(&histogram);
    json_write_object_end(json);
}

void write_breakpoints_json(struct json_writer *json, const struct probe_log *log)
{
    const struct breakpoint_account *account = &log->breakpoints;
    if (!account->slots)
        return;
    json_write_object_start(json, "breakpoints");
    json_write_u64(json, "slots", account->slots);
    json_write_text(json, "left_out", *account->left_out ? account->left_out : NULL);
    json_write_u64(json, "longest_delay_ns", account->longest_delay_ns);
    json_write_u64(json, "missed_processes", account->missed_processes);
    json_write_u64(json, "unknown_values", account->unknown_values);
    json_write_object_end(json);
}

void write_probes_json(struct json_writer *json, const struct view *view)
{
    const struct probe_log *log = &view->profile->probes;
    json_write_text(json, "evidence", view->report->probes.is_from_trace ? "trace" : "probes");
    json_write_u64(json, "lost_hits", log->lost_hits);
    json_write_u64(json, "lost_backtraces", log->lost_stacks);
    json_write_u64(json, "call_cost_ns", log->call_cost_ns);
    write_breakpoints_json(json, log);
    json_write_array_start(json, "probes");
    vec_foreach (totals, &view->report->probes.probes)
        write_probe(json, view, totals);
    json_write_array_end(json);
    json_write_array_start(json, "spans");
    vec_foreach (kind, &view->report->probes.spans.kinds)
        write_span(json, kind);
    json_write_array_end(json);
}
