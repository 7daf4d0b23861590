#include "symbolize/load.h"

#include "core/limits.h"
#include "formats/perf/sideband.h"
#include "symbolize/binaries.h"
#include "symbolize/branch_stacks.h"
#include "symbolize/events.h"
#include "symbolize/jit/wrappers.h"
#include "symbolize/listing.h"
#include "symbolize/probes/hits.h"
#include "symbolize/resolve.h"
#include "symbolize/trace/analysis.h"
#include "symbolize/trace/branches.h"
#include "symbolize/waits.h"

#include <inttypes.h>

struct loader {
    struct perf_file *file;
    const struct load_options *options;
    struct profile *profile;
    struct perf_reader *reader;
    struct machine machine;
    struct locations locations;
    struct stack_table raw_stacks;
    struct trace_recording trace;
    struct branch_counter branches;
    struct waits waits;
    struct probe_reader probes;
    u32_vec unwound;
    u32_vec previous_path; /* the last sample's stacks, from its root in */

    bool has_samples;
    uint64_t first_sample_time;
    struct id_map counter_index; /* by event ID */
    u64_vec counter_values;
    uint64_t lost_in_rings;
    uint64_t lost_by_final_count;
    uint64_t total_weight;
    uint64_t sample_count;
    uint64_t damaged;
    uint64_t first_damage_offset;
    uint64_t next_progress_offset;
};

/* Consecutive samples share most of their outer frames, which then need no hashing. */
static uint32_t intern_unwound(struct loader *loader)
{
    const size_t depth = loader->unwound.count;
    u32_vec *path = &loader->previous_path;
    size_t level = 0;
    while (level < depth && level < path->count &&
           loader->raw_stacks.nodes.items[path->items[level]].item ==
               loader->unwound.items[depth - 1 - level])
        level++;
    vec_resize(path, depth);
    for (; level < depth; level++)
        path->items[level] =
            stack_table_push(&loader->raw_stacks, level ? path->items[level - 1] : EMPTY_STACK,
                             loader->unwound.items[depth - 1 - level]);
    return *vec_last(path);
}

static bool is_in_time_range(struct loader *loader, uint64_t time)
{
    if (!loader->has_samples)
        loader->first_sample_time = time;
    loader->has_samples = true;
    const uint64_t elapsed = time - MIN_OF(time, loader->first_sample_time);
    loader->profile->duration_ns = MAX_OF(loader->profile->duration_ns, elapsed);
    return elapsed >= loader->options->from_ns && elapsed < loader->options->to_ns;
}

static uint64_t counter_increase(struct loader *loader, uint64_t event_id, uint64_t value)
{
    uint32_t index = id_map_get(&loader->counter_index, event_id);
    if (index == NO_ID) {
        index = (uint32_t)loader->counter_values.count;
        vec_push(&loader->counter_values, 0);
        id_map_put(&loader->counter_index, event_id, index);
    }
    const uint64_t before = loader->counter_values.items[index];
    loader->counter_values.items[index] = value;
    return value - MIN_OF(value, before);
}

static bool add_weight(struct loader *loader, const struct profile_slice *slice)
{
    if (slice->weight > MAX_TOTAL_WEIGHT - loader->total_weight)
        return false;
    loader->total_weight += slice->weight;
    loader->sample_count++;
    profile_add_sample(loader->profile, slice);
    return true;
}

/* Events here are the file's; merge_events() renumbers them. */
static bool add_sample(struct loader *loader, const struct perf_timed_record *timed)
{
    const struct perf_event_attr *attr = &loader->file->metadata.events.items[timed->event].attr;
    struct perf_sample sample;
    if (!perf_sample_parse(attr, timed->record.bytes, &sample))
        return false;
    /* A wait may start before the range, and reach into it. */
    const bool is_of_wait = waits_take_event(&loader->waits, timed->event);
    const bool is_wanted = is_in_time_range(loader, sample.id.time) || is_of_wait;
    struct profile_slice slice = {.event = timed->event,
                                  .cpu_number = (uint32_t)sample.id.cpu + 1,
                                  .weight = sample.period,
                                  .time = sample.id.time};
    const struct unwind_request request = {
        .locations = &loader->locations,
        .view = {machine_space(&loader->machine, sample.id.pid),
                 attr->sample_type & PERF_SAMPLE_TIME ? sample.id.time : UINT64_MAX},
        .arch = machine_arch(&loader->machine, attr),
        .attr = attr,
        .sample = &sample,
    };
    if (probe_reader_owns(&loader->probes, attr))
        return probe_reader_take_sample(&loader->probes, &request, is_wanted);
    if (is_wanted) {
        unwind_sample(&request, &loader->unwound);
        if (is_of_wait) {
            waits_trim_stack(&loader->locations, &loader->unwound);
            waits_set_stack(&loader->waits, sample.id.tid, intern_unwound(loader));
            return true;
        }
        slice.thread = machine_thread(&loader->machine, sample.id.pid, sample.id.tid);
        if (has_branch_call_stack(attr))
            branch_call_stack_apply(&request, &loader->unwound);
        else if (sample.branch_stack.size)
            branch_counter_add(&loader->branches, &request, &slice,
                               loader->options->roles.finds_dispatchers);
        slice.stack = intern_unwound(loader);
    }

    /* A leader that reads its group stands for a sample of each member. */
    size_t counters = 0;
    bool is_sound = true;
    for (uint64_t id, value; perf_sample_counter(attr, &sample, counters, &id, &value);
         counters++) {
        slice.event = perf_reader_event_by_id(loader->reader, id);
        slice.weight = counter_increase(loader, id, value);
        if (is_wanted && slice.event != NO_ID && slice.weight)
            is_sound &= add_weight(loader, &slice);
    }
    return is_wanted && counters == 0 ? add_weight(loader, &slice) : is_sound;
}

