/* The part of the view of probes that is about single calls. */
#pragma once

#include "cli/terminal/terminal.h"
#include "cli/views/view.h"

/* A time, or "< BOUND" if it is too short to measure. */
struct short_text corrected_time_text(struct corrected_time time);

extern const char *const CAUSE_NAMES[CAUSE_KINDS];

void print_call_durations(const struct view *view);
void print_slow_calls(const struct view *view, const struct probe_totals *totals);

/* Writes the percentiles and "slowest", which are null and empty if no call was timed. */
void write_slow_calls(struct json_writer *json, const struct view *view,
                      const struct probe_totals *totals);

/* Appends where a cause's time went, such as "usleep < flush_log", within about `width` columns. */
void append_call_cause(byte_buffer *out, const struct view *view, const struct slow_call *call,
                       const struct call_cause *cause, size_t width);
