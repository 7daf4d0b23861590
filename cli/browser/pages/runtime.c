/* What a runtime did for the program: compilations, pauses and allocations. */
#include "cli/browser/pages/pages.h"

#include "core/base/text.h"

static struct link link_to_line(const char *file, uint32_t line)
{
    return (struct link){.kind = file ? LINK_SOURCE : LINK_NONE, .file = file, .line = line};
}

static const char *method_name(const struct compiled_method *method)
{
    return method->signature ?: method->name ?: UNKNOWN_NAME;
}

static void add_methods(struct page *page, const struct compile_report *report)
{
    vec_foreach (row, &report->rows) {
        const struct compile_trigger *trigger = &row->trigger;
        const uint64_t own_ns = compile_own_ns(&row->times);
        page_add(page, ROOT_ROW,
                 trigger->file ? link_to_line(trigger->file, trigger->line)
                               : link_to_line(row->method.file, row->method.line),
                 CELLS(NUMBER(percent_of(own_ns, report->totals.inclusive_ns)), NUMBER(own_ns),
                       NUMBER(row->times.own_ns[COMPILE_INFERENCE]),
                       NUMBER(row->times.own_ns[COMPILE_CODEGEN]), TEXT(method_name(&row->method)),
                       TEXT(trigger->function), PLACE(trigger->file, trigger->line)));
    }
}

static void add_compile_tree(struct page *page, const struct compile_report *report)
{
    uint32_t last = ROOT_ROW;
    vec_foreach (node, &report->tree) {
        while (page_row(page, last)->depth > node->depth)
            last = page_row(page, last)->parent;
        const bool is_line = node->trigger.function;
        const struct link link = is_line ? link_to_line(node->trigger.file, node->trigger.line)
                                         : link_to_line(node->method.file, node->method.line);
        last = page_add(
            page, last, link,
            CELLS(NUMBER(percent_of(node->times.inclusive_ns, report->totals.inclusive_ns)),
                  NUMBER(node->times.inclusive_ns), NUMBER(node->times.own_ns[COMPILE_INFERENCE]),
                  NUMBER(node->times.own_ns[COMPILE_CODEGEN]),
                  TEXT(is_line ? node->trigger.shown_name
                               : page_text(page, "compile %s", method_name(&node->method))),
                  TEXT(NULL), PLACE(link.file, link.line)));
    }
    if (page->cursor)
        page_open_hottest_path(page, page->cursor);
}

struct page *compile_page(struct scene *scene, const struct link *link, struct error *error)
{
    const struct view view = scene_view(scene, VIEW_COMPILE, error);
    if (!view.report)
        return NULL;
    const bool is_tree = link->is_flipped;
    struct page *page = page_create(COLUMNS_OF(
        SHARE_COLUMN("Share"), COLUMN(is_tree ? "Total" : "Own", COLUMN_TIME),
        OPTIONAL_COLUMN("Inference", COLUMN_TIME), OPTIONAL_COLUMN("Codegen", COLUMN_TIME),
        MAIN_COLUMN(is_tree ? "Your lines, and what they had compiled" : "Method"),
        OPTIONAL_COLUMN("Set off by", COLUMN_FUNCTION),
        COLUMN(is_tree ? "Source" : "At", COLUMN_PLACE)));
    page->title = is_tree ? "Compile, by your lines" : NULL;
    page->other_form = is_tree ? "by method" : "by your lines";
    AUTO_BUFFER byte_buffer text = {0};
    describe_compilations(&view, &text);
    page_say(page, "%s", buffer_text(&text));
    (is_tree ? add_compile_tree : add_methods)(page, &view.report->compilations);
    return page;
}

struct page *pauses_page(struct scene *scene, const struct link *link, struct error *error)
{
    (void)link;
    const struct view view = scene_view(scene, VIEW_PAUSES, error);
    if (!view.report)
        return NULL;
    const struct pause_report *report = &view.report->pauses;
    struct page *page =
        page_create(COLUMNS_OF(COLUMN("Pause", COLUMN_TIME), COLUMN("At", COLUMN_TIME),
                               OPTIONAL_COLUMN("Thread", COLUMN_LABEL), COLUMN("Kind", COLUMN_TEXT),
                               FUNCTION_COLUMN("Set off by"), SOURCE_COLUMN));
    AUTO_BUFFER byte_buffer text = {0};
    describe_pauses(&view, &text);
    page_say(page, "%s", buffer_text(&text));
    vec_foreach (row, &report->longest) {
        const struct pause *pause = row->pause;
        const struct time_range range = {true, pause->start_ns,
                                         pause->start_ns + pause->duration_ns + 1};
        page_add(page, ROOT_ROW, link_to_period(page, range, NULL),
                 CELLS(NUMBER(pause->duration_ns), NUMBER(pause->start_ns),
                       NUMBER(view.profile->threads.items[pause->thread].tid),
                       TEXT(page_text(page, "%s", report->kinds[pause->kind].name)),
                       TEXT(row->trigger.shown_name), PLACE(row->trigger.file, row->trigger.line)));
    }
    return page;
}

static uint32_t add_allocation(struct page *page, uint32_t parent, const struct profile *profile,
                               const struct allocation_row *row, uint64_t all_bytes)
{
    const bool has_site = row->frame != NO_ID && row->type;
    const struct link link =
        has_site ? link_to_frame(LINK_SOURCE, profile, row->frame) : (struct link){0};
    const char *type = row->type ?: page_text(page, "[%s]", work_title(row->work));
    return page_add(page, parent, link,
                    CELLS(NUMBER(percent_of(row->all.bytes, all_bytes)), NUMBER(row->all.bytes),
                          NUMBER(row->all.count), TEXT(has_site ? link.name : type),
                          TEXT(has_site && parent == ROOT_ROW ? type : NULL),
                          PLACE(link.file, link.line)));
}

struct page *allocations_page(struct scene *scene, const struct link *link, struct error *error)
{
    const struct view view = scene_view(scene, VIEW_ALLOCATIONS, error);
    if (!view.report)
        return NULL;
    const bool is_by_type = link->is_flipped;
    const struct allocations *sites = &view.report->allocations_by_line;
    struct page *page = page_create(COLUMNS_OF(
        SHARE_COLUMN("Share"), COLUMN("Bytes", COLUMN_BYTES), COLUMN("Count", COLUMN_COUNT),
        FUNCTION_COLUMN(is_by_type ? "Type, and its sites" : "Site"),
        OPTIONAL_COLUMN("Type", COLUMN_TEXT), SOURCE_COLUMN));
    page->title = is_by_type ? "Allocs, by type" : NULL;
    page->other_form = is_by_type ? "by site" : "by type";
    AUTO_BUFFER byte_buffer text = {0};
    describe_allocations(&view, &text);
    page_say(page, "%s", buffer_text(&text));
    CLEANUP(id_map_free) struct id_map rows_by_type = {0};
    for (size_t i = 0; is_by_type && i < view.report->allocations_by_type.rows.count; i++) {
        const struct allocation_row *row = &view.report->allocations_by_type.rows.items[i];
        id_map_put(&rows_by_type, (uintptr_t)row->type,
                   add_allocation(page, ROOT_ROW, view.profile, row, sites->bytes));
    }
    vec_foreach (row, &sites->rows) {
        const uint32_t parent =
            is_by_type ? id_map_get(&rows_by_type, (uintptr_t)row->type) : ROOT_ROW;
        if (parent != NO_ID && (row->type || !is_by_type))
            add_allocation(page, parent, view.profile, row, sites->bytes);
    }
    return page;
}
