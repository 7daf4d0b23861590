#include "cli/browser/pages/pages.h"

#include "core/base/text.h"

static const struct {
    page_builder *build;
    const char *title;
} kinds[] = {
    [LINK_FUNCTIONS] = {functions_page, "Functions"},
    [LINK_TREE] = {tree_page, "Tree"},
    [LINK_FLAME] = {tree_page, "Flame"},
    [LINK_LINES] = {lines_page, "Lines"},
    [LINK_DISPATCH] = {dispatch_page, "Dispatch"},
    [LINK_HANDLERS] = {handlers_page, "Handlers"},
    [LINK_COMPILE] = {compile_page, "Compile"},
    [LINK_PAUSES] = {pauses_page, "Pauses"},
    [LINK_ALLOCATIONS] = {allocations_page, "Allocs"},
    [LINK_PROBES] = {probes_page, "Probes"},
    [LINK_SUMMARY] = {summary_page, "Summary"},
    [LINK_FUNCTION] = {function_page, "Calls"},
    [LINK_SITE] = {site_page, "Targets"},
    [LINK_PROBE] = {probe_page, "Probe"},
    [LINK_SOURCE] = {source_page, "Source"},
    [LINK_CODE] = {code_page, "Instructions"},
    [LINK_THREADS] = {threads_page, "Choose a thread"},
    [LINK_EVENTS] = {events_page, "Choose an event"},
    [LINK_HELP] = {help_page, "Keys"},
};

struct page *page_for(struct scene *scene, const struct link *link, struct error *error)
{
    struct page *page = kinds[link->kind].build(scene, link, error);
    if (!page)
        return NULL;
    page->title = page->title ?: kinds[link->kind].title;
    if (page->layout != LAYOUT_TEXT && page->rows.count == 1)
        page_say(page, "Nothing to show: %s.",
                 scene_share(scene, 1) > 0 ? "none was seen"
                                           : analysis_why_empty(&scene->analysis));
    return page;
}

static bool has_tab(struct scene *scene, enum link_kind tab)
{
    const struct profile *whole = scene->stage->whole;
    switch (tab) {
    case LINK_HANDLERS: {
        const struct report *report = scene_usual_view(scene, VIEW_DISPATCH).report;
        vec_foreach (entry, &report->digest.entries)
            if (entry->interpreter)
                return true;
        return report->handler_costs.count;
    }
    case LINK_COMPILE:
        return whole->compilations.spans.count;
    case LINK_PAUSES:
        return whole->pauses.was_watched;
    case LINK_ALLOCATIONS:
        return probe_log_has(&whole->probes, PROBE_ALLOCATOR);
    case LINK_PROBES:
        return probe_log_has(&whole->probes, PROBE_FUNCTION) ||
               probe_log_has(&whole->probes, PROBE_USDT);
    default:
        return true;
    }
}

const char *tab_title(struct scene *scene, enum link_kind tab)
{
    return has_tab(scene, tab) ? kinds[tab].title : NULL;
}

struct page *absent_page(const struct link *link)
{
    struct page *page = page_create(NULL);
    page_say(page, "Nothing of %s passes the filters; u takes back the last.", link->name ?: "it");
    return page;
}

void say_if_folded(struct page *page, const struct scene *scene)
{
    if (scene_profile(scene)->trace.has_folded_recursion)
        page_say(page, "There were so many stacks that repeated calls are folded.");
}

struct link link_to_period(struct page *page, struct time_range range, const char *thread)
{
    AUTO_FREE char *text = time_range_text(range, FEWEST_DIGITS);
    return (struct link){
        .kind = LINK_CHOOSE_TIME, .thread = thread, .time_range = page_text(page, "%s", text)};
}

struct cell definition_cell(const struct profile *profile, uint32_t frame_id)
{
    const struct profile_frame *frame = &profile->frames.items[frame_id];
    const struct profile_function *function = profile_function_of(profile, frame_id);
    return !function->file || (!function->line && frame->line)
               ? PLACE(frame->file, frame->line)
               : PLACE(function->file, function->line);
}

void describe_function_row(struct row *row, const struct profile *profile,
                           const struct cost_row *cost)
{
    const struct profile_function *function = profile_function_of(profile, cost->frame);
    row->note = cost->is_inlined ? " [inlined]" : NULL;
    row->tint = !*function->module                              ? TINT_MARKER
                : text_starts_with(function->module, "[kernel") ? TINT_KERNEL
                : function->language                            ? TINT_LANGUAGE
                : function->runtime                             ? TINT_LIBRARY
                                                                : TINT_NATIVE;
}
