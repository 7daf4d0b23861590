#include "cli/browser/page.h"

#include "core/base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>

enum {
    MAX_HOTTEST_PATH = 200,
    WIDEST_SCALED = 7, /* "100.00%", "12.3 ms" */
    WIDEST_LINE = 6,
};

struct page *page_create(const struct page_column *columns)
{
    struct page *page = xcalloc(1, sizeof *page);
    for (; columns && columns->title; columns++) {
        page->main_column = columns->is_main ? page->column_count : page->main_column;
        page->columns[page->column_count++] = *columns;
    }
    page->layout = columns ? LAYOUT_TABLE : LAYOUT_TEXT;
    vec_push(&page->rows, (struct row){.is_open = true});
    vec_resize(&page->cells, page->column_count);
    return page;
}

void page_destroy(struct page *page)
{
    if (!page)
        return;
    if (page->maker.free)
        page->maker.free(page->maker.state);
    vec_foreach (row, &page->rows)
        vec_free(&row->children);
    vec_free(&page->rows);
    vec_free(&page->cells);
    vec_free(&page->paragraphs);
    string_pool_free(&page->texts);
    free(page);
}

const char *page_text(struct page *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return string_pool_intern(&page->texts, text);
}

void page_say(struct page *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    if (*text)
        vec_push(&page->paragraphs, string_pool_intern(&page->texts, text));
}

static uint64_t whole_number(double number)
{
    return number < 0x1p64 ? (uint64_t)number : UINT64_MAX;
}

void page_append_cell(const struct page *page, uint32_t row, size_t column, byte_buffer *out)
{
    const struct cell cell = page_cell(page, row, column);
    const enum column_kind kind = page->columns[column].kind;
    const uint64_t whole = whole_number(cell.number);
    if (kind == COLUMN_PLACE && cell.text) {
        buffer_append_text(out, path_base_name(cell.text));
        if (whole)
            buffer_printf(out, ":%" PRIu64, whole);
    } else if (cell.text || cell.number == 0 || kind == COLUMN_PLACE) {
        buffer_append_text(out, cell.text ?: "");
    } else if (kind == COLUMN_SHARE || kind == COLUMN_DECIMAL) {
        buffer_printf(out, kind == COLUMN_SHARE ? "%.2f%%" : "%.1f", cell.number);
    } else if (kind == COLUMN_LABEL) {
        buffer_printf(out, "%" PRIu64, whole);
    } else {
        buffer_append_text(out, (kind == COLUMN_TIME    ? duration_text
                                 : kind == COLUMN_BYTES ? size_text
                                                        : count_text)(whole)
                                    .text);
    }
}

/* At least as wide as it is for ordinary text, and quick to tell. */
static size_t cell_width(enum column_kind kind, struct cell cell)
{
    if (cell.text)
        return kind == COLUMN_PLACE ? strlen(path_base_name(cell.text)) + WIDEST_LINE
                                    : strlen(cell.text);
    if (cell.number == 0 || kind == COLUMN_PLACE)
        return 0;
    if (kind == COLUMN_SHARE || kind == COLUMN_TIME || kind == COLUMN_BYTES)
        return WIDEST_SCALED;
    size_t digits = 1;
    for (uint64_t rest = whole_number(cell.number); (rest /= 10);)
        digits++;
    return digits + (kind == COLUMN_COUNT ? (digits - 1) / 3 : kind == COLUMN_DECIMAL ? 3 : 0);
}

uint32_t page_add(struct page *page, uint32_t parent, struct link link, const struct cell *cells)
{
    const uint32_t id = (uint32_t)page->rows.count;
    vec_push(
        &page->rows,
        (struct row){.link = link, .parent = parent, .depth = page_row(page, parent)->depth + 1});
    vec_push(&page_row(page, parent)->children, id);
    page->is_nested |= parent != ROOT_ROW;
    for (size_t i = 0; i < page->column_count; i++) {
        vec_push(&page->cells, cells[i]);
        const size_t width = cell_width(page->columns[i].kind, cells[i]);
        page->widest[i] = MAX_OF(page->widest[i], width);
    }
    page->cursor = page->cursor ?: id;
    return id;
}

uint32_t page_add_heading(struct page *page, uint32_t parent, const char *text)
{
    const uint32_t cursor = page->cursor;
    const uint32_t id = page_add(page, parent, (struct link){0}, CELLS({0}));
    page_row(page, id)->heading = text;
    page_row(page, id)->style = STYLE_TITLE;
    page_row(page, id)->is_open = true;
    page->cursor = cursor;
    return id;
}

/* Numbers fall, and names rise. Headings stay in their order, before all else. */
static int compare_rows(const void *left, const void *right, void *context)
{
    const struct page *page = context;
    const uint32_t a = *(const uint32_t *)left;
    const uint32_t b = *(const uint32_t *)right;
    if (page_row(page, a)->heading || page_row(page, b)->heading)
        return COMPARE(!page_row(page, a)->heading, !page_row(page, b)->heading) ?: COMPARE(a, b);
    int order = 0;
    if (page->sort_number) {
        const enum column_kind kind = page->columns[page->sort_number - 1].kind;
        const struct cell x = page_cell(page, a, page->sort_number - 1);
        const struct cell y = page_cell(page, b, page->sort_number - 1);
        if (kind < COLUMN_FUNCTION)
            order = COMPARE(y.number, x.number);
        else if (!x.text || !y.text)
            order = COMPARE(!x.text, !y.text);
        else if (x.text == y.text)
            order = COMPARE(x.number, y.number);
        else if (kind == COLUMN_PLACE)
            order = strcmp(path_base_name(x.text), path_base_name(y.text));
        else
            order = strcmp(x.text, y.text);
    }
    order = order ?: COMPARE(a, b);
    return page->is_reversed ? -order : order;
}

