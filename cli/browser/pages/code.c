/* A function's source, and its instructions. */
#include "cli/browser/pages/pages.h"

#include "core/analysis/annotation.h"
#include "core/analysis/matching.h"
#include "core/base/text.h"
#include "core/profile/shown_names.h"

#include <inttypes.h>

enum {
    MAX_OPEN_TARGETS = 8,
    HOT_PERCENT = 1, /* of the function */
    TEXT_COLUMN = 3,
};

static const char *without_tabs(struct page *page, const char *text)
{
    AUTO_BUFFER byte_buffer expanded = {0};
    append_without_tabs(&expanded, text);
    return string_pool_intern(&page->texts, buffer_text(&expanded));
}

static void add_targets(struct page *page, uint32_t parent, const struct profile *profile,
                        const struct dispatch_site *site)
{
    vec_foreach (target, &site->targets) {
        struct cell cells[MAX_PAGE_COLUMNS] = {0};
        cells[page->main_column] =
            TEXT(page_text(page, "-> %5.1f%%  %s", percent_of(target->weight, site->weight),
                           shown_name_at(profile, target->frame, target->name)));
        const uint32_t row = page_add(
            page, parent,
            site->stays_in_frame ? link_to_frame(LINK_SOURCE, profile, target->frame)
                                 : link_to_function(LINK_SOURCE, profile,
                                                    profile->frames.items[target->frame].function),
            cells);
        page_row(page, row)->style = STYLE_GOOD;
    }
    page_row(page, parent)->is_open = page_row(page, parent)->children.count <= MAX_OPEN_TARGETS;
}

struct source_lister {
    struct page *page;
    struct scene *scene;
    uint32_t function; /* or NO_ID */
    const cost_rows *lines;
    const struct report *dispatch;
    uint64_t weight; /* of the function */
};

static const struct profile_frame *frame_of(const struct source_lister *lister,
                                            const struct cost_row *cost)
{
    return &scene_profile(lister->scene)->frames.items[cost->frame];
}

static bool is_own(const struct source_lister *lister, const struct cost_row *cost)
{
    return frame_of(lister, cost)->function == lister->function;
}

static void add_line_handlers(const struct source_lister *lister, uint32_t parent,
                              const struct profile_frame *frame)
{
    const handler_uses *uses =
        handlers_of_line(&lister->dispatch->handler_costs, scene_profile(lister->scene),
                         frame->function, frame->line);
    for (size_t i = 0; uses && i < uses->count; i++) {
        const struct handler_use *use = &uses->items[i];
        const uint32_t row = page_add(
            lister->page, parent, (struct link){0},
            CELLS(NUMBER(scene_share(lister->scene, use->self)),
                  NUMBER(scene_share(lister->scene, use->cost)),
                  [TEXT_COLUMN] = TEXT(page_text(lister->page, "in %s", use->handler->name))));
        page_row(lister->page, row)->style = STYLE_GOOD;
    }
}

/* `cost` and `text` may be NULL. */
static uint32_t add_line(const struct source_lister *lister, uint32_t line, const char *text,
                         const struct cost_row *cost)
{
    struct page *page = lister->page;
    const struct profile *profile = scene_profile(lister->scene);
    const bool is_script = cost && frame_of(lister, cost)->kind == FRAME_SCRIPT;
    const struct cost_row figures = cost ? *cost : (struct cost_row){0};
    const uint32_t id =
        page_add(page, ROOT_ROW,
                 cost ? link_to_frame(is_script ? LINK_NONE : LINK_CODE, profile, cost->frame)
                      : (struct link){0},
                 CELLS(NUMBER(scene_share(lister->scene, figures.self)),
                       NUMBER(scene_share(lister->scene, figures.total)), NUMBER(line),
                       TEXT(without_tabs(page, text ?: " "))));
    const bool is_other = cost && lister->function != NO_ID && !is_own(lister, cost);
    page_row(page, id)->style = is_other ? STYLE_FAINT : STYLE_PLAIN;
    page_row(page, id)->is_hot =
        cost && !is_other && figures.total >= lister->weight / (100 / HOT_PERCENT);
    if (is_script)
        add_line_handlers(lister, id, frame_of(lister, cost));
    return id;
}

