#include "cli/browser/picture.h"

#include "cli/browser/layouts.h"
#include "core/base/text.h"

enum {
    LEAST_WIDTH = 40,
    LEAST_HEIGHT = 10,
    FOOTER_HEIGHT = 2,
};

static const struct ink PLAIN = {0};
static const struct ink BOLD = {.style = STYLE_TITLE};
static const struct ink FAINT = {.style = STYLE_FAINT};

static struct area take_lines(struct area *area, size_t count)
{
    const struct area lines = {area->top, count, area->width};
    area->top += count;
    area->height -= count;
    return lines;
}

/* On a narrow screen the other tabs have only the first letters of their titles. */
static void draw_tabs(const struct browser *browser, struct area line)
{
    AUTO_BUFFER byte_buffer labels = {0};
    size_t start = 0, end = 0;
    for (int letters = 9; letters >= 0 && (!labels.count || labels.count > line.width); letters--) {
        labels.count = 0;
        for (size_t i = 0; i < browser->tabs.count; i++) {
            const char *title = browser->tabs.items[i].title;
            start = i == browser->tab ? labels.count : start;
            if (i < 10)
                buffer_printf(&labels, "%zu:", (i + 1) % 10);
            buffer_printf(&labels, "%.*s", i == browser->tab ? (int)strlen(title) : letters, title);
            end = i == browser->tab ? labels.count : end;
            buffer_append_text(&labels, i + 1 < browser->tabs.count ? " " : "");
        }
    }
    screen_put(line.top, 0, line.width, buffer_text(&labels), PLAIN);
    screen_put(line.top, start, end - start, buffer_text(&labels) + start,
               (struct ink){.style = STYLE_TITLE, .is_selected = true});
}

static void draw_totals(const struct browser *browser, struct area line)
{
    const struct scene *scene = browser->scene;
    AUTO_BUFFER byte_buffer text = {0};
    buffer_append_text(&text, scene->totals);
    if (browser->notice_count)
        buffer_printf(&text, ", %zu notice%s in Summary", browser->notice_count,
                      plural(browser->notice_count));
    const size_t x = screen_put(line.top, 0, line.width, buffer_text(&text), PLAIN) + 2;
    screen_fit(line.top, x, line.width - MIN_OF(x, line.width),
               scene_profile(scene)->target ?: scene->analysis.input, FIT_END, FAINT);
}

static void draw_trail(const struct browser *browser, struct area line)
{
    AUTO_BUFFER byte_buffer text = {0};
    const struct tab *tab = &browser->tabs.items[browser->tab];
    vec_foreach (visit, &tab->trail) {
        buffer_append_text(&text, text.count ? " > " : "");
        append_fitted(&text,
                      visit->page                 ? visit->page->title
                      : visit == tab->trail.items ? tab->title
                                                  : visit->link.name ?: ELLIPSIS,
                      line.width / 2, FIT_FUNCTION);
    }
    screen_fit(line.top, 0, line.width, buffer_text(&text), FIT_START, BOLD);
}

/* The selected row's text in full, and the figures for which there was no room. */
static void describe_cursor(const struct page *page, byte_buffer *out)
{
    if (page->cursor == ROOT_ROW || page_row(page, page->cursor)->heading)
        return;
    for (size_t i = 0; i < page->column_count; i++) {
        AUTO_BUFFER byte_buffer cell = {0};
        page_append_cell(page, page->cursor, i, &cell);
        const bool is_number = page->columns[i].kind < COLUMN_FUNCTION;
        const char *text = buffer_text(&cell) + strspn(buffer_text(&cell), " ");
        if (*text && (!is_number || !page->shows_column[i]))
            buffer_printf(out, "%s%s%s%s", out->count ? "  " : "",
                          is_number ? page->columns[i].title : "", is_number ? " " : "", text);
    }
}

static void draw_status(struct browser *browser, struct area line)
{
    AUTO_BUFFER byte_buffer text = {0};
    const bool is_typing = browser->mode == INPUT_SEARCH || browser->mode == INPUT_TIME;
    if (browser_is_waiting(browser)) {
        job_append_progress(&text);
    } else if (is_typing) {
        buffer_printf(&text, "%s%s_", browser->mode == INPUT_SEARCH ? "/" : "--time ",
                      buffer_text(&browser->typed));
    } else if (browser->mode == INPUT_STRIP) {
        AUTO_FREE char *range = strip_range_text(browser->scene, &browser->picker);
        buffer_printf(&text, "--time %s", range);
    } else {
        buffer_append_text(&text, buffer_text(&browser->remark));
    }
    const bool is_news = text.count;
    if (!is_news)
        describe_cursor(browser_visit(browser)->page, &text);
    screen_fit(line.top, 0, line.width, buffer_text(&text), is_typing ? FIT_START : FIT_END,
               is_news ? BOLD : FAINT);
}

