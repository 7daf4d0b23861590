/* A recording's branch trace on its way into a profile. It owns all that it makes on the way. */
#pragma once

#include "symbolize/trace/collect.h"

struct trace_analysis {
    struct trace_recording *recording;
    const struct load_options *options;
    struct code_graph *graph;
    struct builder builder;
    struct collector *collector;
};

/* Whether the recording has a trace of a kind that tracer decodes. If not, it may say why. */
bool trace_is_decodable(const struct trace_recording *recording, struct notices *notices);

/* Decodes, and adds the locations that are to be named. The analysis must not move afterwards. */
void trace_analysis_start(struct trace_analysis *analysis, struct trace_recording *recording,
                          const struct load_options *options, struct locations *locations);

/* Adds the trace's event and costs, and frees the analysis. */
void trace_analysis_finish(struct trace_analysis *analysis, const struct frame_range *frames_of,
                           struct profile *profile, struct notices *notices);

/* Names the binaries through which a decoded trace could not be followed. */
void trace_report_missing_code(const struct machine *machine, const struct code_graph *graph,
                               struct notices *notices);