static bool apply_record(struct loader *loader, const struct perf_timed_record *timed)
{
    if (waits_follow(&loader->waits, timed))
        is_in_time_range(loader, timed->id.time);
    probe_reader_take_record(&loader->probes, timed, &loader->file->metadata);
    switch (timed->record.type) {
    case PERF_RECORD_SAMPLE:
        return add_sample(loader, timed);
    case PERF_RECORD_LOST:
        loader->lost_in_rings += perf_lost_count(timed->record.bytes);
        return true;
    case PERF_RECORD_LOST_SAMPLES:
        /* Without a time, it is perf's closing count of what the rings have reported already. */
        *(timed->id.time ? &loader->profile->lost : &loader->lost_by_final_count) +=
            perf_lost_count(timed->record.bytes);
        return true;
    case PERF_RECORD_THROTTLE:
        loader->profile->throttled++;
        return true;
    default:
        return machine_apply(&loader->machine, timed) &&
               trace_recording_apply(&loader->trace, timed);
    }
}

/* Records come in time order, and so only roughly in the file's. */
static void report_progress(struct loader *loader, uint64_t file_offset)
{
    if (!loader->options->progress || file_offset < loader->next_progress_offset)
        return;
    loader->next_progress_offset = file_offset + 64 * KIB;
    loader->options->progress("reading the recording", file_offset, loader->file->data_end);
}

/* One record can stand for thousands of each of these. NULL if none is beyond its limit. */
static const char *find_excess(const struct loader *loader)
{
    const uint64_t allowance = item_allowance(loader->file->contents.size);
    return loader->raw_stacks.nodes.count > allowance  ? "frames in different stacks"
           : loader->machine.mapping_count > allowance ? "mappings"
           : loader->sample_count > allowance          ? "samples"
                                                       : NULL;
}

static void read_records(struct loader *loader, struct notices *notices)
{
    loader->reader = perf_reader_create(loader->file, notices);
    if (loader->options->jobs > 1)
        perf_reader_expand_ahead(loader->reader);
    struct perf_order *order = perf_order_create(loader->reader, loader->file, notices);
    for (const struct perf_timed_record *timed; (timed = perf_order_next(order));) {
        report_progress(loader, timed->record.file_offset);
        if (!apply_record(loader, timed) && loader->damaged++ == 0)
            loader->first_damage_offset = timed->record.file_offset;
        if (find_excess(loader)) {
            notices_add(notices,
                        "%s has more %s than the limit for a file of its size; the records after "
                        "offset %" PRIu64 " are ignored",
                        loader->file->name, find_excess(loader), timed->record.file_offset);
            break;
        }
    }
    if (loader->machine.has_full_space)
        notices_add(notices, "a process has more than %d mappings of code; the rest have no names",
                    MAX_LIVE_MAPPINGS);
    perf_order_destroy(order);
    perf_reader_destroy(loader->reader);
    loader->profile->lost += MAX_OF(loader->lost_in_rings, loader->lost_by_final_count);
    if (loader->damaged)
        notices_add(notices,
                    "%s: %" PRIu64 " damaged records are ignored; the first is at offset %" PRIu64,
                    loader->file->name, loader->damaged, loader->first_damage_offset);
}

