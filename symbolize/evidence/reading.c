#include "symbolize/evidence/reading.h"

#include "core/base/limits.h"
#include "formats/perf/extent_marks.h"
#include "formats/perf/record.h"
#include "formats/perf/sideband.h"
#include "symbolize/evidence/shards.h"

#include <inttypes.h>

/* Sources add their events to a profile in this order. */
static const struct evidence_source *const known_sources[] = {
    &sample_source, &branch_stack_source, &branch_log_source, &wait_source,   &probe_source,
    &trace_source,  &compilation_source,  &pause_source,      &extent_source,
};

struct reading {
    struct evidence *evidence;
    const open_sources *sources;
    struct shards *shards; /* NULL for one job */
    uint64_t lost_in_rings;
    uint64_t lost_by_final_count;
    uint64_t damaged;
    struct perf_record first_damaged; /* only its place lasts */
    uint64_t next_progress;
};

open_sources sources_open(struct evidence *evidence)
{
    open_sources sources = {0};
    for (size_t i = 0; i < ARRAY_COUNT(known_sources); i++) {
        void *state = known_sources[i]->open(evidence);
        if (state)
            vec_push(&sources, (struct open_source){known_sources[i], state});
    }
    return sources;
}

void sources_close(open_sources *sources)
{
    vec_foreach (source, sources)
        source->kind->close(source->state);
    vec_free(sources);
}

void *sources_find(const open_sources *sources, const struct evidence_source *kind)
{
    vec_foreach (source, sources)
        if (source->kind == kind)
            return source->state;
    return NULL;
}

static const struct open_source *owner_of(const open_sources *sources, uint32_t file_event)
{
    vec_foreach (source, sources)
        if (source->kind->owns_event && source->kind->owns_event(source->state, file_event))
            return source;
    return NULL;
}

static bool pass_sample(const struct reading *reading, const struct perf_timed_record *timed)
{
    struct evidence *evidence = reading->evidence;
    const struct open_source *owner = owner_of(reading->sources, timed->event);
    struct sharded_sample *sharded = shards_take(reading->shards, timed, !owner);
    const struct perf_event_attr *attr = &evidence->file->metadata.events.items[timed->event].attr;
    struct perf_sample parsed;
    if (!sharded && !perf_sample_parse(attr, timed->record.bytes, &parsed))
        return false;
    const struct perf_sample *sample = sharded ? &sharded->sample : &parsed;
    evidence_note_time(evidence, sample->id.time);
    const struct taken_sample taken = {
        .unwinding = unwind_request_for(
            &evidence->locations, machine_space(&evidence->machine, sample->id.pid), attr, sample),
        .file_event = timed->event,
        .early = sharded ? &sharded->early : NULL,
    };
    if (owner)
        return owner->kind->take_sample(owner->state, &taken);
    bool is_sound = true;
    vec_foreach (source, reading->sources)
        if (source->kind->take_sample && !source->kind->owns_event)
            is_sound &= source->kind->take_sample(source->state, &taken);
    return is_sound;
}

static void count_losses(struct reading *reading, const struct perf_timed_record *timed)
{
    const uint32_t type = timed->record.type;
    if (type == PERF_RECORD_LOST)
        reading->lost_in_rings += perf_lost_count(timed->record.bytes);
    /* Without a time, it is perf's closing count of what the rings have reported already. */
    if (type == PERF_RECORD_LOST_SAMPLES)
        *(timed->id.time ? &reading->evidence->lost : &reading->lost_by_final_count) +=
            perf_lost_count(timed->record.bytes);
    reading->evidence->throttled += type == PERF_RECORD_THROTTLE;
}

static bool pass_record(struct reading *reading, const struct perf_timed_record *timed)
{
    if (shards_hold_over(reading->shards, timed))
        return true;
    if (!machine_apply(&reading->evidence->machine, timed))
        return false;
    count_losses(reading, timed);
    bool is_sound = true;
    vec_foreach (source, reading->sources)
        if (source->kind->take_record)
            is_sound &= source->kind->take_record(source->state, timed);
    struct extent_mark mark;
    if (timed->record.type == PERF_RECORD_TEXT_POKE &&
        extent_mark_parse(timed->record.bytes, &mark) && mark.kind == EXTENT_ENDS)
        vec_foreach (source, reading->sources)
            if (source->kind->end_period)
                source->kind->end_period(source->state);
    return is_sound && (timed->record.type != PERF_RECORD_SAMPLE || pass_sample(reading, timed));
}

static void report_progress(struct reading *reading, const struct perf_order *order)
{
    const struct evidence *evidence = reading->evidence;
    const uint64_t done = perf_order_bytes_read(order);
    if (!evidence->options.progress || done < reading->next_progress)
        return;
    reading->next_progress = done + 64 * KIB;
    evidence->options.progress("reading the recording", done, perf_file_size(evidence->file));
}

/* One record can stand for thousands of each of these. NULL if none is beyond its limit. */
static const char *find_excess(const struct evidence *evidence)
{
    const uint64_t allowance = item_allowance(perf_file_size(evidence->file));
    return evidence->raw_stacks.nodes.count > allowance  ? "frames in different stacks"
           : evidence->machine.mapping_count > allowance ? "mappings"
           : evidence->sample_count > allowance          ? "samples"
                                                         : NULL;
}

static void pass_records(struct reading *reading, struct perf_order *order)
{
    const struct evidence *evidence = reading->evidence;
    for (const struct perf_timed_record *timed; (timed = perf_order_next(order));) {
        report_progress(reading, order);
        const struct perf_coming coming = perf_order_peek(order);
        if (coming.count && !shards_are_ahead(reading->shards))
            perf_record_fetch_ahead(coming.items->record.bytes);
        if (!pass_record(reading, timed) && reading->damaged++ == 0)
            reading->first_damaged = timed->record;
        if (find_excess(evidence)) {
            notices_add(evidence->notices,
                        "%s has more %s than the limit for a file of its size; the records after "
                        "offset %" PRIu64 " are ignored",
                        timed->record.file_name, find_excess(evidence), timed->record.file_offset);
            return;
        }
    }
}

void evidence_read(struct evidence *evidence, const open_sources *sources)
{
    struct reading reading = {.evidence = evidence, .sources = sources};
    struct notices *notices = evidence->notices;
    evidence->reader = perf_reader_create(evidence->file, notices);
    struct perf_order *order =
        perf_order_create(evidence->reader, evidence->file, evidence->threads, notices);
    reading.shards = shards_create(evidence, order);
    pass_records(&reading, order);
    shards_destroy(reading.shards);
    vec_foreach (line, &evidence->machine.scripts.notices)
        notices_add(notices, "%s", *line);
    perf_order_destroy(order);
    perf_reader_destroy(evidence->reader);
    evidence->reader = NULL;
    evidence->lost += MAX_OF(reading.lost_in_rings, reading.lost_by_final_count);
    if (reading.damaged)
        notices_add(
            notices, "%s: %" PRIu64 " damaged records are ignored; the first is at offset %" PRIu64,
            reading.first_damaged.file_name, reading.damaged, reading.first_damaged.file_offset);
    vec_foreach (source, sources)
        if (source->kind->end_reading)
            source->kind->end_reading(source->state);
}