static int compare_lines(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* Where functions share a line, it has the figures of the one that was asked for, or the heaviest.
 */
static void find_line_costs(const struct source_lister *lister, const char *file,
                            struct id_map *costs, u32_vec *lines)
{
    for (uint32_t i = 0; i < lister->lines->count; i++) {
        const struct cost_row *cost = &lister->lines->items[i];
        const uint32_t line = frame_of(lister, cost)->line;
        if (!text_equal(frame_of(lister, cost)->file, file) || line == 0)
            continue;
        const uint32_t known = id_map_get(costs, line);
        if (known == NO_ID)
            vec_push(lines, line);
        if (known == NO_ID || is_own(lister, cost) ||
            (!is_own(lister, &lister->lines->items[known]) &&
             cost->total > lister->lines->items[known].total))
            id_map_put(costs, line, i);
    }
}

static void add_file(const struct source_lister *lister, const char *file, uint32_t wanted_line)
{
    struct page *page = lister->page;
    const struct profile *profile = scene_profile(lister->scene);
    struct source_cache *sources = &lister->scene->stage->sources;
    CLEANUP(id_map_free) struct id_map costs = {0};
    CLEANUP(id_map_free) struct id_map rows = {0};
    u32_vec lines = {0};
    find_line_costs(lister, file, &costs, &lines);
    if (!source_cache_line(sources, file, 1))
        page_say(page, "Cannot find %s; --source-dir DIR says where to look.", file);
    for (uint32_t line = 1; source_cache_line(sources, file, line); line++)
        if (id_map_get(&costs, line) == NO_ID)
            vec_push(&lines, line);
    vec_sort(&lines, compare_lines);
    vec_foreach (line, &lines) {
        const uint32_t cost = id_map_get(&costs, *line);
        const uint32_t row = add_line(lister, *line, source_cache_line(sources, file, *line),
                                      cost == NO_ID ? NULL : &lister->lines->items[cost]);
        id_map_put(&rows, *line, row);
        page->cursor = *line <= wanted_line ? row : page->cursor;
    }
    vec_free(&lines);
    vec_foreach (site, &lister->dispatch->dispatch.sites) {
        const struct profile_frame *frame = &profile->frames.items[site->frame];
        if (frame->function == lister->function && text_equal(frame->file, file) &&
            id_map_get(&rows, frame->line) != NO_ID)
            add_targets(page, id_map_get(&rows, frame->line), profile, site);
    }
}

struct page *source_page(struct scene *scene, const struct link *link, struct error *error)
{
    const struct profile *profile = scene_profile(scene);
    struct source_lister lister = {.scene = scene,
                                   .function = link_find_function(link, profile),
                                   .lines = &scene_usual_view(scene, VIEW_LINES).report->rows,
                                   .dispatch = scene_usual_view(scene, VIEW_DISPATCH).report};
    const struct cost_row *hottest = NULL;
    vec_foreach (cost, lister.lines) {
        if (!is_own(&lister, cost) || !frame_of(&lister, cost)->file ||
            !frame_of(&lister, cost)->line)
            continue;
        lister.weight = MAX_OF(lister.weight, cost->total);
        hottest = hottest && hottest->total >= cost->total ? hottest : cost;
    }
    const bool is_placed = link->file && (link->line || !link->identity);
    if (!is_placed && !hottest)
        return code_page(scene, link, error);
    const char *file = is_placed ? link->file : frame_of(&lister, hottest)->file;
    struct page *page = lister.page =
        page_create(COLUMNS_OF(SHARE_COLUMN("Self"), SHARE_COLUMN("Total"),
                               COLUMN("Line", COLUMN_LABEL), MAIN_COLUMN("Source")));
    page->title = path_base_name(file);
    page->keeps_order = true;
    if (source_cache_line(&scene->stage->sources, file, 1))
        page_say(page, "%s%s%s", link->name ?: "", link->name ? " in " : "", file);
    add_file(&lister, file, is_placed ? link->line : frame_of(&lister, hottest)->line);
    return page;
}

static void add_line_heading(struct page *page, struct scene *scene, const struct profile *profile,
                             uint32_t frame_id, const char *lead)
{
    const struct profile_frame *frame = &profile->frames.items[frame_id];
    if (!frame->file)
        return;
    const char *text = source_cache_line(&scene->stage->sources, frame->file, frame->line) ?: "";
    const uint32_t row =
        page_add_heading(page, ROOT_ROW,
                         page_text(page, "%s%s:%u  %s", lead, path_base_name(frame->file),
                                   frame->line, without_tabs(page, text + strspn(text, " \t"))));
    page_row(page, row)->style = STYLE_SOURCE;
    page_row(page, row)->link = link_to_frame(LINK_SOURCE, profile, frame_id);
}

static bool is_same_line(const struct profile *profile, uint32_t a, uint32_t b)
{
    const struct profile_frame *frames = profile->frames.items;
    return frames[a].file == frames[b].file && frames[a].line == frames[b].line;
}

/* `last` is NULL for the first. */
static void add_headings(struct page *page, struct scene *scene, const struct profile *profile,
                         const struct annotated_instruction *last,
                         const struct annotated_instruction *next)
{
    const bool starts = !last || last->piece != next->piece;
    if (starts && (last || next->outer_frame != next->frame))
        page_add_heading(page, ROOT_ROW,
                         page_text(page, "%s %s",
                                   next->outer_frame == next->frame ? "More of" : "Inlined into",
                                   profile_function_of(profile, next->outer_frame)->shown_name));
    const bool moves = starts || !is_same_line(profile, last->frame, next->frame) ||
                       (next->inner_frame == next->frame && last->inner_frame != last->frame);
    if (moves)
        add_line_heading(page, scene, profile, next->frame, "");
    if (next->inner_frame != next->frame &&
        (moves || !is_same_line(profile, last->inner_frame, next->inner_frame)))
        add_line_heading(page, scene, profile, next->inner_frame, "  ");
}

static uint32_t add_instruction(struct page *page, const struct scene *scene,
                                const struct profile *profile,
                                const struct annotated_instruction *instruction)
{
    const struct profile_event *event = selection_event(&scene->analysis.selection);
    const bool counts_runs = event->stacks == STACKS_TRACED && event->unit == UNIT_COUNT;
    const struct listed_instruction *code = instruction->code;
    const bool calls = code && code->target_frame != NO_ID;
    const struct link link =
        calls ? link_to_function(LINK_FUNCTION, profile,
                                 profile->frames.items[code->target_frame].function)
              : link_to_frame(LINK_NONE, profile, instruction->inner_frame);
    const uint32_t row = page_add(
        page, ROOT_ROW, link,
        CELLS(NUMBER(scene_share(scene, instruction->cost.self)),
              NUMBER(scene_share(scene, instruction->cost.total)),
              NUMBER(counts_runs ? instruction->cost.self : 0),
              TEXT(page_text(page, "%" PRIx64, annotated_address(profile, instruction))),
              TEXT(page_text(page, "%s%s%s", code ? code->text : "(its code is not at hand)",
                             calls ? "  " : "", calls ? link.name : ""))));
    if (instruction->site)
        add_targets(page, row, profile, instruction->site);
    return row;
}

/* The cursor goes to the link's instruction, else to the hottest of its line, else of all. */
static void add_instructions(struct page *page, struct scene *scene, const struct profile *profile,
                             const struct annotation *annotation, const struct link *link)
{
    const struct annotated_instruction *last = NULL;
    uint64_t best_cost = 0;
    int best_fit = -1;
    vec_foreach (instruction, &annotation->instructions) {
        add_headings(page, scene, profile, last, instruction);
        const uint32_t row = add_instruction(page, scene, profile, instruction);
        const uint64_t cost = instruction->cost.total;
        page_row(page, row)->is_hot = percent_of(cost, annotation->cost.total) >= HOT_PERCENT;
        const uint64_t start = profile->frames.items[instruction->inner_frame].link_address;
        const uint64_t size = instruction->code ? instruction->code->size : 1;
        const int fit =
            link->link_address && link->link_address - start < size
                ? 2
                : link->line && profile->frames.items[instruction->frame].line == link->line;
        if (fit > best_fit || (fit == best_fit && cost > best_cost)) {
            best_fit = fit;
            best_cost = cost;
            page->cursor = row;
        }
        last = instruction;
    }
}

struct page *code_page(struct scene *scene, const struct link *link, struct error *error)
{
    const uint32_t known = link_find_function(link, scene_profile(scene));
    if (known == NO_ID)
        return absent_page(link);
    AUTO_FREE char *pattern = pattern_for_name(scene_profile(scene)->functions.items[known].name);
    struct query query = scene->filters.query;
    query.details = DETAIL_SITES;
    query.listed = pattern;
    CLEANUP(selection_free) struct selection selection;
    if (!analyzer_select(scene->analysis.analyzer, &query, &selection, error))
        return NULL;
    const struct profile *profile = &selection.profile;
    const uint32_t function = link_find_function(link, profile);
    if (function == NO_ID)
        return absent_page(link);
    CLEANUP(dispatch_report_free) struct dispatch_report sites;
    report_find_sites(&sites, &selection,
                      (struct dispatch_options){.roles = &query.roles,
                                                .shows_linkage = true,
                                                .keeps_instructions_apart = true});
    CLEANUP(annotation_free) struct annotation annotation;
    annotation_build(&annotation, profile, selection.event, function, &sites);
    if (annotation.instructions.count == 0 || !*link->module) {
        error_set(error, ERROR_UNSUPPORTED, "%s has no instructions%s", link->name,
                  annotation.is_script ? ", as it is a script's" : "");
        return NULL;
    }
    struct page *page = page_create(COLUMNS_OF(
        SHARE_COLUMN("Self"), SHARE_COLUMN("Total"), OPTIONAL_COLUMN("Runs", COLUMN_COUNT),
        COLUMN("Address", COLUMN_LABEL), MAIN_COLUMN("Instruction")));
    page->keeps_order = true;
    page_say(page, "%s in %s: %.2f%% self, %.2f%% total%s", link->name, link->module,
             scene_share(scene, annotation.cost.self), scene_share(scene, annotation.cost.total),
             annotation.lines.count ? "" : ". For its source, build it with -g");
    add_instructions(page, scene, profile, &annotation, link);
    return page;
}
