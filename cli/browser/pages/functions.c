/* The hottest functions and lines, and one function with its callers and callees. */
#include "cli/browser/pages/pages.h"

enum {
    FIRST_CALLERS = 5
};

#define COST_COLUMNS                                                                \
    COLUMNS_OF(SHARE_COLUMN("Self"), SHARE_COLUMN("Total"),                         \
               OPTIONAL_COLUMN("Calls", COLUMN_COUNT), FUNCTION_COLUMN("Function"), \
               OPTIONAL_COLUMN("Module", COLUMN_TEXT), SOURCE_COLUMN)

static uint32_t add_cost(struct page *page, uint32_t parent, const struct scene *scene,
                         const struct cost_row *cost, enum link_kind kind, bool is_of_line)
{
    const struct profile *profile = scene_profile(scene);
    const struct profile_frame *frame = &profile->frames.items[cost->frame];
    const struct profile_function *function = profile_function_of(profile, cost->frame);
    const uint32_t row = page_add(page, parent,
                                  is_of_line ? link_to_frame(kind, profile, cost->frame)
                                             : link_to_function(kind, profile, frame->function),
                                  CELLS(NUMBER(scene_share(scene, cost->self)),
                                        NUMBER(scene_share(scene, cost->total)),
                                        NUMBER(kind == LINK_SOURCE && is_of_line ? 0 : cost->calls),
                                        TEXT(function->shown_name), TEXT(function->module),
                                        is_of_line ? PLACE(frame->file, frame->line)
                                                   : definition_cell(profile, cost->frame)));
    describe_function_row(page_row(page, row), profile, cost);
    return row;
}

struct page *functions_page(struct scene *scene, const struct link *link, struct error *error)
{
    (void)link, (void)error;
    struct page *page = page_create(COST_COLUMNS);
    vec_foreach (cost, &scene_usual_view(scene, VIEW_FUNCTIONS).report->functions)
        add_cost(page, ROOT_ROW, scene, cost, LINK_FUNCTION, false);
    return page;
}

struct work_column {
    enum work_kind kind;
    const char *title;
    uint64_t weight;
};

static int compare_work_columns(const void *left, const void *right)
{
    const struct work_column *a = left;
    const struct work_column *b = right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->kind, b->kind);
}

static struct page *user_lines_page(const struct scene *scene, const user_lines *lines)
{
    const struct profile *profile = scene_profile(scene);
    const uint64_t *all = scene->analysis.selection.work.of;
    struct work_column parts[] = {{WORK_DISPATCH, "Dispatch", all[WORK_DISPATCH]},
                                  {WORK_GC, "GC", all[WORK_GC]},
                                  {WORK_COMPILE, "Compile", all[WORK_COMPILE]},
                                  {WORK_ALLOCATION, "Alloc", all[WORK_ALLOCATION]},
                                  {WORK_LIBRARY, "Native", all[WORK_LIBRARY]}};
    enum {
        PARTS = ARRAY_COUNT(parts)
    };
    /* A narrow screen loses the last ones. */
    qsort(parts, PARTS, sizeof *parts, compare_work_columns);
    struct page_column columns[MAX_PAGE_COLUMNS] = {
        SHARE_COLUMN("Share"), [PARTS + 1] = FUNCTION_COLUMN("Your code"), SOURCE_COLUMN};
    for (size_t i = 0; i < PARTS; i++)
        columns[i + 1] = OPTIONAL_COLUMN(parts[i].title, COLUMN_SHARE);
    struct page *page = page_create(columns);
    page->other_form = "all lines";
    page_say(page, "Your lines, each with all that libraries and the runtime did for it.");
    vec_foreach (line, lines) {
        const struct profile_function *function = &profile->functions.items[line->function];
        struct link link = link_to_function(LINK_SOURCE, profile, line->function);
        link.file = line->file;
        link.line = line->line;
        struct cell cells[MAX_PAGE_COLUMNS] = {
            NUMBER(scene_share(scene, line->weight)),
            [PARTS + 1] = TEXT(line->has_variants ? function->name : function->shown_name),
            PLACE(line->file, line->line)};
        for (size_t i = 0; i < PARTS; i++)
            cells[i + 1] = NUMBER(scene_share(scene, line->work.of[parts[i].kind]));
        page_add(page, ROOT_ROW, link, cells);
    }
    return page;
}

struct page *lines_page(struct scene *scene, const struct link *link, struct error *error)
{
    (void)error;
    const user_lines *own = &scene_usual_view(scene, VIEW_FUNCTIONS).report->user_lines;
    if (own->count && !link->is_flipped)
        return user_lines_page(scene, own);
    struct page *page = page_create(COST_COLUMNS);
    page->title = own->count ? "All lines" : NULL;
    page->other_form = own->count ? "your lines" : NULL;
    vec_foreach (cost, &scene_usual_view(scene, VIEW_LINES).report->rows)
        add_cost(page, ROOT_ROW, scene, cost, LINK_SOURCE, true);
    return page;
}

static void add_neighbours(struct page *page, const struct scene *scene, cost_rows *rows,
                           bool are_callers)
{
    uint32_t heading = ROOT_ROW;
    for (size_t i = 0; i < rows->count; i++) {
        if (i == 0)
            heading = page_add_heading(page, ROOT_ROW,
                                       are_callers ? "Callers, by the line of the call"
                                                   : "Callees, by their cost under it");
        /* So that the callees are in sight as well. */
        if (are_callers && i == FIRST_CALLERS && rows->count > i + 1) {
            heading =
                page_add_heading(page, ROOT_ROW, page_text(page, "%zu more", rows->count - i));
            page_row(page, heading)->is_open = false;
        }
        add_cost(page, heading, scene, &rows->items[i], LINK_FUNCTION, are_callers);
    }
    vec_free(rows);
}

struct page *function_page(struct scene *scene, const struct link *link, struct error *error)
{
    (void)error;
    const struct profile *profile = scene_profile(scene);
    vec_foreach (cost, &scene_usual_view(scene, VIEW_FUNCTIONS).report->functions) {
        const struct profile_function *function = profile_function_of(profile, cost->frame);
        if (!link_is_to(link, function))
            continue;
        struct page *page = page_create(COST_COLUMNS);
        page->title = function->shown_name;
        say_if_folded(page, scene);
        add_cost(page, page_add_heading(page, ROOT_ROW, "The function"), scene, cost, LINK_SOURCE,
                 false);
        struct neighbours neighbours =
            call_graph_neighbours(&scene->graph, profile->frames.items[cost->frame].function);
        add_neighbours(page, scene, &neighbours.callers, true);
        add_neighbours(page, scene, &neighbours.callees, false);
        return page;
    }
    return absent_page(link);
}
