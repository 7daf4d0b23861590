/* The views of `tracer report`. Each prints rows to stdout, and borrows all that it is given. */
#pragma once

#include "cli/analysis.h"
#include "core/analysis/report.h"
#include "formats/json.h"

struct view {
    const struct analysis *analysis;
    const struct profile *profile;
    const struct report *report;
    size_t row_limit;   /* for tables; zero for the view's default */
    double min_percent; /* as the report was asked for */
    size_t width;       /* of the terminal, in columns */
};

/* What ran, how it was sampled, and what is missing. */
void print_summary(const struct view *view);
void print_target(const struct view *view); /* only its first line */
void summary_append_paragraphs(const struct view *view,
                               byte_buffer *out); /* the rest, a line each */

/* The target, and a paragraph by one of the next three. */
void print_introduction(const struct view *view,
                        void (*describe)(const struct view *view, byte_buffer *out));
void describe_allocations(const struct view *view, byte_buffer *out);
void describe_compilations(const struct view *view, byte_buffer *out);
void describe_pauses(const struct view *view, byte_buffer *out);

void print_cost_table(const struct view *view);
void print_hottest_path(const struct view *view);
void print_longest_waits(const struct view *view);
void print_call_tree(const struct view *view);
void print_dispatch(const struct view *view);

void print_json(const struct view *view);
/* The members "name", "language", "signature" and, for a folded function, "aliases". */
void write_function_names(struct json_writer *json, const struct profile_function *function);
void write_dispatch_json(struct json_writer *json, const struct view *view);

static inline const struct profile_event *view_event(const struct view *view)
{
    return selection_event(&view->analysis->selection);
}

static inline uint64_t view_weight(const struct view *view)
{
    return view->report->summary.totals.weight;
}

#define DISTORTION_WARNING                                                                        \
    "Shares of time are distorted, as each hit of a probe adds microseconds to the code that it " \
    "is "                                                                                         \
    "in; record without probes to measure time."

/* Whether probes are likely to account for a hundredth of the sampled time, or more. */
static inline bool view_is_distorted(const struct view *view)
{
    const uint64_t least_hit_ns = 1500;
    const struct profile_event *event = view_event(view);
    const uint64_t hits = view->profile->probes.hits.count;
    return hits && !event->is_probe && event->stacks != STACKS_TRACED &&
           100 * least_hit_ns * probe_log_scale(&view->profile->probes, hits) >=
               (event->unit == UNIT_NANOSECONDS ? view_weight(view) : view->profile->duration_ns);
}

static inline bool view_is_traced(const struct view *view)
{
    return view_event(view)->stacks == STACKS_TRACED;
}
