/*
 * A recording under one choice of filters, with the reports that its pages have needed so far.
 * Making a scene or a report uses the analyzer, and so is for one thread at a time. What is made
 * does not change, and any thread may read it.
 */
#pragma once

#include "cli/views/view.h"
#include "core/analysis/call_graph.h"
#include "core/profile/activity.h"

/* It owns the lists of threads and of focused and hidden functions, but not their strings. */
struct filters {
    struct query query;
    const char *time_range; /* as typed, or NULL */
};

struct filters filters_copy(const struct filters *filters);
void filters_free(struct filters *filters);

/* What all scenes share. */
struct stage {
    struct analysis *analysis;   /* with the options that were given, and the analyzer */
    const struct profile *whole; /* of all the time */
    struct source_cache sources;
};

struct scene {
    struct stage *stage;
    struct filters filters;
    struct analysis analysis; /* as views want it. It owns only its selection */
    const struct profile *base;
    struct call_graph graph;
    struct report *reports[VIEW_PAUSES + 1];
    struct activity activity;        /* at all times */
    struct activity activity_within; /* from the start of the range, and so in finer steps */
    uint64_t duration_ns;            /* zero if it has no time */
    char *totals;                    /* these two are for its heading */
    char *options;
};

/* NULL after a failure. */
struct scene *scene_create(struct stage *stage, const struct filters *filters, struct error *error);
void scene_destroy(struct scene *scene);

static inline const struct profile *scene_profile(const struct scene *scene)
{
    return &scene->analysis.selection.profile;
}

/* Of the scene's whole weight, in percent. */
double scene_share(const struct scene *scene, uint64_t weight);

/* Builds the report unless it is there. The result has no report after a failure. */
struct view scene_view(struct scene *scene, enum view_kind kind, struct error *error);

/* The same for the kinds that every recording has. */
struct view scene_usual_view(struct scene *scene, enum view_kind kind);