static void sort_children(struct page *page, uint32_t row)
{
    const u32_vec *children = &page_row(page, row)->children;
    if (children->count > 1)
        qsort_r(children->items, children->count, sizeof *children->items, compare_rows, page);
}

static void sort_all(struct page *page)
{
    for (uint32_t row = 0; row < page->rows.count; row++)
        sort_children(page, row);
    if (page_row(page, ROOT_ROW)->children.count && !page->is_nested)
        page->cursor = page_row(page, ROOT_ROW)->children.items[0];
}

void page_sort_by_next(struct page *page, int step)
{
    const size_t choices = page->column_count + 1;
    do
        page->sort_number = (page->sort_number + (step < 0 ? choices - 1 : 1)) % choices;
    while (page->sort_number && page->widest[page->sort_number - 1] == 0);
    page->is_reversed = false;
    sort_all(page);
}

void page_reverse(struct page *page)
{
    page->is_reversed = !page->is_reversed;
    sort_all(page);
}

void page_make_children(struct page *page, uint32_t row)
{
    if (!page_row(page, row)->has_unmade_children)
        return;
    page_row(page, row)->has_unmade_children = false;
    page->maker.make_children(page, row);
    sort_children(page, row);
}

void page_open(struct page *page, uint32_t row)
{
    page_make_children(page, row);
    page_row(page, row)->is_open = true;
}

uint32_t page_open_hottest_path(struct page *page, uint32_t row)
{
    const double least = page_cell(page, row, 0).number / 5;
    for (size_t i = 0; i < MAX_HOTTEST_PATH && row_has_children(page_row(page, row)); i++) {
        page_open(page, row);
        uint32_t hottest = row;
        double most = least;
        vec_foreach (child, &page_row(page, row)->children) {
            if (page_cell(page, *child, 0).number > most) {
                most = page_cell(page, *child, 0).number;
                hottest = *child;
            }
        }
        if (hottest == row)
            break;
        row = hottest;
    }
    return row;
}

void page_select(struct page *page, uint32_t row)
{
    page->cursor = row;
    while (row != ROOT_ROW) {
        row = page_row(page, row)->parent;
        page_row(page, row)->is_open = true;
    }
}

u32_vec page_list(const struct page *page, bool only_shown)
{
    u32_vec listed = {0};
    u32_vec waiting = {0};
    for (uint32_t id = ROOT_ROW;; id = waiting.items[--waiting.count]) {
        const struct row *row = page_row(page, id);
        if (id != ROOT_ROW)
            vec_push(&listed, id);
        for (size_t i = row->is_open || !only_shown ? row->children.count : 0; i-- > 0;)
            vec_push(&waiting, row->children.items[i]);
        if (waiting.count == 0)
            break;
    }
    vec_free(&waiting);
    return listed;
}

bool search_matches(const char *pattern, const char *text)
{
    if (!*pattern || !text)
        return false;
    bool has_capital = false;
    for (const char *at = pattern; *at; at++)
        has_capital |= isupper((unsigned char)*at);
    return (has_capital ? strstr(text, pattern) : strcasestr(text, pattern)) ||
           (strpbrk(pattern, "*?") && fnmatch(pattern, text, has_capital ? 0 : FNM_CASEFOLD) == 0);
}

bool page_row_matches(const struct page *page, uint32_t row, const char *pattern)
{
    AUTO_BUFFER byte_buffer place = {0};
    bool matches = search_matches(pattern, page_row(page, row)->heading);
    for (size_t i = 0; !matches && i < page->column_count; i++) {
        const char *text = page_cell(page, row, i).text;
        if (text && page->columns[i].kind == COLUMN_PLACE) {
            /* Else the folders would match, and a function's name would find its whole file. */
            if (!strpbrk(pattern, ".:"))
                continue;
            page_append_cell(page, row, i, &place);
            text = buffer_text(&place);
        }
        matches = search_matches(pattern, text);
    }
    return matches;
}

uint32_t page_find(struct page *page, const char *pattern, int step, byte_buffer *remark)
{
    if (page->maker.find)
        return page->maker.find(page, pattern, step, remark);
    u32_vec rows = page_list(page, false);
    size_t count = 0;
    size_t before_cursor = 0;
    bool is_at_match = false;
    for (size_t i = 0; i < rows.count; i++) {
        const uint32_t row = rows.items[i];
        const bool matches = page_row_matches(page, row, pattern);
        if (row == page->cursor) {
            before_cursor = count;
            is_at_match = matches;
        }
        if (matches)
            rows.items[count++] = row;
    }
    uint32_t found = ROOT_ROW;
    if (count) {
        /* A table begins with its heaviest match, but text with the nearest. */
        const size_t index = step < 0                        ? before_cursor + count - 1
                             : step > 0 || page->keeps_order ? before_cursor + (step && is_at_match)
                                                             : 0;
        found = rows.items[index % count];
        buffer_printf(remark, "Match %zu of %s", index % count + 1, count_text(count).text);
    }
    vec_free(&rows);
    return found;
}
