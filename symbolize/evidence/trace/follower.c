#include "symbolize/evidence/trace/follower.h"

#include "core/base/cursor.h"

static const struct code_path time_mark = {.kind = STEP_TIME};
static const struct code_path stop_mark = {.kind = STEP_STOP};
static const struct code_path gap_mark = {.kind = STEP_GAP};
static const struct code_path bias_mark = {.kind = STEP_BIAS};

struct follower *follower_create(const struct trace_recording *recording, struct code_graph *graph,
                                 bool marks_bias)
{
    struct follower *follower = xcalloc(1, sizeof *follower);
    follower->recording = recording;
    follower->graph = graph;
    follower->marks_bias = marks_bias;
    follower->version = 1;
    return follower;
}

static void add_mark(struct follower *follower, const struct code_path *mark, uint64_t value)
{
    vec_push(&follower->out->steps, (union step){.path = mark});
    vec_push(&follower->out->steps, (union step){.value = value});
}

static void mark_time(struct follower *follower)
{
    add_mark(follower, &time_mark, follower->time);
    follower->marked_time = follower->time;
}

static void start_stint(struct follower *follower)
{
    struct decoded_segment *out = follower->out;
    if (out->stints.count && vec_last(&out->stints)->first_step == out->steps.count)
        out->stints.count--;
    vec_push(&out->stints, (struct stint){follower->life, follower->order, out->steps.count, 0});
}

static void find_thread(struct follower *follower)
{
    const struct trace_recording *recording = follower->recording;
    uint64_t *until = &follower->life_valid_until;
    *until = UINT64_MAX;
    const int32_t tid = follower->tid >= 0 ? follower->tid
                                           : trace_tid_on_cpu(recording, follower->segment->cpu,
                                                              follower->time, until);
    const struct thread_life *life = trace_life_of(recording, tid, follower->time, until);
    if (life == follower->life)
        return;
    follower->life = life;
    follower->last = NULL;
    follower->is_in_gap = false;
    start_stint(follower);
}

/* The cached addresses serve for as long as the process's code stays the same. */
static void find_code(struct follower *follower)
{
    const struct traced_process *process =
        &follower->recording->processes.items[follower->life->process];
    if (process == follower->process && follower->time < follower->code_valid_until)
        return;
    follower->process = process;
    follower->has_guessed_code = false;
    follower->code_valid_until = traced_process_next_change(process, follower->time);
    follower->version++;
}

void follower_begin(struct follower *follower, const struct trace_segment *segment,
                    struct decoded_segment *out)
{
    out->steps.count = out->stints.count = 0;
    follower->segment = segment;
    follower->out = out;
    /* An answer that was not exact must not depend on which segment this decoded before. */
    if (follower->has_guessed_code || segment->time < follower->time)
        follower->process = NULL;
    follower->span_bytes = (struct bytes){0};
    follower->time = segment->time;
    follower->order = (struct trace_order){0};
    follower->missed_code = false;
    follower_change_unit(follower, segment->tid);
    if (segment->follows_loss)
        follower_gap(follower, GAP_LOST);
}

static int compare_stints(const void *left, const void *right)
{
    const struct stint *a = left;
    const struct stint *b = right;
    if (a->order.time != b->order.time)
        return COMPARE(a->order.time, b->order.time);
    return a->order.position != b->order.position ? COMPARE(a->order.position, b->order.position)
                                                  : COMPARE(a->first_step, b->first_step);
}

void follower_end(struct follower *follower)
{
    struct decoded_segment *out = follower->out;
    vec_foreach (stint, &out->stints)
        stint->step_count =
            (stint < vec_last(&out->stints) ? stint[1].first_step : out->steps.count) -
            stint->first_step;
    if (follower->segment->is_formatted)
        vec_sort(&out->stints, compare_stints);
}

void follower_change_unit(struct follower *follower, int32_t tid)
{
    follower->life = NULL;
    follower->arrival = NULL;
    follower_set_tid(follower, tid);
}

void follower_set_time(struct follower *follower, uint64_t time)
{
    if (time <= follower->time)
        return;
    follower->time = follower->order.time = time;
    if (follower_is_following(follower))
        mark_time(follower);
    /* Threads change in the kernel, where the trace is paused or cannot be followed. */
    else if (time >= follower->life_valid_until)
        find_thread(follower);
    find_code(follower);
}

void follower_set_tid(struct follower *follower, int32_t tid)
{
    follower->tid = tid;
    find_thread(follower);
    find_code(follower);
}

void follower_set_instruction_set(struct follower *follower, enum instruction_set set)
{
    follower->version += set != follower->set;
    follower->set = set;
}

