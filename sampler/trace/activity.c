#include "sampler/trace/activity.h"

#include "formats/perf/auxtrace.h"
#include "formats/perf/sideband.h"
#include "sampler/events/rings.h"

void trace_activity_free(struct trace_activity *activity)
{
    vec_foreach (rest, &activity->rests)
        buffer_free(rest);
    vec_free(&activity->rests);
}

static bool has_code(struct trace_activity *activity, uint32_t area, struct bytes trace)
{
    if (!activity->has_code)
        return true;
    while (activity->rests.count <= area)
        vec_push(&activity->rests, (byte_buffer){0});
    buffer_append(&activity->rests.items[area], trace.data, trace.size);
    return activity->has_code(&activity->rests.items[area]);
}

void trace_activity_observe(struct trace_activity *activity, struct bytes records)
{
    struct cursor cursor = cursor_over(records);
    for (struct bytes record;
         !activity->has_seen_code && (record = perf_record_next(&cursor)).size;) {
        struct perf_auxtrace head;
        if (perf_record_header(record).type == PERF_TOOL_AUXTRACE &&
            perf_auxtrace_parse(record, &head) && head.size)
            activity->has_seen_code =
                has_code(activity, head.buffer, cursor_bytes(&cursor, head.size));
    }
    if (activity->has_seen_code)
        trace_activity_free(activity);
}
