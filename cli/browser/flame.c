/* A page as a flame graph that hangs from its roots. */
#include "cli/browser/layouts.h"

#include <math.h>

enum {
    READABLE_WIDTH = 12
};

struct box {
    uint32_t row;
    double left; /* in columns */
    double right;
};

typedef VEC(struct box) boxes;

static double share_of(const struct page *page, uint32_t row)
{
    return row == ROOT_ROW ? 100 : page_cell(page, row, 0).number;
}

static double width_under(const struct page *page, uint32_t row, uint32_t zoom)
{
    return share_of(page, row) / share_of(page, zoom) * (double)page->shown_width;
}

static uint32_t ancestor_at(const struct page *page, uint32_t row, size_t depth)
{
    while (page_row(page, row)->depth > depth)
        row = page_row(page, row)->parent;
    return row;
}

/* A search, or a step down, may lead to a box that is out of sight or too thin to draw. */
static void bring_cursor_into_sight(struct page *page)
{
    const uint32_t cursor = page->cursor;
    if (ancestor_at(page, cursor, page_row(page, page->zoom)->depth) != page->zoom)
        page->zoom = ancestor_at(page, page->zoom, page_row(page, cursor)->depth) == cursor
                         ? cursor
                         : ROOT_ROW;
    if (width_under(page, cursor, page->zoom) >= 1)
        return;
    page->zoom = cursor;
    while (page->zoom != ROOT_ROW &&
           width_under(page, cursor, page_row(page, page->zoom)->parent) >= READABLE_WIDTH)
        page->zoom = page_row(page, page->zoom)->parent;
}

static void step_down(struct page *page, boxes *level)
{
    boxes next = {0};
    vec_foreach (box, level) {
        page_make_children(page, box->row);
        double left = box->left;
        vec_foreach (child, &page_row(page, box->row)->children) {
            const double width = width_under(page, *child, page->zoom);
            if (width >= 1)
                vec_push(&next, (struct box){*child, left, left + width});
            left += width;
        }
    }
    vec_free(level);
    *level = next;
}

/* The caller frees the list. */
static boxes boxes_at(struct page *page, size_t depth)
{
    boxes level = {0};
    vec_push(&level,
             (struct box){ancestor_at(page, page->zoom, depth), 0, (double)page->shown_width});
    for (size_t at = page_row(page, page->zoom)->depth; at < depth; at++)
        step_down(page, &level);
    return level;
}

static void draw_box(const struct page *page, const struct box *box, size_t y, const char *search)
{
    const struct row *row = page_row(page, box->row);
    const char *name = page_cell(page, box->row, page->main_column).text;
    const size_t left = (size_t)lround(box->left);
    const size_t width = (size_t)lround(box->right) - left;
    const struct ink ink = {.tint = row->tint,
                            .is_selected = box->row == page->cursor,
                            .is_found = search_matches(search, name)};
    screen_fill(y, left, width, ink);
    /* Without colours, this is all that tells a box from the space after it. */
    screen_put(y, left + width - 1, 1, "]", ink);
    const size_t x = screen_put(y, left, 1, width > 1 ? "[" : "|", ink);
    screen_fit(y, x, width - MIN_OF(width, 2), name, fitting_of_name(name), ink);
}

void draw_flame(struct page *page, struct area area, const char *search)
{
    if (page->cursor == ROOT_ROW || area.height == 0)
        return;
    page->scroll = page->shown_width ? page->scroll : SIZE_MAX;
    page->shown_width = area.width;
    page->shown_height = area.height;
    bring_cursor_into_sight(page);
    /* What is beneath the cursor matters more than what is above it. */
    const size_t line = page_row(page, page->cursor)->depth - 1;
    page->scroll = MIN_OF(page->scroll, line - MIN_OF(line, area.height > 3));
    page->scroll = MAX_OF(page->scroll + area.height / 2, line) - area.height / 2;

    boxes level = {0};
    for (size_t i = 0; i < area.height; i++) {
        const size_t depth = page->scroll + 1 + i;
        if (i && depth > page_row(page, page->zoom)->depth) {
            step_down(page, &level);
        } else {
            vec_free(&level);
            level = boxes_at(page, depth);
        }
        vec_foreach (box, &level)
            draw_box(page, box, area.top + i, search);
    }
    vec_free(&level);
}

static void step_sideways(struct page *page, bool goes_left)
{
    boxes level = boxes_at(page, page_row(page, page->cursor)->depth);
    for (size_t i = 0; i < level.count; i++) {
        if (level.items[i].row == page->cursor) {
            page->cursor =
                level.items[goes_left ? i - MIN_OF(i, 1) : MIN_OF(i + 1, level.count - 1)].row;
            break;
        }
    }
    vec_free(&level);
}

static void go_to_depth(struct page *page, size_t depth, bool only_if_readable)
{
    page->cursor = ancestor_at(page, page->cursor, depth);
    while (page_row(page, page->cursor)->depth < depth) {
        page_make_children(page, page->cursor);
        const u32_vec *children = &page_row(page, page->cursor)->children;
        if (children->count == 0 ||
            (only_if_readable && width_under(page, children->items[0], page->zoom) < 1))
            break;
        page->cursor = children->items[0];
    }
}

bool flame_take_key(struct page *page, uint32_t key)
{
    if (page->cursor == ROOT_ROW)
        return false;
    const size_t line = position_after_key(key, page_row(page, page->cursor)->depth - 1,
                                           UINT32_MAX - 1, page->shown_height / 2);
    if (line != SIZE_MAX)
        go_to_depth(page, line + 1, key != PRESSED_DOWN);
    else if (key == PRESSED_LEFT || key == PRESSED_RIGHT)
        step_sideways(page, key == PRESSED_LEFT);
    else if ((key == PRESSED_ENTER && page->zoom != page->cursor) || key == '+')
        page->zoom = page->cursor;
    else if ((key == PRESSED_ESCAPE || key == '-') && page->zoom != ROOT_ROW) {
        const double share = share_of(page, page->zoom);
        do
            page->zoom = page_row(page, page->zoom)->parent;
        while (page->zoom != ROOT_ROW &&
               (key == PRESSED_ESCAPE || share_of(page, page->zoom) < 2 * share));
        while (page_row(page, page->cursor)->depth > 1 &&
               width_under(page, page->cursor, page->zoom) < 1)
            page->cursor = page_row(page, page->cursor)->parent;
    } else
        return false;
    return true;
}