static struct code_origin find_origin(struct follower *follower, uint64_t runtime_address)
{
    const struct trace_recording *recording = follower->recording;
    const struct machine *machine = recording->machine;
    const struct generated_code *code =
        trace_generated_code(recording, follower->process, runtime_address, follower->time);
    const struct mapping *mapping =
        traced_process_mapping(follower->process, runtime_address, follower->time);
    struct code_origin origin = {
        .module = runtime_address >> 63 ? machine->kernel : machine->unmapped,
        .file_offset = runtime_address,
        .runtime_address = runtime_address,
        .set = follower->set,
    };
    if (mapping) {
        origin.module = mapping->module;
        origin.file_offset = runtime_address - mapping->runtime_address + mapping->file_offset;
    }
    const bool is_file =
        mapping && (origin.module->kind == MODULE_FILE || origin.module->kind == MODULE_VDSO);
    const bool is_patched = id_map_get(&recording->patched_modules, origin.module->id) != NO_ID;
    origin.is_linked = is_file && !is_patched;
    follower->has_guessed_code |=
        !origin.is_linked ||
        mapping != address_space_find(follower->process->space, runtime_address, follower->time);
    if (code && (!is_file ||
                 (is_patched && code->time <= follower->time && code->time >= mapping->mapped_at)))
        origin.generated = code->bytes;
    return origin;
}

struct bytes follower_code(struct follower *follower, uint64_t runtime_address)
{
    const struct code_span cached = {follower->span_runtime_address, follower->span_bytes};
    const struct bytes known = code_span_from(cached, runtime_address);
    if (known.size && follower->span_version == follower->version &&
        id_map_get(&follower->process->code_by_address, runtime_address) == NO_ID)
        return known;
    const struct code_origin origin = find_origin(follower, runtime_address);
    const struct code_span span =
        origin.generated.size ? (struct code_span){origin.file_offset, origin.generated}
                              : code_graph_span(follower->graph, origin.module, origin.file_offset);
    follower->span_version = follower->version;
    follower->span_runtime_address = runtime_address - (origin.file_offset - span.file_offset);
    follower->span_bytes = span.bytes;
    return code_span_from(span, origin.file_offset);
}

const struct cached_target *follower_resolve(struct follower *follower, struct cached_target *entry,
                                             const struct code_block *from,
                                             uint64_t runtime_address)
{
    const struct code_origin origin = find_origin(follower, runtime_address);
    const struct code_block *to = code_graph_block(follower->graph, &origin);
    if (!to)
        return NULL;
    const struct arrival *arrival = code_graph_arrival(follower->graph, from, to);
    *entry = (struct cached_target){.from = from,
                                    .runtime_address = runtime_address,
                                    .version = follower->version,
                                    .link = path_link_read(&arrival->link),
                                    .bias = runtime_address - to->address,
                                    .arrival = arrival};
    return entry;
}

bool follower_arrive(struct follower *follower, uint64_t runtime_address)
{
    if (!follower_is_following(follower) && follower->time >= follower->life_valid_until)
        follower_set_tid(follower, follower->tid);
    const struct code_block *from = follower->last;
    const struct cached_target *entry =
        follower_target(follower, from, from ? from->key : 0, runtime_address);
    if (!entry) {
        const bool has_code = follower_code(follower, runtime_address).size;
        follower_gap(follower, has_code ? GAP_DAMAGE : GAP_MISSING_CODE);
        return false;
    }
    /* The thread may have run on another CPU meanwhile. */
    if (!follower->last && (follower->segment->cpu >= 0 || follower->segment->is_formatted))
        start_stint(follower);
    if (!follower->last)
        mark_time(follower);
    if (follower->marks_bias && (!follower->last || entry->bias != follower->bias))
        add_mark(follower, &bias_mark, entry->bias);
    follower->arrival = entry->arrival;
    follower->bias = entry->bias;
    follower->last = NULL;
    follower->is_in_gap = false;
    return true;
}

static const struct code_path *run_path(struct follower *follower, const struct code_path *path)
{
    vec_push(&follower->out->steps, (union step){.path = path});
    follower->arrival = NULL;
    follower->last = path->last;
    return path;
}

const struct code_path *follower_run_block(struct follower *follower)
{
    return run_path(follower, code_graph_single(follower->graph, follower->arrival));
}

void follower_run_until(struct follower *follower, uint64_t runtime_address)
{
    const uint64_t size = runtime_address - (follower->arrival->to->address + follower->bias);
    run_path(follower, code_graph_partial(follower->graph, follower->arrival, size));
}

void follower_run_range(struct follower *follower, uint64_t start, uint64_t end)
{
    const struct code_block *last = follower->last;
    const bool may_branch = last && last->flow != FLOW_NEXT && last->flow != FLOW_FAR;
    if (last && !may_branch && start != last->address + follower->bias + last->size)
        follower_stop(follower);
    do {
        if (!follower_arrive(follower, start))
            return;
        if (end - start < follower->arrival->to->size) {
            follower_run_until(follower, end);
            return;
        }
        start += follower_run_block(follower)->last->size;
    } while (start < end);
}

void follower_stop(struct follower *follower)
{
    if (!follower_is_following(follower))
        return;
    add_mark(follower, &stop_mark, 0);
    follower->arrival = NULL;
    follower->last = NULL;
}

void follower_gap(struct follower *follower, enum gap_cause cause)
{
    if (!follower->is_in_gap || cause != GAP_MISSING_CODE)
        add_mark(follower, &gap_mark, cause);
    follower->is_in_gap = true;
    follower->missed_code |= cause == GAP_MISSING_CODE;
    follower->arrival = NULL;
    follower->last = NULL;
}
