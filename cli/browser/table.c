/* A page as a table. */
#include "cli/browser/layouts.h"

enum {
    GAP = 2,
    LEAST_MAIN_WIDTH = 26,
    LEAST_TREE_WIDTH = 44,
    LEAST_SIDE_WIDTH = 14,
    LEAST_PLACE_WIDTH = 19,
    MARKER_WIDTH = 2,
    WIDEST_NOTE = 10,
};

struct geometry {
    size_t widths[MAX_PAGE_COLUMNS]; /* zero for a column that is left out */
    uint32_t left_depth;             /* of the rows that are not indented */
};

static bool is_side_text(const struct page *page, size_t column)
{
    return page->columns[column].kind >= COLUMN_FUNCTION && column != page->main_column;
}

static size_t natural_width(const struct page *page, size_t column)
{
    const size_t title = strlen(page->columns[column].title) + (page->sort_number == column + 1);
    return page->widest[column] ? MAX_OF(page->widest[column], title) : 0;
}

static void choose_widths(const struct page *page, size_t available, size_t indent, size_t *widths)
{
    const size_t main = page->main_column;
    const size_t wanted = natural_width(page, main) + indent + WIDEST_NOTE;
    size_t used = 0;
    for (size_t i = 0; i < page->column_count; i++) {
        widths[i] = i == main ? 0 : natural_width(page, i);
        const size_t least =
            page->columns[i].kind == COLUMN_PLACE ? LEAST_PLACE_WIDTH : LEAST_SIDE_WIDTH;
        widths[i] = is_side_text(page, i) ? MIN_OF(widths[i], least) : widths[i];
        used += widths[i] ? widths[i] + GAP : 0;
    }
    widths[main] = MIN_OF(wanted, page->maker.make_children ? LEAST_TREE_WIDTH : LEAST_MAIN_WIDTH);
    for (size_t i = page->column_count; i-- > 0 && used + widths[main] > available;) {
        if (page->columns[i].is_optional && widths[i] && page->sort_number != i + 1) {
            used -= widths[i] + GAP;
            widths[i] = 0;
        }
    }
    widths[main] = MIN_OF(widths[main], available - MIN_OF(used, available));
    /* The main column grows four times as fast as any other. */
    size_t spare = available - MIN_OF(used + widths[main], available);
    for (size_t before = 0; spare && spare != before;) {
        before = spare;
        for (size_t i = 0; i < page->column_count; i++) {
            const size_t lack = (i == main ? wanted : natural_width(page, i)) - widths[i];
            const size_t most = i == main ? 4 : widths[i] > 0;
            const size_t added = MIN_OF(MIN_OF(lack, most), spare);
            widths[i] += added;
            spare -= added;
        }
    }
}

static void draw_titles(const struct page *page, size_t y, const struct geometry *geometry)
{
    for (size_t i = 0, x = 0; i < page->column_count; i++) {
        const size_t width = geometry->widths[i];
        const bool is_number = page->columns[i].kind < COLUMN_FUNCTION;
        const bool is_sorted = page->sort_number == i + 1;
        AUTO_FREE char *title = xasprintf("%s%s", page->columns[i].title,
                                          !is_sorted                       ? ""
                                          : is_number != page->is_reversed ? "v"
                                                                           : "^");
        const size_t lead = is_number ? width - MIN_OF(width, strlen(title)) : 0;
        screen_put(y, x + lead, width - lead, title,
                   (struct ink){.style = STYLE_TITLE, .is_found = is_sorted});
        x += width ? width + GAP : 0;
    }
}

static const char *marker_of(const struct row *row)
{
    return !row_has_children(row) ? "  " : row->is_open ? "- " : "+ ";
}

