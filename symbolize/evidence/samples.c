/* Samples: weights on the stacks that they unwind to. */
#include "core/base/cursor.h"
#include "core/base/limits.h"
#include "symbolize/evidence/branch_stacks.h"
#include "symbolize/evidence/sampled_stacks.h"
#include "symbolize/evidence/source.h"

struct raw_sample {
    struct stack_ticket stack;
    uint32_t thread;
    uint32_t file_event;
    uint32_t cpu_number;
    uint64_t weight;
    uint64_t time;
};

struct samples {
    struct evidence *evidence;
    /* Every sample is kept, so that any time can be asked about. Here each takes about 12 bytes. */
    byte_buffer log;
    uint64_t last_time;
    uint64_t total_weight;
    u32_vec unwound;
    struct sighted_stack sighted;
    struct id_map counter_index; /* by event ID, and thread too if each has its own counter */
    u64_vec counter_values;
};

static void *open_samples(struct evidence *evidence)
{
    struct samples *samples = xcalloc(1, sizeof *samples);
    samples->evidence = evidence;
    evidence->joiner = joiner_create(&evidence->locations, &evidence->raw_stacks);
    return samples;
}

static void close_samples(void *state)
{
    struct samples *samples = state;
    buffer_free(&samples->log);
    vec_free(&samples->unwound);
    vec_free(&samples->sighted.frames);
    joiner_destroy(samples->evidence->joiner);
    id_map_free(&samples->counter_index);
    vec_free(&samples->counter_values);
    free(samples);
}

static bool log_sample(struct samples *samples, const struct raw_sample *sample)
{
    if (sample->weight > MAX_TOTAL_WEIGHT - samples->total_weight)
        return false;
    samples->total_weight += sample->weight;
    samples->evidence->sample_count++;
    const uint64_t fields[] = {sample->stack.number, sample->thread,
                               sample->file_event,   sample->cpu_number,
                               sample->weight,       sample->time - samples->last_time};
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++)
        buffer_append_uleb128(&samples->log, fields[i]);
    samples->last_time = sample->time;
    return true;
}

/* The next that the query asks about. `sample` holds the one before, or zero. */
static bool next_sample(struct cursor *log, const struct draft *draft, struct raw_sample *sample)
{
    while (cursor_remaining(log)) {
        sample->stack.number = cursor_uleb128(log);
        sample->thread = (uint32_t)cursor_uleb128(log);
        sample->file_event = (uint32_t)cursor_uleb128(log);
        sample->cpu_number = (uint32_t)cursor_uleb128(log);
        sample->weight = cursor_uleb128(log);
        sample->time += cursor_uleb128(log);
        if (draft_holds(draft, sample->time))
            return true;
    }
    return false;
}

/* A sample that waited for its deferred stack may come after a later one of the same counter. */
static uint64_t counter_increase(struct samples *samples, const struct unwind_request *request,
                                 uint64_t event_id, uint64_t value)
{
    const bool is_per_thread = request->attr->inherit && request->sample->id.tid >= 0;
    const uint64_t key =
        is_per_thread ? hash_combine(event_id, (uint32_t)request->sample->id.tid) : event_id;
    uint32_t index = id_map_get(&samples->counter_index, key);
    if (index == NO_ID) {
        index = (uint32_t)samples->counter_values.count;
        vec_push(&samples->counter_values, 0);
        id_map_put(&samples->counter_index, key, index);
    }
    const uint64_t before = samples->counter_values.items[index];
    samples->counter_values.items[index] = is_per_thread ? value : MAX_OF(value, before);
    return value - MIN_OF(value, before);
}

static struct stack_ticket offer_stack(struct samples *samples, const struct taken_sample *taken,
                                       uint32_t thread)
{
    const struct unwind_request *request = &taken->unwinding;
    u32_vec *unwound = taken->early ? &taken->early->unwound.stack : &samples->unwound;
    struct sighted_stack *sighted =
        taken->early ? &taken->early->unwound.sighted : &samples->sighted;
    if (taken->early)
        early_stack_complete(&taken->early->unwound, request);
    else
        unwind_and_sight(request, unwound, sighted);
    if (has_branch_call_stack(request->attr)) {
        branch_call_stack_apply(request, unwound);
        sighted_stack_clear(sighted);
    } else if (taken->early && taken->early->unwound.progress == EARLY_UNWOUND) {
        return evidence_offer_early(samples->evidence, thread, taken->early);
    }
    evidence_mark_leaf(samples->evidence, unwound);
    return evidence_offer_stack(samples->evidence, thread, unwound, sighted);
}

