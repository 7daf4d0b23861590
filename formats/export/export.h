/* Writes one event of a profile for other tools. The caller owns `out`, and checks it for errors.
 */
#pragma once

#include "core/base/notices.h"
#include "core/profile/profile.h"

#include <stdio.h>

struct export_request {
    const struct profile *profile;
    uint32_t event;
    FILE *out;
    struct notices *notices;
    bool is_inverted; /* for a flame graph: it starts from the leaves */
};

/* A profile for each thread, in time order. Needs the timeline. */
void export_speedscope(const struct export_request *request);

/* Lines of "root;...;leaf WEIGHT". */
void export_folded(const struct export_request *request);

/* A gzipped protocol buffer, with lines, inlined frames and build IDs. */
void export_pprof(const struct export_request *request);

/* Trace Event JSON, with a track for each thread. Needs the timeline. */
void export_perfetto(const struct export_request *request);

/* A flame graph that needs no other file. */
void export_svg(const struct export_request *request);

/* The same as a web page. */
void export_html(const struct export_request *request);

/* LLVM's sample profile, as text. This and the next need the flow. */
void export_llvm(const struct export_request *request);

/* BOLT's .fdata, for a flow of one module. */
void export_bolt(const struct export_request *request);