static void draw_main_cell(const struct page *page, const struct row *row, const char *text,
                           struct area cell, size_t x, uint32_t left_depth, struct ink ink)
{
    const size_t end = x + cell.width;
    if (page->is_nested && !page->keeps_order) {
        if (row->depth < left_depth)
            x = screen_put(cell.top, x, 1, "<", ink);
        x += MIN_OF(row->depth - MIN_OF(row->depth, left_depth), cell.width * 2 / 3);
    }
    if (page->is_nested)
        x = screen_put(cell.top, x, end - MIN_OF(x, end), marker_of(row), ink);
    const size_t room = end - MIN_OF(x, end);
    const size_t note = row->note && strlen(row->note) < room / 2 ? strlen(row->note) : 0;
    const bool is_function = page->columns[page->main_column].kind == COLUMN_FUNCTION;
    x = screen_fit(cell.top, x, room - note, text, is_function ? fitting_of_name(text) : FIT_END,
                   ink);
    screen_put(cell.top, x, note, row->note ?: "",
               (struct ink){.style = STYLE_FAINT, .is_selected = ink.is_selected});
}

static void draw_row(const struct page *page, uint32_t id, struct area line,
                     const struct geometry *geometry, const char *search)
{
    const struct row *row = page_row(page, id);
    const struct ink ink = {.style = row->style,
                            .is_selected = id == page->cursor,
                            .is_found = page_row_matches(page, id, search)};
    screen_fill(line.top, 0, line.width, ink);
    if (row->heading) {
        size_t x = 0;
        for (size_t i = 0; row->style == STYLE_SOURCE && i + 1 < page->main_column; i++)
            x += geometry->widths[i] ? geometry->widths[i] + GAP : 0;
        x = screen_put(line.top, x, MARKER_WIDTH, row->is_open ? "" : marker_of(row), ink);
        screen_fit(line.top, x, line.width - MIN_OF(x, line.width), row->heading, FIT_END, ink);
        return;
    }
    for (size_t i = 0, x = 0; i < page->column_count; i++) {
        const size_t width = geometry->widths[i];
        const enum column_kind kind = page->columns[i].kind;
        AUTO_BUFFER byte_buffer text = {0};
        page_append_cell(page, id, i, &text);
        /* Without a source, the module that had no room tells the most. */
        if (kind == COLUMN_PLACE && text.count == 0 && page->columns[i - 1].kind == COLUMN_TEXT &&
            geometry->widths[i - 1] == 0)
            page_append_cell(page, id, i - 1, &text);
        struct ink side = {.style = row->style, .is_selected = ink.is_selected};
        if (kind == COLUMN_SHARE && !row->style)
            side.style = style_of_share(page_cell(page, id, i).number);
        if (kind == COLUMN_LABEL)
            side.style = STYLE_FAINT;
        if (i == page->main_column)
            draw_main_cell(page, row, buffer_text(&text), (struct area){line.top, 1, width}, x,
                           geometry->left_depth, ink);
        else if (kind < COLUMN_FUNCTION)
            screen_put(line.top, x + width - MIN_OF(width, text.count), MIN_OF(width, text.count),
                       buffer_text(&text), side);
        else
            screen_fit(line.top, x, width, buffer_text(&text),
                       kind == COLUMN_PLACE      ? FIT_START
                       : kind == COLUMN_FUNCTION ? FIT_FUNCTION
                                                 : FIT_END,
                       side);
        x += width ? width + GAP : 0;
    }
}

static size_t position_of_cursor(const struct page *page, const u32_vec *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        if (rows->items[i] == page->cursor)
            return i;
    return 0;
}

/* A step scrolls as little as it can, and a jump lands in the middle. */
static void scroll_to(struct page *page, size_t at, size_t count, size_t height)
{
    const size_t margin = height / 6;
    if (at + 1 < page->scroll || at > page->scroll + height || page->shown_height == 0)
        page->scroll = at + margin < height ? 0 : at - height / 2;
    page->scroll = MIN_OF(page->scroll, at - MIN_OF(at, margin));
    page->scroll = MAX_OF(page->scroll + height, at + margin + 1) - height;
    page->scroll = MIN_OF(page->scroll, count - MIN_OF(count, height));
    page->shown_height = height;
}

