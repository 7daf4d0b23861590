#include "cli/views/extent.h"

#include "cli/terminal/terminal.h"

#include <inttypes.h>

static void describe_periods(const struct profile_extent *extent, byte_buffer *out)
{
    const size_t count = extent->periods.count;
    if (count == 0) {
        buffer_append_text(out, "The recording holds no period of the run.");
        return;
    }
    buffer_printf(out, "%s %s", extent->is_snapshot ? "Snapshot of" : "Recorded for",
                  duration_text(extent_recorded_ns(extent)).text);
    if (count > 1)
        buffer_printf(out, " in %s periods", count_text(count).text);
    buffer_printf(out, ", from %.3f s to %.3f s of the run.",
                  (double)(extent->skipped_ns + extent->periods.items[0].from_ns) / NS_PER_SECOND,
                  (double)(extent->skipped_ns + vec_last(&extent->periods)->to_ns) / NS_PER_SECOND);
}

static void describe_trigger(const struct view *view, const struct trigger_call *call,
                             byte_buffer *out)
{
    if (!call->duration_ns) {
        buffer_printf(out, " It ends at the first call of %s, in thread %d.", call->function,
                      call->tid);
        return;
    }
    buffer_printf(out, " It ends with a call of %s that took %s, in thread %d", call->function,
                  duration_text(call->duration_ns).text, call->tid);
    if (call->start_ns < 0)
        buffer_append_text(out, "; a larger --snapshot=SIZE would hold its start");
    else if (!view_is_traced(view))
        buffer_printf(out, "; to see only that: --time %" PRIu64 "us,%" PRIu64 "us",
                      (uint64_t)call->start_ns / 1000,
                      ((uint64_t)call->start_ns + call->duration_ns) / 1000 + 1);
    buffer_append_u8(out, '.');
}

void describe_extent(const struct view *view, byte_buffer *out)
{
    const struct profile_extent *extent = &view->profile->extent;
    if (extent->is_excerpt)
        describe_periods(extent, out);
    if (extent->is_excerpt && extent->trigger.function)
        describe_trigger(view, &extent->trigger, out);
}

static void write_trigger(struct json_writer *json, const struct trigger_call *call)
{
    if (!call->function) {
        json_write_text(json, "trigger", NULL);
        return;
    }
    json_write_object_start(json, "trigger");
    json_write_text(json, "function", call->function);
    json_write_u64(json, "tid", (uint32_t)call->tid);
    if (call->start_ns < 0)
        json_write_text(json, "start_ns", NULL);
    else
        json_write_u64(json, "start_ns", (uint64_t)call->start_ns);
    json_write_u64(json, "duration_ns", call->duration_ns);
    json_write_object_end(json);
}

void write_extent_json(struct json_writer *json, const struct profile_extent *extent)
{
    if (extent->counted)
        json_write_u64(json, "counted", extent->counted);
    if (!extent->is_excerpt)
        return;
    json_write_object_start(json, "extent");
    json_write_bool(json, "snapshot", extent->is_snapshot);
    json_write_u64(json, "skipped_ns", extent->skipped_ns);
    json_write_u64(json, "recorded_ns", extent_recorded_ns(extent));
    json_write_array_start(json, "periods");
    vec_foreach (period, &extent->periods) {
        json_write_object_start(json, NULL);
        json_write_u64(json, "from_ns", period->from_ns);
        json_write_u64(json, "to_ns", period->to_ns);
        json_write_object_end(json);
    }
    json_write_array_end(json);
    write_trigger(json, &extent->trigger);
    json_write_object_end(json);
}
