/* The periods that a recording holds, if it was paused or is a snapshot. */
#include "formats/perf/extent_marks.h"
#include "symbolize/evidence/source.h"

struct extent_reader {
    struct evidence *evidence;
    struct profile_extent extent;
    uint64_t start_time; /* the recorder's */
    uint64_t call_time;
    bool is_in_period;
};

static void *open_extent(struct evidence *evidence)
{
    struct extent_reader *reader = xcalloc(1, sizeof *reader);
    reader->evidence = evidence;
    return reader;
}

static void close_extent(void *state)
{
    vec_free(&((struct extent_reader *)state)->extent.periods);
    free(state);
}

static void take_edge(struct extent_reader *reader, bool begins, uint64_t time)
{
    struct profile_extent *extent = &reader->extent;
    if (begins == reader->is_in_period)
        return;
    reader->is_in_period = begins;
    evidence_note_time(reader->evidence, time);
    const uint64_t elapsed_ns = reader->evidence->duration_ns;
    if (begins)
        vec_push(&extent->periods, (struct recorded_period){elapsed_ns, elapsed_ns});
    else
        vec_last(&extent->periods)->to_ns = elapsed_ns;
}

static bool take_record(void *state, const struct perf_timed_record *timed)
{
    struct extent_reader *reader = state;
    struct profile_extent *extent = &reader->extent;
    struct extent_mark mark;
    if (timed->record.type != PERF_RECORD_TEXT_POKE ||
        !extent_mark_parse(timed->record.bytes, &mark))
        return true;
    extent->is_snapshot |= mark.kind == EXTENT_SNAPSHOT || mark.kind == EXTENT_TRIGGERED;
    if (mark.kind == EXTENT_STARTED) {
        extent->is_excerpt = true;
        reader->start_time = timed->id.time;
    } else if (mark.kind == EXTENT_BEGINS || mark.kind == EXTENT_ENDS) {
        take_edge(reader, mark.kind == EXTENT_BEGINS, timed->id.time);
    } else if (mark.kind == EXTENT_COUNTED) {
        extent->counted = mark.count;
    } else if (mark.kind == EXTENT_TRIGGERED) {
        reader->call_time = mark.call_time;
        extent->trigger = (struct trigger_call){
            .function = string_pool_intern(&reader->evidence->machine.strings, mark.function),
            .tid = timed->id.tid,
            .duration_ns = MIN_OF(mark.call_ns, INT64_MAX)};
    }
    return true;
}

/* The last period of an unfinished file lasts until its last sample. */
static void end_reading(void *state)
{
    struct extent_reader *reader = state;
    const uint64_t origin_ns = reader->evidence->origin_ns;
    take_edge(reader, false, origin_ns);
    reader->extent.skipped_ns = origin_ns - MIN_OF(origin_ns, reader->start_time);
    reader->extent.trigger.start_ns = (int64_t)(reader->call_time - origin_ns);
}

static void want_nothing(void *state, struct draft *draft)
{
    (void)state, (void)draft;
}

static void add_extent(void *state, struct draft *draft)
{
    struct profile_extent *extent = &draft->profile->extent;
    *extent = ((const struct extent_reader *)state)->extent;
    if (draft->query->time.is_set)
        extent->counted = 0;
}

const struct evidence_source extent_source = {
    .open = open_extent,
    .close = close_extent,
    .take_record = take_record,
    .end_reading = end_reading,
    .want = want_nothing,
    .add = add_extent,
};
