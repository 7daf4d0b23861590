/*
 * The way from a recording to answers. An analyzer reads the file once and stays open. It keeps the
 * evidence, the modules, and all that it has worked out, so a later question costs only what is new
 * in it. It is for one thread at a time.
 *
 * The one thing that may be done twice is the decoding of a branch trace, whose every step cannot
 * be kept: for other roles of functions, another time, or a detail that nothing asked for before.
 */
#pragma once

#include "core/analysis/selection.h"
#include "formats/perf/file.h"
#include "symbolize/evidence/branch_log.h"
#include "symbolize/evidence/trace/branches.h"
#include "symbolize/options.h"

struct activity;
struct analyzer;
struct machine;

/* Borrows the file and the notices until it is closed. */
struct analyzer *analyzer_open(struct perf_file *file, struct analyzer_options options,
                               struct notices *notices);
void analyzer_close(struct analyzer *analyzer);

static inline void analyzer_close_indirect(struct analyzer **analyzer)
{
    analyzer_close(*analyzer);
}

#define AUTO_ANALYZER CLEANUP(analyzer_close_indirect)

/* Does the slow part of a query ahead. It also serves any that differs by having less detail. */
void analyzer_prepare(struct analyzer *analyzer, const struct query *query);

/* All events and threads, for the query's time and details; NULL if that was cancelled. */
const struct profile *analyzer_profile(struct analyzer *analyzer, const struct query *query);

/* Profiles last as long as the analyzer, or until they are left out here. Any may be NULL. */
void analyzer_keep_only(struct analyzer *analyzer, const struct profile *const *needed,
                        size_t count);

/* The caller frees the selection, even after a failure, and before it closes the analyzer. */
bool analyzer_select(struct analyzer *analyzer, const struct query *query,
                     struct selection *selection, struct error *error);

/* Gives back the memory that only speeds up later questions. Profiles stay as they are. */
void analyzer_shrink(struct analyzer *analyzer);

/* Also closes the binaries, for a caller that holds many recordings. It may then only be closed. */
void analyzer_retire(struct analyzer *analyzer);

/* The moment of the recording's clock from which queries count. */
uint64_t analyzer_origin_time(const struct analyzer *analyzer);

/* How busy a branch trace was when, once a query has had it decoded. */
const struct activity *analyzer_trace_activity(const struct analyzer *analyzer);

/* False if the recording has no trace that tracer decodes. */
bool analyzer_visit_branches(struct analyzer *analyzer, struct branch_visitor visitor);

/* These two need the option that keeps branch stacks. */
void analyzer_visit_branch_stacks(const struct analyzer *analyzer,
                                  struct branch_stack_visitor visitor);
const timed_mappings *analyzer_code_mappings(const struct analyzer *analyzer);

/* The recorded processes, and the modules with the files that questions have opened so far. */
struct machine *analyzer_machine(struct analyzer *analyzer);
