#include "symbolize/evidence/trace/source.h"

#include "core/analysis/matching.h"
#include "core/base/text.h"
#include "formats/perf/extent_marks.h"
#include "symbolize/evidence/source.h"
#include "symbolize/evidence/trace/collect.h"
#include "symbolize/evidence/trace/formats.h"

#include <inttypes.h>

/* What one pass through the trace has counted. It must not move. */
struct decoding {
    char *key;
    struct code_graph *graph;
    struct builder builder;
    struct tallies tallies;
    struct trace_places places;
};

struct trace_evidence {
    struct evidence *evidence;
    struct trace_recording recording;
    bool is_decodable;
    struct decoding decoding; /* the last; without a key before the first */
    struct activity activity; /* in steps */
};

static void *open_trace(struct evidence *evidence)
{
    struct trace_evidence *trace = xcalloc(1, sizeof *trace);
    trace->evidence = evidence;
    trace->recording =
        (struct trace_recording){.file = evidence->file, .machine = &evidence->machine};
    return trace;
}

static void decoding_free(struct decoding *decoding)
{
    if (!decoding->key)
        return;
    trace_places_free(&decoding->places);
    tallies_free(&decoding->tallies);
    builder_free(&decoding->builder);
    code_graph_destroy(decoding->graph);
    free(decoding->key);
    decoding->key = NULL;
}

static void forget_decoding(void *state)
{
    decoding_free(&((struct trace_evidence *)state)->decoding);
}

static void close_trace(void *state)
{
    struct trace_evidence *trace = state;
    decoding_free(&trace->decoding);
    trace_recording_free(&trace->recording);
    free(trace);
}

static bool take_record(void *state, const struct perf_timed_record *timed)
{
    struct trace_recording *recording = &((struct trace_evidence *)state)->recording;
    struct extent_mark mark;
    recording->is_excerpt |= timed->record.type == PERF_RECORD_TEXT_POKE &&
                             extent_mark_parse(timed->record.bytes, &mark) &&
                             mark.kind == EXTENT_STARTED;
    if (timed->record.type != PERF_TOOL_AUXTRACE_INFO)
        return trace_recording_apply(recording, timed);
    recording->has_info = perf_trace_info_kind(timed->record.bytes) != 0;
    recording->format = trace_format_of(timed->record.bytes);
    recording->is_decodable = false;
    return !recording->format || recording->format->read_info(recording, timed->record.bytes);
}

static bool is_decodable(const struct trace_recording *recording, struct notices *notices)
{
    const char *name = recording->file->name;
    if (recording->is_decodable)
        return true;
    if (recording->has_info || recording->chunks.count)
        notices_add(notices, "%s has a trace that is not Intel PT, ETMv4 or ETE; it is ignored",
                    name);
    return false;
}

static bool has_time(const struct trace_recording *recording)
{
    return recording->is_decodable && recording->format->has_time &&
           !recording->file->metadata.emulator && recording->format->has_time(recording);
}

static void end_reading(void *state)
{
    struct trace_evidence *trace = state;
    trace->is_decodable = is_decodable(&trace->recording, trace->evidence->notices);
    if (trace->is_decodable)
        trace_recording_finish(&trace->recording);
}

static struct builder_options counting_for(const struct trace_recording *recording,
                                           const struct query *query)
{
    bool is_per_cpu = false;
    vec_foreach (chunk, &recording->chunks)
        is_per_cpu |= chunk->head.cpu >= 0;
    const bool is_timed = has_time(recording);
    return (struct builder_options){.weighs_time = is_timed && query_weighs_time(query),
                                    .counts_transfers = query->details & DETAIL_SITES,
                                    .keeps_timeline = query->details & DETAIL_TIMELINE,
                                    .counts_successions = query->counts_flow,
                                    .loses_across_threads = is_per_cpu,
                                    .from_ns = is_timed ? query->time.from_ns : 0,
                                    .to_ns = is_timed ? time_range_end(query->time) : UINT64_MAX};
}

static struct decode_options decode_options_of(const struct evidence *evidence)
{
    const struct analyzer_options *options = &evidence->options;
    return (struct decode_options){.threads = evidence->threads,
                                   .pt_decoder = options->pt_decoder,
                                   .progress = options->progress};
}

static bool take_steps(void *context, const struct stint *stint, const union step *steps,
                       size_t count)
{
    struct trace_evidence *trace = context;
    struct builder *builder = &trace->decoding.builder;
    if (analysis_is_cancelled(&trace->evidence->options)) {
        *trace->decoding.key = '\0'; /* so that no query takes it for its own */
        return false;
    }
    const uint64_t start = steps->path->kind == STEP_TIME ? steps[1].value : builder->last_time;
    const bool goes_on = builder_take(builder, stint, steps, count);
    const uint64_t end_ns = builder->last_time - builder->first_time;
    activity_add(&trace->activity, MIN_OF(start - MIN_OF(start, builder->first_time), end_ns),
                 end_ns, (double)count);
    return goes_on;
}

