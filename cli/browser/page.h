/*
 * What the browser shows at one time: some paragraphs above a table whose rows may have rows of
 * their own. A page owns its rows and its text, but borrows the strings of cells and links unless
 * page_text() made them.
 */
#pragma once

#include "cli/browser/link.h"
#include "cli/browser/screen.h"

enum {
    MAX_PAGE_COLUMNS = 9,
    ROOT_ROW = 0, /* is never shown */
};

enum column_kind {
    COLUMN_SHARE, /* in percent */
    COLUMN_COUNT,
    COLUMN_DECIMAL,
    COLUMN_TIME,
    COLUMN_BYTES,
    COLUMN_LABEL,    /* a number that is no amount, such as a line */
    COLUMN_FUNCTION, /* from here on they are text */
    COLUMN_TEXT,
    COLUMN_PLACE, /* a file, with its line as the number */
};

struct page_column {
    const char *title; /* NULL ends a list */
    enum column_kind kind;
    bool is_main;     /* it shows the tree, and gets most of the room */
    bool is_optional; /* on a narrow screen; the last go first */
};

/* Zero is blank. */
struct cell {
    double number;
    const char *text;
};

struct row {
    struct link link;
    const char *heading; /* takes the place of its cells; or NULL */
    const char *note;    /* follows its main cell; or NULL */
    enum style style;
    enum tint tint;
    bool is_open;
    bool has_unmade_children;
    bool is_hot;
    uint32_t parent;
    uint32_t depth;   /* the root's children have one */
    u32_vec children; /* in the order shown */
};

enum page_layout {
    LAYOUT_TABLE,
    LAYOUT_FLAME, /* of the first column */
    LAYOUT_TEXT,  /* only the paragraphs */
};

struct page;

/* For a tree that is too large to make at once. */
struct row_maker {
    void *state; /* which the page owns */
    void (*make_children)(struct page *page, uint32_t row);
    /* As page_find(), if it can look into the rows that are not made yet; else NULL. */
    uint32_t (*find)(struct page *page, const char *pattern, int step, byte_buffer *remark);
    void (*free)(void *state);
};

struct page {
    const char *title;
    const char *other_form; /* what flipping it gives; or NULL */
    string_vec paragraphs;
    struct row_maker maker;
    enum page_layout layout;
    bool keeps_order; /* so it cannot be sorted */
    bool is_nested;

    struct page_column columns[MAX_PAGE_COLUMNS];
    size_t column_count;
    size_t main_column;
    size_t widest[MAX_PAGE_COLUMNS]; /* zero for a column without a cell */
    VEC(struct row) rows;
    VEC(struct cell) cells;
    struct string_pool texts;

    uint32_t cursor;
    uint32_t zoom;      /* the row that fills a flame graph */
    size_t sort_number; /* one more than the column; zero for the order in which rows came */
    size_t scroll;
    size_t shown_height; /* when it was last drawn */
    size_t shown_width;
    bool shows_column[MAX_PAGE_COLUMNS];
    bool is_reversed;
};

/* `columns` may be NULL. */
struct page *page_create(const struct page_column *columns);
void page_destroy(struct page *page);

const char *page_text(struct page *page, const char *format, ...) PRINTF_LIKE(2);

/* Adds a paragraph, unless it is empty. */
void page_say(struct page *page, const char *format, ...) PRINTF_LIKE(2);

/* These return the new row. There is a cell for each column. A heading is open. */
uint32_t page_add(struct page *page, uint32_t parent, struct link link, const struct cell *cells);
uint32_t page_add_heading(struct page *page, uint32_t parent, const char *text);

#define CELLS(...) ((const struct cell[MAX_PAGE_COLUMNS]){__VA_ARGS__})
#define NUMBER(value) ((struct cell){.number = (double)(value)})
#define TEXT(value) ((struct cell){.text = (value)})
#define PLACE(file, line) ((struct cell){(line), (file)})

/* It moves when a row is added. */
static inline struct row *page_row(const struct page *page, uint32_t row)
{
    return &page->rows.items[row];
}

static inline struct cell page_cell(const struct page *page, uint32_t row, size_t column)
{
    return page->cells.items[row * page->column_count + column];
}

static inline bool row_has_children(const struct row *row)
{
    return row->children.count || row->has_unmade_children;
}

void page_append_cell(const struct page *page, uint32_t row, size_t column, byte_buffer *out);

void page_make_children(struct page *page, uint32_t row);
void page_open(struct page *page, uint32_t row);

/* Opens the row, its first child and so on, for as long as they keep a fair part of its cost. */
uint32_t page_open_hottest_path(struct page *page, uint32_t row);

/* Puts the cursor on a row, and opens those above it. */
void page_select(struct page *page, uint32_t row);

/* The rows in their order: all that are made, or only those that show. The caller frees the list.
 */
u32_vec page_list(const struct page *page, bool only_shown);

/* Steps to the next or the previous column that has cells. */
void page_sort_by_next(struct page *page, int step);
void page_reverse(struct page *page);

/* A part of a name, whose case matters only if the pattern has a capital; or a glob on all of it.
 */
bool search_matches(const char *pattern, const char *text);
bool page_row_matches(const struct page *page, uint32_t row, const char *pattern);

/* The next match, or the previous for a negative step; zero begins. ROOT_ROW if there is none. */
uint32_t page_find(struct page *page, const char *pattern, int step, byte_buffer *remark);