static const char *enter_hint(const struct page *page)
{
    static const char *const hints[] = {
        [LINK_HANDLERS] = "handlers",    [LINK_FUNCTION] = "calls",
        [LINK_SITE] = "targets",         [LINK_PROBE] = "details",
        [LINK_SOURCE] = "source",        [LINK_CODE] = "instructions",
        [LINK_CHOOSE_THREAD] = "choose", [LINK_CHOOSE_EVENT] = "choose",
        [LINK_CHOOSE_TIME] = "only this"};
    const struct row *row = page_row(page, page->cursor);
    if (page->cursor == ROOT_ROW)
        return NULL;
    if (page->layout == LAYOUT_FLAME && page->zoom != page->cursor)
        return "zoom";
    return hints[row->link.kind] ?: !row_has_children(row) ? NULL : row->is_open ? "close" : "open";
}

struct hint {
    const char *key;
    const char *action; /* or NULL, for no hint */
};

/* As many as fit, and always the last two. */
static void draw_hints(const struct hint *hints, size_t count, struct area line)
{
    size_t reserved = 0;
    for (size_t i = count - MIN_OF(count, 2); i < count; i++)
        reserved += strlen(hints[i].key) + strlen(hints[i].action) + strlen("   ");
    for (size_t i = 0, x = 0; i < count; i++) {
        const struct hint hint = hints[i];
        if (!hint.action ||
            (i + 2 < count &&
             x + strlen(hint.key) + 1 + strlen(hint.action) + reserved > line.width))
            continue;
        x = screen_put(line.top, x, line.width, hint.key, BOLD) + 1;
        x = screen_put(line.top, x, line.width, hint.action, PLAIN) + 2;
    }
}

#define DRAW_HINTS(line, ...)                      \
    draw_hints((const struct hint[]){__VA_ARGS__}, \
               sizeof((const struct hint[]){__VA_ARGS__}) / sizeof(struct hint), line)

static void draw_usual_hints(const struct browser *browser, struct area line)
{
    const struct page *page = browser_visit(browser)->page;
    const struct row *row = page_row(page, page->cursor);
    const bool is_table = page->layout == LAYOUT_TABLE;
    const bool is_deep = browser->tabs.items[browser->tab].trail.count > 1;
    DRAW_HINTS(line, {"Enter", enter_hint(page)},
               {"Esc", page->zoom ? "zoom out"
                       : is_deep  ? "back"
                                  : NULL},
               {"+", is_table && row_has_children(row) && !row->is_open ? "open" : NULL},
               {"u", *browser->scene->options ? "undo" : NULL}, {"i", page->other_form},
               {"/", page->cursor ? "search" : NULL}, {"]", page->keeps_order ? "next hot" : NULL},
               {"s", is_table && !page->keeps_order ? "sort" : NULL},
               {"f", row->link.identity ? "focus" : NULL},
               {"r", browser->scene->duration_ns ? "range" : NULL}, {"t", "thread"},
               {"x", row->link.identity ? "hide" : NULL}, {"e", "event"}, {"m", "frames"},
               {"Tab", "view"}, {"?", "keys"}, {"q", "quit"});
}

static void draw_keys(const struct browser *browser, struct area line)
{
    if (browser_is_waiting(browser))
        DRAW_HINTS(line, {"Esc", "cancel"}, {"q", "quit"});
    else if (browser->mode == INPUT_STRIP)
        DRAW_HINTS(line, {"Left Right PgUp PgDn", "move"}, {"0-9", "type FROM,TO"},
                   {"Enter", browser->picker.has_start ? "end here" : "start here"},
                   {"Esc", "cancel"});
    else if (browser->mode != INPUT_KEYS)
        DRAW_HINTS(line, {"Enter", browser->mode == INPUT_SEARCH ? "find" : "apply"},
                   {"Esc", "cancel"});
    else
        draw_usual_hints(browser, line);
}

static void draw_header(struct browser *browser, struct area *area)
{
    const struct scene *scene = browser->scene;
    const bool is_picking = browser->mode == INPUT_STRIP;
    draw_tabs(browser, take_lines(area, 1));
    draw_totals(browser, take_lines(area, 1));
    if (scene->duration_ns)
        draw_strip(scene, is_picking ? &browser->picker : NULL,
                   take_lines(area, is_picking || scene->filters.time_range ? 2 : 1));
    if (*scene->options)
        screen_fit(take_lines(area, 1).top, 0, area->width, scene->options + 1, FIT_START,
                   (struct ink){.style = STYLE_WARM});
    if (browser->tabs.items[browser->tab].trail.count > 1 ||
        browser_visit(browser)->link.is_flipped)
        draw_trail(browser, take_lines(area, 1));
}

void browser_draw(struct browser *browser)
{
    struct area area = screen_start();
    if (area.width < LEAST_WIDTH || area.height < LEAST_HEIGHT) {
        screen_put(0, 0, area.width, "Too small; q quits", PLAIN);
        screen_show();
        return;
    }
    struct page *page = browser_visit(browser)->page;
    const char *search =
        buffer_text(browser->mode == INPUT_SEARCH ? &browser->typed : &browser->search);
    area.height -= FOOTER_HEIGHT;
    const size_t footer = area.height;
    draw_header(browser, &area);
    area = draw_paragraphs(page, area);
    if (page->layout != LAYOUT_TEXT)
        (page->layout == LAYOUT_FLAME ? draw_flame : draw_table)(page, area, search);
    draw_status(browser, (struct area){footer, 1, area.width});
    draw_keys(browser, (struct area){footer + 1, 1, area.width});
    screen_show();
}