void draw_table(struct page *page, struct area area, const char *search)
{
    if (area.height < 2 || page->rows.count == 1)
        return;
    u32_vec rows = page_list(page, true);
    const size_t height = area.height - 1;
    scroll_to(page, position_of_cursor(page, &rows), rows.count, height);
    const size_t end = MIN_OF(rows.count, page->scroll + height);

    struct geometry geometry = {0};
    const size_t deepest = page->maker.make_children ? area.width : 2 * (size_t)MARKER_WIDTH;
    choose_widths(page, area.width, page->is_nested ? deepest : 0, geometry.widths);
    /* A deep tree moves left in steps, so that the names near the cursor have room. */
    const uint32_t step = (uint32_t)MAX_OF(geometry.widths[page->main_column] / 5, 2);
    const uint32_t steps = page_row(page, page->cursor)->depth / step;
    geometry.left_depth = (steps - MIN_OF(steps, 1)) * step + 1;
    for (size_t i = 0; i < page->column_count; i++)
        page->shows_column[i] = geometry.widths[i];
    draw_titles(page, area.top, &geometry);
    for (size_t i = page->scroll; i < end; i++)
        draw_row(page, rows.items[i], (struct area){area.top + 1 + i - page->scroll, 1, area.width},
                 &geometry, search);
    vec_free(&rows);
}

static size_t next_hot(const struct page *page, const u32_vec *rows, size_t at, bool goes_back)
{
    for (size_t i = 1; i < rows->count; i++) {
        const size_t next = (at + (goes_back ? rows->count - i : i)) % rows->count;
        if (page_row(page, rows->items[next])->is_hot)
            return next;
    }
    return at;
}

static bool move_cursor(struct page *page, uint32_t key)
{
    u32_vec rows = page_list(page, true);
    const size_t at = position_of_cursor(page, &rows);
    const size_t next = key == ']' || key == '['
                            ? next_hot(page, &rows, at, key == '[')
                            : position_after_key(key, at, rows.count - 1, page->shown_height);
    if (next < rows.count)
        page->cursor = rows.items[next];
    if (key == PRESSED_PAGE_UP || key == PRESSED_PAGE_DOWN)
        page->scroll = position_after_key(key, page->scroll, rows.count, page->shown_height);
    vec_free(&rows);
    return next != SIZE_MAX;
}

static bool fold(struct page *page, uint32_t key)
{
    struct row *row = page_row(page, page->cursor);
    const bool is_open = row->is_open && row->children.count;
    const bool opens = key == PRESSED_RIGHT || key == '+' || (key == PRESSED_ENTER && !is_open);
    if (opens && !row_has_children(row))
        return key == '+';
    if (opens && is_open)
        page->cursor = row->children.items[0];
    else if (opens)
        page_open(page, page->cursor);
    else if (is_open)
        row->is_open = false;
    else if (row->parent != ROOT_ROW && !page_row(page, row->parent)->heading)
        page->cursor = row->parent;
    else
        return key == '-';
    return true;
}

bool table_take_key(struct page *page, uint32_t key)
{
    switch (key) {
    case PRESSED_ENTER:
        return page->cursor && !page_row(page, page->cursor)->link.kind && fold(page, key);
    case PRESSED_RIGHT:
    case PRESSED_LEFT:
    case '+':
    case '-':
        return page->cursor && fold(page, key);
    case '*':
        page->cursor = page->cursor ? page_open_hottest_path(page, page->cursor) : ROOT_ROW;
        return true;
    case 's':
    case '>':
    case '<':
        if (!page->keeps_order)
            page_sort_by_next(page, key == '<' ? -1 : 1);
        return true;
    case 'S':
        if (!page->keeps_order)
            page_reverse(page);
        return true;
    default:
        return move_cursor(page, key);
    }
}
