#include "cli/browser/scene.h"

#include "cli/terminal/terminal.h"
#include "core/base/text.h"

enum {
    WORDING_WIDTH = 240 /* which bounds the names within sentences */
};

struct filters filters_copy(const struct filters *filters)
{
    struct filters copy = *filters;
    vec_detach(&copy.query.threads);
    vec_detach(&copy.query.focused);
    vec_detach(&copy.query.hidden);
    return copy;
}

void filters_free(struct filters *filters)
{
    vec_free(&filters->query.threads);
    vec_free(&filters->query.focused);
    vec_free(&filters->query.hidden);
}

/* Wall-clock time passes evenly, so its part on the CPU is what shows activity. */
static uint32_t active_event(const struct selection *selection)
{
    const struct profile *profile = &selection->profile;
    for (uint32_t i = 0; selection_event(selection)->time == TIME_WALL && i < profile->events.count;
         i++)
        if (profile->events.items[i].unit == UNIT_NANOSECONDS &&
            profile->events.items[i].time == TIME_ON_CPU)
            return i;
    return selection->event;
}

/* A count is of a moment, but a time lasts as long as its weight. */
static void add_slices(struct activity *activity, const struct selection *selection,
                       uint64_t origin_time)
{
    const uint32_t id = active_event(selection);
    const struct profile_event *event = &selection->profile.events.items[id];
    vec_foreach (slice, &selection->profile.timeline) {
        if (slice->event != id || slice->time == 0)
            continue;
        const uint64_t end_ns = slice->time - MIN_OF(slice->time, origin_time);
        const uint64_t length_ns = event->unit == UNIT_NANOSECONDS ? slice->weight : 0;
        activity_add(activity, end_ns - MIN_OF(end_ns, length_ns), end_ns, (double)slice->weight);
    }
}

/* A failure leaves the strip empty: the thread, say, may be known only within the range. */
static void add_all_slices(struct scene *scene, uint64_t origin_time)
{
    struct query query = scene->filters.query;
    query.time = (struct time_range){0};
    query.hidden = query.roles.outlined = (string_vec){0};
    query.frames = FRAMES_MIXED;
    CLEANUP(notices_free) struct notices repeated = {0};
    CLEANUP(selection_free) struct selection selection;
    struct error ignored;
    if (selection_make(&selection, scene->stage->whole, &query, &repeated, &ignored))
        add_slices(&scene->activity, &selection, origin_time);
}

static void measure_activity(struct scene *scene)
{
    const struct selection *selection = &scene->analysis.selection;
    const struct analyzer *analyzer = scene->analysis.analyzer;
    const struct time_range range = scene->filters.query.time;
    scene->duration_ns = scene->stage->whole->duration_ns;
    if (selection_event(selection)->stacks == STACKS_TRACED) {
        scene->duration_ns = selection->profile.trace.has_time ? scene->duration_ns : 0;
        scene->activity = *analyzer_trace_activity(analyzer);
        return;
    }
    const uint64_t origin_time = analyzer_origin_time(analyzer);
    add_slices(&scene->activity_within, selection, origin_time + range.from_ns);
    if (range.is_set)
        add_all_slices(scene, origin_time);
    else
        scene->activity = scene->activity_within;
}

static char *describe_totals(const struct view *view)
{
    const struct profile_event *event = view_event(view);
    const struct profile_totals *totals = &view->report->summary.totals;
    AUTO_BUFFER byte_buffer text = {0};
    buffer_printf(&text, "%s %s%s",
                  (event->unit == UNIT_NANOSECONDS ? duration_text
                   : event->unit == UNIT_BYTES     ? size_text
                                                   : count_text)(totals->weight)
                      .text,
                  event->unit == UNIT_COUNT ? "" : "of ", event->name);
    if (totals->samples)
        buffer_printf(&text, " (%s %s%s)", count_text(totals->samples).text,
                      event->is_probe ? "hit" : "sample", plural(totals->samples));
    if (percent_of(totals->truncated_weight, totals->weight) >= 1)
        buffer_printf(&text, ", %.0f%% truncated",
                      percent_of(totals->truncated_weight, totals->weight));
    if (view->profile->lost)
        buffer_printf(&text, ", %s lost", count_text(view->profile->lost).text);
    return xstrdup(buffer_text(&text));
}

struct scene *scene_create(struct stage *stage, const struct filters *filters, struct error *error)
{
    struct scene *scene = xcalloc(1, sizeof *scene);
    scene->stage = stage;
    scene->filters = filters_copy(filters);
    struct analysis *analysis = &scene->analysis;
    *analysis = *stage->analysis;
    analysis->notices = (struct notices){0};
    analysis->query = scene->filters.query;
    analysis->time_range = filters->time_range;
    if (!analyzer_select(analysis->analyzer, &analysis->query, &analysis->selection, error)) {
        scene_destroy(scene);
        return NULL;
    }
    scene->base = analyzer_profile(analysis->analyzer, &analysis->query);
    call_graph_init(&scene->graph, scene_profile(scene), analysis->selection.event);
    measure_activity(scene);
    const struct view view = scene_usual_view(scene, VIEW_FUNCTIONS);
    scene->totals = describe_totals(&view);
    AUTO_BUFFER byte_buffer options = {0};
    if (analysis->query.event)
        buffer_printf(&options, " --event %s", analysis->query.event);
    analysis_append_filters(analysis, &options);
    scene->options = xstrdup(buffer_text(&options));
    return scene;
}

void scene_destroy(struct scene *scene)
{
    if (!scene)
        return;
    for (size_t i = 0; i < ARRAY_COUNT(scene->reports); i++) {
        if (scene->reports[i])
            report_free(scene->reports[i]);
        free(scene->reports[i]);
    }
    call_graph_free(&scene->graph);
    selection_free(&scene->analysis.selection);
    filters_free(&scene->filters);
    free(scene->totals);
    free(scene->options);
    free(scene);
}

double scene_share(const struct scene *scene, uint64_t weight)
{
    return percent_of(weight, scene->reports[VIEW_FUNCTIONS]->summary.totals.weight);
}

struct view scene_view(struct scene *scene, enum view_kind kind, struct error *error)
{
    /* The complete report of functions is the one that spares the hottest path. */
    const struct report_request request = {.kind = kind,
                                           .dispatch.roles = &scene->analysis.query.roles,
                                           .is_complete = kind == VIEW_FUNCTIONS,
                                           .site_limit = EVERY_ROW};
    struct report report;
    if (!scene->reports[kind]) {
        if (report_build(&report, &scene->analysis.selection, &request, error))
            scene->reports[kind] = xcopy(&report, sizeof report);
        else
            report_free(&report);
    }
    return (struct view){.analysis = &scene->analysis,
                         .profile = scene_profile(scene),
                         .report = scene->reports[kind],
                         .width = WORDING_WIDTH};
}

struct view scene_usual_view(struct scene *scene, enum view_kind kind)
{
    struct error impossible;
    const struct view view = scene_view(scene, kind, &impossible);
    if (!view.report)
        abort();
    return view;
}