/* Decodes, unless the last decoding has counted in the same way, and no less. */
static void decode_for(struct trace_evidence *trace, const struct query *query)
{
    struct decoding *decoding = &trace->decoding;
    struct builder_options counting = counting_for(&trace->recording, query);
    AUTO_BUFFER byte_buffer key = {0};
    buffer_printf(&key, "%d %" PRIu64 " %" PRIu64 " ", counting.weighs_time, counting.from_ns,
                  counting.to_ns);
    function_roles_append_key(&query->roles, &key);
    if (text_equal(decoding->key, buffer_text(&key))) {
        const struct builder_options *counted = &decoding->builder.options;
        if (counted->counts_transfers >= counting.counts_transfers &&
            counted->keeps_timeline >= counting.keeps_timeline &&
            counted->counts_successions >= counting.counts_successions)
            return;
        counting.counts_transfers |= counted->counts_transfers;
        counting.keeps_timeline |= counted->keeps_timeline;
        counting.counts_successions |= counted->counts_successions;
    }

    const struct analyzer_options *options = &trace->evidence->options;
    decoding_free(decoding);
    decoding->key = xstrdup(buffer_text(&key));
    decoding->graph = code_graph_create(
        (struct graph_roles){query->roles, counting.counts_transfers, options->raw_names});
    builder_init(&decoding->builder, &trace->recording, decoding->graph, trace->evidence->threads,
                 counting);
    const struct decode_options how = decode_options_of(trace->evidence);
    trace->activity = (struct activity){0};
    trace_decode(&trace->recording, decoding->graph, &how,
                 (struct step_consumer){trace, take_steps});
    builder_finish(&decoding->builder);
    tallies_start(&decoding->tallies, &decoding->builder, trace->evidence->threads);
}

static void want_trace(void *state, struct draft *draft)
{
    struct trace_evidence *trace = state;
    if (!trace->is_decodable || draft->query->omits_trace)
        return;
    decode_for(trace, draft->query);
    if (analysis_is_cancelled(&trace->evidence->options))
        return;
    struct trace_places *places = &trace->decoding.places;
    const bool is_by_instruction = draft->query->listed || draft->query->counts_flow;
    if (!places->builder || is_by_instruction > places->is_by_instruction) {
        trace_places_free(places);
        trace_places_init(places, &trace->decoding.tallies, &trace->evidence->locations,
                          is_by_instruction);
    }
    trace_places_want(places, draft);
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

static void report_missing_code(const struct machine *machine, const struct code_graph *graph,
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

static void report_limits(const struct trace_evidence *trace)
{
    const struct builder *builder = &trace->decoding.builder;
    const struct trace_recording *recording = &trace->recording;
    struct notices *notices = trace->evidence->notices;
    report_missing_code(recording->machine, trace->decoding.graph, notices);
    if (recording->chunks.count == 0)
        notices_add(notices, "%s describes a branch trace, but holds none of its data",
                    recording->file->name);
    if (builder->gaps[GAP_DAMAGE] && recording->format->explain_damage)
        recording->format->explain_damage(notices);
    if (builder->tables.contexts.has_guessed)
        notices_add(notices, "the trace has too many different stacks, so some calls are shown "
                             "under another caller; calls and self costs are still exact");
}

static void describe(const struct trace_evidence *trace, struct profile *profile)
{
    const struct builder *builder = &trace->decoding.builder;
    const struct trace_recording *recording = &trace->recording;
    profile->trace = (struct profile_trace){
        .kind = &recording->format->kind,
        .emulator = string_pool_intern(profile->strings, recording->file->metadata.emulator),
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
                 .name = string_pool_intern(profile->strings,
                                            weighs_time ? TRACE_TIME_EVENT : "instructions"),
                 .unit = weighs_time ? UNIT_NANOSECONDS : UNIT_COUNT,
                 .stacks = STACKS_TRACED});
}

/* The event that carried the trace has no samples. */
static void hide_carrier(const struct trace_recording *recording, struct draft *draft)
{
    const struct perf_metadata *metadata = &recording->file->metadata;
    for (size_t i = 0; recording->format && i < metadata->events.count; i++)
        if (metadata->events.items[i].attr.type == recording->pmu_type)
            draft->profile->events.items[draft->event_of[i]].is_hidden = true;
}

static void add_trace(void *state, struct draft *draft)
{
    const struct trace_evidence *trace = state;
    hide_carrier(&trace->recording, draft);
    if (!trace->is_decodable || draft->query->omits_trace)
        return;
    describe(trace, draft->profile);
    report_limits(trace);
    const char *listed = draft->query->listed;
    AUTO_FREE bool *is_listed = listed ? profile_match_instructions(draft->profile, listed) : NULL;
    trace_collect(&trace->decoding.places, is_listed, draft);
    if (draft->query->counts_flow)
        successions_expand(&trace->decoding.builder.successions, draft->profile->trace.event,
                           &draft->passages);
}

const struct evidence_source trace_source = {
    .open = open_trace,
    .close = close_trace,
    .take_record = take_record,
    .end_reading = end_reading,
    .want = want_trace,
    .add = add_trace,
    .shrink = forget_decoding,
};

const struct activity *trace_source_activity(const void *state)
{
    return &((const struct trace_evidence *)state)->activity;
}

bool trace_source_visit(void *state, struct branch_visitor visitor)
{
    struct trace_evidence *trace = state;
    if (!trace->is_decodable)
        return false;
    struct code_graph *graph = code_graph_create((struct graph_roles){0});
    trace_list_branches(&trace->recording, graph, decode_options_of(trace->evidence), visitor);
    report_missing_code(trace->recording.machine, graph, trace->evidence->notices);
    code_graph_destroy(graph);
    return true;
}