static bool take_sample(void *state, const struct taken_sample *taken)
{
    struct samples *samples = state;
    struct evidence *evidence = samples->evidence;
    const struct perf_event_attr *attr = taken->unwinding.attr;
    const struct perf_sample *sample = taken->unwinding.sample;
    const uint32_t thread = machine_thread(&evidence->machine, sample->id.pid, sample->id.tid);
    struct raw_sample raw = {
        .stack = offer_stack(samples, taken, thread),
        .thread = thread,
        .file_event = taken->file_event,
        .cpu_number = (uint32_t)sample->id.cpu + 1,
        .weight = sample->period,
        .time = sample->id.time,
    };

    /* A leader that reads its group stands for a sample of each member. */
    size_t counters = 0;
    bool is_sound = true;
    for (uint64_t id, value; perf_sample_counter(attr, sample, counters, &id, &value); counters++) {
        raw.file_event = perf_reader_event_by_id(evidence->reader, id);
        raw.weight = counter_increase(samples, &taken->unwinding, id, value);
        if (raw.file_event != NO_ID && raw.weight)
            is_sound &= log_sample(samples, &raw);
    }
    return counters ? is_sound : log_sample(samples, &raw);
}

static void join_stacks(void *state)
{
    const struct evidence *evidence = ((const struct samples *)state)->evidence;
    joiner_finish(evidence->joiner, item_allowance(perf_file_size(evidence->file)));
}

static void want_samples(void *state, struct draft *draft)
{
    struct cursor log = cursor_over(buffer_bytes(&((const struct samples *)state)->log));
    for (struct raw_sample sample = {0}; next_sample(&log, draft, &sample);)
        draft_want_stack(draft, evidence_final_stack(draft->evidence, sample.stack));
}

static void add_passage(struct draft *draft, const struct raw_sample *sample, uint32_t event)
{
    const struct evidence *evidence = draft->evidence;
    for (uint32_t stack = evidence_final_stack(evidence, sample->stack).id; stack != EMPTY_STACK;) {
        const struct stack_node node = evidence->raw_stacks.nodes.items[stack];
        const struct location *location = &evidence->locations.all.items[node.item];
        stack = node.caller;
        if (location->module && location->module->kind == MODULE_SCRIPT)
            continue;
        const struct code_point point = {location->module, location->file_offset};
        if (location->module && location->use == LOCATION_INSTRUCTION)
            passage_tally_add(&draft->passages, &(struct raw_passage){point, point, sample->thread,
                                                                      event, PASSAGE_SAMPLE, 1, 0});
        return;
    }
}

static void add_samples(void *state, struct draft *draft)
{
    struct profile *profile = draft->profile;
    struct cursor log = cursor_over(buffer_bytes(&((const struct samples *)state)->log));
    for (struct raw_sample sample = {0}; next_sample(&log, draft, &sample);) {
        const uint32_t event = draft->event_of[sample.file_event];
        profile->events.items[event].is_hidden = false;
        draft_add_sampled(draft,
                          (struct profile_slice){.thread = sample.thread,
                                                 .event = event,
                                                 .cpu_number = sample.cpu_number,
                                                 .weight = sample.weight,
                                                 .time = sample.time},
                          sample.stack, sample.file_event);
        if (draft->query->counts_flow)
            add_passage(draft, &sample, event);
    }
    const struct perf_metadata *metadata = &draft->evidence->file->metadata;
    for (size_t i = 0; i < metadata->events.count; i++)
        if (has_branch_call_stack(&metadata->events.items[i].attr))
            profile->events.items[draft->event_of[i]].stacks = STACKS_BRANCH_RECORDS;
}

const struct evidence_source sample_source = {
    .open = open_samples,
    .close = close_samples,
    .take_sample = take_sample,
    .end_reading = join_stacks,
    .want = want_samples,
    .add = add_samples,
};
