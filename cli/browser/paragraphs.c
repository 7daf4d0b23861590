/* The paragraphs of a page. */
#include "cli/browser/layouts.h"

enum {
    HANGING_INDENT = 2
};

size_t position_after_key(uint32_t key, size_t at, size_t last, size_t page_size)
{
    switch (key) {
    case PRESSED_UP:
        return at - MIN_OF(at, 1);
    case PRESSED_DOWN:
        return MIN_OF(at + 1, last);
    case PRESSED_PAGE_UP:
        return at - MIN_OF(at, page_size);
    case PRESSED_PAGE_DOWN:
        return MIN_OF(at + page_size, last);
    case PRESSED_HOME:
        return 0;
    case PRESSED_END:
        return last;
    default:
        return SIZE_MAX;
    }
}

struct area draw_paragraphs(struct page *page, struct area area)
{
    AUTO_BUFFER byte_buffer text = {0};
    vec_foreach (paragraph, &page->paragraphs) {
        if (printable_width(*paragraph) > area.width) {
            append_wrapped(&text, *paragraph, area.width, HANGING_INDENT);
        } else {
            append_fitted(&text, *paragraph, area.width, FIT_END);
            buffer_append_u8(&text, '\n');
        }
    }
    AUTO_FREE char *copy = xstrdup(buffer_text(&text));
    string_vec lines = {0};
    for (char *rest = copy; *rest;)
        vec_push(&lines, strsep(&rest, "\n"));

    const bool is_all = page->layout == LAYOUT_TEXT;
    const size_t height = MIN_OF(lines.count, is_all ? area.height : area.height / 2);
    if (is_all) {
        page->scroll = MIN_OF(page->scroll, lines.count - height);
        page->shown_height = height;
    }
    for (size_t i = 0; i < height; i++)
        screen_put(area.top + i, 0, area.width, lines.items[i + (is_all ? page->scroll : 0)],
                   (struct ink){0});
    if (height && height + (is_all ? page->scroll : 0) < lines.count)
        screen_put(area.top + height - 1, area.width - strlen(" " ELLIPSIS), area.width,
                   " " ELLIPSIS, (struct ink){.style = STYLE_TITLE});
    vec_free(&lines);
    return (struct area){area.top + height, area.height - height, area.width};
}

bool text_take_key(struct page *page, uint32_t key)
{
    const size_t scroll = position_after_key(key, page->scroll, UINT32_MAX, page->shown_height);
    page->scroll = scroll == SIZE_MAX ? page->scroll : scroll;
    return scroll != SIZE_MAX;
}