/* Only now, because a pipe may name its events late. Equal costs join when stacks are replaced. */
static void merge_events(const struct trace_recording *trace, struct profile *profile)
{
    const struct perf_metadata *metadata = &trace->file->metadata;
    AUTO_FREE uint32_t *merged = events_describe(metadata, profile);
    vec_foreach (cost, &profile->costs) {
        cost->event = merged[cost->event];
        profile->events.items[cost->event].is_hidden = false;
    }
    vec_foreach (slice, &profile->timeline)
        slice->event = merged[slice->event];
    vec_foreach (branch, &profile->branches)
        branch->event = merged[branch->event];
    for (size_t i = 0; i < metadata->events.count; i++) {
        const struct perf_event_attr *attr = &metadata->events.items[i].attr;
        if (has_branch_call_stack(attr))
            profile->events.items[merged[i]].stacks = STACKS_BRANCH_RECORDS;
        if (trace->kind && attr->type == (trace->pt.pmu_type ?: trace->etm.pmu_type))
            profile->events.items[merged[i]].is_hidden = true;
    }
}

/* Samples and a trace share their locations, so that each is named once. */
static void name_stacks(struct loader *loader, struct notices *notices)
{
    struct trace_analysis trace;
    const struct branch_visitor *visitor = loader->options->branch_visitor;
    const bool is_decodable = trace_is_decodable(&loader->trace, notices);
    const bool has_trace = is_decodable && !visitor;
    if (is_decodable && visitor)
        trace_visit_branches(loader->file, loader->options, *visitor, notices);
    if (has_trace)
        trace_analysis_start(&trace, &loader->trace, loader->options, &loader->locations);

    AUTO_FREE bool *is_wanted = xcalloc(loader->locations.all.count, sizeof *is_wanted);
    for (size_t stack = 1; stack < loader->raw_stacks.nodes.count; stack++)
        is_wanted[loader->raw_stacks.nodes.items[stack].item] = true;
    if (has_trace)
        collector_mark_locations(trace.collector, is_wanted);
    AUTO_FREE struct frame_range *frames_of =
        resolve_locations(&loader->locations, is_wanted, loader->options, loader->profile, notices);
    const size_t named_count = loader->locations.all.count;
    binaries_describe(&loader->locations, frames_of, loader->options, loader->profile);
    resolve_stacks(&loader->raw_stacks, frames_of, loader->profile);
    const char *listed = loader->options->listed;
    AUTO_FREE bool *is_listed = listed ? mark_listed_frames(loader->profile, listed) : NULL;
    if (has_trace)
        collector_keep_apart(trace.collector, is_listed);
    if (has_trace)
        trace_analysis_finish(&trace, frames_of, loader->profile, notices);
    if (listed)
        list_functions(&loader->locations, frames_of, named_count, loader->options,
                       loader->profile);
    if (loader->machine.jit.has_julia || loader->machine.jit.files.count)
        profile_fold_wrappers(loader->profile);
}

void profile_load(struct profile *profile, struct perf_file *file,
                  const struct load_options *options, struct notices *notices)
{
    profile_init(profile);
    profile->keeps_timeline = options->keep_timeline;
    struct loader loader = {.file = file, .options = options, .profile = profile};
    machine_init(&loader.machine, profile,
                 (struct module_sources){&file->metadata, options->symfs, .jobs = options->jobs});
    jit_table_init(&loader.machine.jit, file, notices);
    locations_init(&loader.locations, &loader.machine);
    stack_table_init(&loader.raw_stacks);
    loader.trace = (struct trace_recording){.file = file, .machine = &loader.machine};
    loader.branches = (struct branch_counter){.profile = profile, .raw_stacks = &loader.raw_stacks};
    waits_init(&loader.waits, &loader.machine, &file->metadata);

    loader.probes = (struct probe_reader){.profile = profile,
                                          .locations = &loader.locations,
                                          .raw_stacks = &loader.raw_stacks,
                                          .options = options};
    probe_reader_init(&loader.probes, file, notices);

    read_records(&loader, notices);
    probe_reader_finish(&loader.probes);
    profile->target = target_describe(&file->metadata, &profile->strings);
    merge_events(&loader.trace, profile);
    waits_add_costs(&loader.waits, options, loader.first_sample_time);
    name_stacks(&loader, notices);
    if (options->inspect)
        options->inspect(options->inspect_context, &loader.machine);
    waits_add_wall_clock(&loader.waits);
    probes_publish(profile);

    trace_recording_free(&loader.trace);
    branch_counter_free(&loader.branches);
    waits_free(&loader.waits);
    probe_reader_free(&loader.probes);
    vec_free(&loader.unwound);
    vec_free(&loader.previous_path);
    vec_free(&loader.counter_values);
    id_map_free(&loader.counter_index);
    stack_table_free(&loader.raw_stacks);
    locations_free(&loader.locations);
    machine_free(&loader.machine);
}
