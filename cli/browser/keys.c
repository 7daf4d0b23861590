#include "cli/browser/keys.h"

#include "cli/browser/layouts.h"
#include "core/analysis/matching.h"
#include "core/base/text.h"

#include <limits.h>
#include <wchar.h>

enum {
    ERASE_LINE = 'U' - '@'
};

static void remark(struct browser *browser, const char *text)
{
    buffer_append_text(&browser->remark, text);
}

static const char *kept_value(struct browser *browser, const char *value)
{
    return string_pool_intern(&browser->values, value);
}

/* Only the options that the link's kind is about, and a thread that goes with a time. */
static void choose(struct browser *browser, const struct link *link)
{
    struct filters filters = filters_copy(&browser->scene->filters);
    struct error error;
    if (link->kind == LINK_CHOOSE_TIME) {
        filters.time_range = kept_value(browser, link->time_range);
        if (!time_range_parse(filters.time_range, &filters.query.time, &error)) {
            remark(browser, error.message);
            filters_free(&filters);
            return;
        }
    }
    if (link->kind == LINK_CHOOSE_EVENT)
        filters.query.event = kept_value(browser, link->event);
    if (link->kind == LINK_CHOOSE_THREAD || link->thread)
        filters.query.threads.count = 0;
    if (link->thread)
        vec_push(&filters.query.threads, kept_value(browser, link->thread));
    browser_filter(browser, filters, link->kind != LINK_CHOOSE_TIME);
}

static void follow_row(struct browser *browser, const struct link *link)
{
    if (link->kind < LINK_CHOOSE_THREAD) {
        if (link->kind != LINK_NONE)
            browser_follow(browser, *link);
        return;
    }
    choose(browser, link);
    /* The row's own page has nothing more to tell about its moment. */
    if (link->kind == LINK_CHOOSE_TIME && browser_is_waiting(browser)) {
        browser->request.tab = browser->request.place = 0;
        browser->request.link = (struct link){.kind = LINK_FUNCTIONS};
    }
}

static void narrow_to_function(struct browser *browser, const struct link *link, uint32_t key)
{
    const char *name = key == 'X' ? link->module : link->name;
    if (!link->identity || !*name) {
        remark(browser, key == 'X' ? "This row has no module" : "This row has no function");
        return;
    }
    struct filters filters = filters_copy(&browser->scene->filters);
    AUTO_FREE char *pattern = pattern_for_name(name);
    /* A second focus would widen the first. */
    if (key == 'f')
        filters.query.focused.count = 0;
    string_vec *patterns = key == 'f' ? &filters.query.focused : &filters.query.hidden;
    vec_push(patterns, kept_value(browser, pattern));
    browser_filter(browser, filters, false);
}

static void open_as(struct browser *browser, struct link link, enum link_kind kind)
{
    link.kind = kind;
    if (link.identity || (kind == LINK_SOURCE && link.file))
        browser_follow(browser, link);
    else
        remark(browser, "This row has no function");
}

static void change_frames(struct browser *browser)
{
    if (!profile_has_language(browser->stage.whole)) {
        remark(browser, "All frames are native: none is in a runtime's language");
        return;
    }
    struct filters filters = filters_copy(&browser->scene->filters);
    filters.query.frames = (filters.query.frames + 1) % (FRAMES_NATIVE + 1);
    browser_filter(browser, filters, false);
}

static void search(struct browser *browser, int step)
{
    struct page *page = browser_visit(browser)->page;
    const char *pattern = buffer_text(&browser->search);
    const uint32_t row = *pattern ? page_find(page, pattern, step, &browser->remark) : ROOT_ROW;
    if (row != ROOT_ROW)
        page_select(page, row);
    else if (*pattern)
        buffer_printf(&browser->remark, "Nothing here matches '%s'", pattern);
}

static void end_typing(struct browser *browser)
{
    const bool is_search = browser->mode == INPUT_SEARCH;
    browser->mode = INPUT_KEYS;
    if (is_search) {
        browser->search.count = 0;
        buffer_append_text(&browser->search, buffer_text(&browser->typed));
        search(browser, 0);
    } else {
        choose(browser, &(struct link){.kind = LINK_CHOOSE_TIME,
                                       .time_range = buffer_text(&browser->typed)});
    }
}

