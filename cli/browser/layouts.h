/* Drawing a page in each of its layouts, and moving about in it. */
#pragma once

#include "cli/browser/page.h"

/* Returns the part of the area that is left beneath. `search` marks the rows that match it. */
struct area draw_paragraphs(struct page *page, struct area area);
void draw_table(struct page *page, struct area area, const char *search);
void draw_flame(struct page *page, struct area area, const char *search);

/* These return false for a key that means nothing here, or that leads out of the page. */
bool text_take_key(struct page *page, uint32_t key);
bool table_take_key(struct page *page, uint32_t key);
bool flame_take_key(struct page *page, uint32_t key);

/* A method's specializations differ only in their arguments, so those must not be the first to go.
 */
static inline enum fitting fitting_of_name(const char *name)
{
    return strstr(name, "(::") ? FIT_END : FIT_FUNCTION;
}

/* Where one of the keys that move up and down leads from `at`; SIZE_MAX for another key. */
size_t position_after_key(uint32_t key, size_t at, size_t last, size_t page_size);
