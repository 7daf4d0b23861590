#include "symbolize/trace/analysis.h"

#include "symbolize/trace/decode.h"
#include "symbolize/trace/pt/reference.h"

bool trace_is_decodable(const struct trace_recording *recording, struct notices *notices)
{
    const char *name = recording->file->name;
    if (recording->kind == PERF_TRACE_INTEL_PT ||
        (recording->kind == PERF_TRACE_CORESIGHT && recording->etm.units.count))
        return true;
    if (recording->kind || recording->chunks.count)
        notices_add(notices, "%s has a trace that is not Intel PT, ETMv4 or ETE; it is ignored",
                    name);
    return false;
}

static bool has_time(const struct trace_recording *recording)
{
    return recording->kind == PERF_TRACE_INTEL_PT && !recording->file->metadata.emulator &&
           pt_settings_of(recording).has_time;
}

void trace_analysis_start(struct trace_analysis *analysis, struct trace_recording *recording,
                          const struct load_options *options, struct locations *locations)
{
    *analysis = (struct trace_analysis){
        .recording = recording, .options = options, .graph = code_graph_create(&options->roles)};
    bool is_per_cpu = false;
    vec_foreach (chunk, &recording->chunks)
        is_per_cpu |= chunk->head.cpu >= 0;
    const bool is_timed = has_time(recording);
    trace_recording_finish(recording);
    builder_init(&analysis->builder, recording, analysis->graph,
                 (struct builder_options){.weighs_time = is_timed && options->weighs_trace_time,
                                          .counts_transfers = options->roles.finds_dispatchers,
                                          .keeps_timeline = options->keep_timeline,
                                          .loses_across_threads = is_per_cpu,
                                          .from_ns = is_timed ? options->from_ns : 0,
                                          .to_ns = is_timed ? options->to_ns : UINT64_MAX});
    const struct decode_options decoding = {
        .jobs = options->jobs, .pt_decoder = options->pt_decoder, .progress = options->progress};
    trace_decode(recording, analysis->graph, &decoding,
                 (struct step_consumer){&analysis->builder, builder_take});
    builder_finish(&analysis->builder);
    analysis->collector = collector_create(&analysis->builder, locations);
}

static const char *why_missing(const struct module *module)
{
    switch (module->kind) {
    case MODULE_KERNEL:
        return "its code is not in the recording";
    case MODULE_ANONYMOUS:
    case MODULE_JIT:
        return "its generated code is not in the recording";
    case MODULE_UNMAPPED:
        return "nothing was mapped at those addresses";
    default:
        return module->image_is_absent ? NULL : module->why_no_image ?: "its file has no code there";
    }
}

void trace_report_missing_code(const struct machine *machine, const struct code_graph *graph,
                               struct notices *notices)
{
    AUTO_BUFFER byte_buffer absent = {0};
    size_t absent_count = 0;
    vec_foreach (module, &machine->modules) {
        if (!code_graph_missed(graph, *module))
            continue;
        if (why_missing(*module))
            notices_add(notices, "the trace cannot be followed through %s: %s", (*module)->name,
                        why_missing(*module));
        else
            buffer_printf(&absent, "%s%s", absent_count++ ? ", " : "", (*module)->path);
    }
    if (absent_count)
        notices_add(notices,
                    "the trace cannot be followed through the missing %s %s; --symfs DIR says "
                    "where to look",
                    absent_count == 1 ? "binary" : "binaries", buffer_text(&absent));
}

static void report_limits(const struct trace_analysis *analysis, struct notices *notices)
{
    const struct builder *builder = &analysis->builder;
    const struct trace_recording *recording = analysis->recording;
    trace_report_missing_code(recording->machine, analysis->graph, notices);
    if (recording->chunks.count == 0)
        notices_add(notices, "%s describes a branch trace, but holds none of its data",
                    recording->file->name);
    if (builder->gaps[GAP_DAMAGE] && recording->kind == PERF_TRACE_INTEL_PT &&
        !pt_reference_is_available())
        notices_add(notices, "this build has no libipt, which might decode more of the trace");
    if (builder->tables.contexts.has_guessed)
        notices_add(notices, "the trace has too many different stacks, so some calls are shown "
                             "under another caller; calls and self costs are still exact");
}

static void describe(const struct trace_analysis *analysis, struct profile *profile)
{
    const struct builder *builder = &analysis->builder;
    const struct trace_recording *recording = analysis->recording;
    const bool is_pt = recording->kind == PERF_TRACE_INTEL_PT;
    profile->trace = (struct profile_trace){
        .kind = is_pt ? TRACE_KIND_PT : TRACE_KIND_CORESIGHT,
        .emulator = string_pool_intern(&profile->strings, recording->file->metadata.emulator),
        .event = (uint32_t)profile->events.count,
        .has_time = has_time(recording),
        .is_snapshot = trace_recording_is_snapshot(recording),
        .has_folded_recursion = builder->tables.contexts.has_folded,
        .gaps = {.overflows = builder->gaps[GAP_OVERFLOW],
                 .losses = builder->gaps[GAP_LOST],
                 .missing_code = builder->gaps[GAP_MISSING_CODE],
                 .damage = builder->gaps[GAP_DAMAGE]},
    };
    if (profile->trace.has_time)
        profile->duration_ns =
            MAX_OF(profile->duration_ns, builder->last_time - builder->first_time);
    const bool weighs_time = builder->options.weighs_time;
    vec_push(&profile->events,
             (struct profile_event){
                 .name = string_pool_intern(&profile->strings,
                                            weighs_time ? TRACE_TIME_EVENT : "instructions"),
                 .unit = weighs_time ? UNIT_NANOSECONDS : UNIT_COUNT,
                 .stacks = STACKS_TRACED});
}

void trace_analysis_finish(struct trace_analysis *analysis, const struct frame_range *frames_of,
                           struct profile *profile, struct notices *notices)
{
    describe(analysis, profile);
    report_limits(analysis, notices);
    collector_add_costs(analysis->collector, frames_of, analysis->options->needs_lines,
                        profile->trace.event, profile);
    collector_destroy(analysis->collector);
    builder_free(&analysis->builder);
    code_graph_destroy(analysis->graph);
}