static void type(struct browser *browser, uint32_t key)
{
    byte_buffer *typed = &browser->typed;
    if (key == PRESSED_ENTER) {
        end_typing(browser);
    } else if (key == PRESSED_ESCAPE || key == PRESSED_INTERRUPT) {
        browser->mode = INPUT_KEYS;
    } else if (key == ERASE_LINE) {
        typed->count = 0;
    } else if (key == PRESSED_BACKSPACE) {
        while (typed->count && (typed->items[--typed->count] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && key < PRESSED_UP) {
        char bytes[MB_LEN_MAX];
        const size_t size = wcrtomb(bytes, (wchar_t)key, &(mbstate_t){0});
        buffer_append(typed, bytes, size <= sizeof bytes ? size : 0);
    }
}

static void start_typing(struct browser *browser, enum input_mode mode)
{
    browser->mode = mode;
    browser->typed.count = 0;
}

static void pick_time(struct browser *browser, uint32_t key)
{
    if (key == PRESSED_ESCAPE || key == PRESSED_INTERRUPT || key == 'q') {
        browser->mode = INPUT_KEYS;
    } else if (key < 0x80 && strchr("0123456789.,", (int)key)) {
        start_typing(browser, INPUT_TIME);
        type(browser, key);
    } else if (strip_take_key(&browser->picker, key)) {
        AUTO_FREE char *range = strip_range_text(browser->scene, &browser->picker);
        browser->mode = INPUT_KEYS;
        choose(browser, &(struct link){.kind = LINK_CHOOSE_TIME, .time_range = range});
    }
}

static void start_picking(struct browser *browser)
{
    if (browser->scene->duration_ns == 0) {
        remark(browser, "This recording has no time to choose from");
        return;
    }
    browser->mode = INPUT_STRIP;
    browser->picker = (struct strip_picker){0};
}

static uint32_t without_synonyms(uint32_t key)
{
    static const uint32_t synonyms[][2] = {{'k', PRESSED_UP},
                                           {'j', PRESSED_DOWN},
                                           {'h', PRESSED_LEFT},
                                           {'l', PRESSED_RIGHT},
                                           {'b', PRESSED_PAGE_UP},
                                           {' ', PRESSED_PAGE_DOWN},
                                           {'g', PRESSED_HOME},
                                           {'G', PRESSED_END},
                                           {'=', '+'},
                                           {PRESSED_BACKSPACE, PRESSED_ESCAPE}};
    for (size_t i = 0; i < ARRAY_COUNT(synonyms); i++)
        if (synonyms[i][0] == key)
            return synonyms[i][1];
    return key;
}

static bool take_tab_key(struct browser *browser, uint32_t key)
{
    const size_t count = browser->tabs.count;
    const size_t tab = key == PRESSED_TAB         ? (browser->tab + 1) % count
                       : key == PRESSED_BACK_TAB  ? (browser->tab + count - 1) % count
                       : key >= '0' && key <= '9' ? (key - '0' + 9) % 10
                                                  : count;
    if (tab < count)
        browser_show_tab(browser, tab);
    return tab < count;
}

/* A row without a function of its own, such as a line of comment, stands for its page's. */
static struct link subject_of(const struct visit *visit)
{
    const struct link *link = &page_row(visit->page, visit->page->cursor)->link;
    return link->identity || link->file ? *link : visit->link;
}

static void take_command(struct browser *browser, uint32_t key)
{
    const struct visit *visit = browser_visit(browser);
    const struct link subject = subject_of(visit);
    switch (key) {
    case PRESSED_ENTER:
    case PRESSED_RIGHT:
        follow_row(browser, &page_row(visit->page, visit->page->cursor)->link);
        break;
    case PRESSED_ESCAPE:
    case PRESSED_LEFT:
        browser->search.count = 0;
        browser_go_back(browser);
        break;
    case 'c':
    case 'v':
    case 'a':
        open_as(browser, subject,
                key == 'c'   ? LINK_FUNCTION
                : key == 'v' ? LINK_SOURCE
                             : LINK_CODE);
        break;
    case 't':
    case 'e':
    case '?':
        browser_follow(browser, (struct link){.kind = key == 't'   ? LINK_THREADS
                                                      : key == 'e' ? LINK_EVENTS
                                                                   : LINK_HELP});
        break;
    case 'i':
        if (visit->page->other_form)
            browser_flip(browser);
        break;
    case 'f':
    case 'x':
    case 'X':
        narrow_to_function(browser, &subject, key);
        break;
    case 'm':
        change_frames(browser);
        break;
    case 'r':
        start_picking(browser);
        break;
    case 'u':
        browser_take_back_filter(browser);
        break;
    case '/':
        start_typing(browser, INPUT_SEARCH);
        break;
    case 'n':
    case 'N':
        search(browser, key == 'n' ? 1 : -1);
        break;
    case 'q':
    case PRESSED_INTERRUPT:
        browser->is_done = true;
        break;
    default:
        break;
    }
}

void browser_take_key(struct browser *browser, uint32_t key)
{
    static bool (*const layouts[])(struct page *, uint32_t) = {[LAYOUT_TABLE] = table_take_key,
                                                               [LAYOUT_FLAME] = flame_take_key,
                                                               [LAYOUT_TEXT] = text_take_key};
    struct page *page = browser_visit(browser)->page;
    browser->remark.count = 0;
    if (browser->mode == INPUT_SEARCH || browser->mode == INPUT_TIME) {
        type(browser, key);
        return;
    }
    key = without_synonyms(key);
    if (browser->mode == INPUT_STRIP)
        pick_time(browser, key);
    else if (!take_tab_key(browser, key) && !layouts[page->layout](page, key))
        take_command(browser, key);
}
