/* Fitting text from a recording into a terminal. All of it comes out printable. */
#pragma once

#include "cli/terminal/terminal.h"
#include "core/base/buffer.h"

#define ELLIPSIS "..."

/* COLUMNS, else the width of the terminal on stdout, else a width that suits a file or a pager. */
size_t terminal_width(void);

/* How text gives way when it is too long. */
enum fitting {
    FIT_END,      /* loses its end */
    FIT_START,    /* loses its start, as a path can */
    FIT_FUNCTION, /* loses parameters, then template arguments, then scopes */
};

/* Appends `text`, made no wider than `width` columns. */
void append_fitted(byte_buffer *out, const char *text, size_t width, enum fitting fitting);

/* Appends a line of source to an empty buffer. It is not yet printable. */
void append_without_tabs(byte_buffer *out, const char *text);

/* Appends text that is printable already. */
void append_styled(byte_buffer *out, const char *printable, enum style style);

size_t printable_width(const char *text);

/* Appends a paragraph as whole lines, broken between words. It starts at the others' `indent`. */
void append_wrapped(byte_buffer *out, const char *text, size_t width, size_t indent);

/* Prints a paragraph. */
void print_wrapped(const char *text, size_t width);

/* The same after `lead`, which is ASCII, with the later lines indented as far. */
void print_hanging(const char *lead, const char *text, size_t width);

struct table_column {
    const char *title;
    enum fitting fitting;
    bool is_number;   /* aligned right, and never shortened */
    size_t min_width; /* down to which it gives way to the others */
};

struct table_cell {
    char *text;
    size_t indent;
    const char *note; /* follows the text, and is never shortened; or NULL */
    enum style style;
};

/* Start with the columns alone. The table owns its cells' text. */
struct table {
    const struct table_column *columns;
    size_t column_count;
    VEC(struct table_cell) cells;
};

/* Adds the next cell, row by row. The result is valid until the next one is added. */
struct table_cell *table_add(struct table *table, const char *format, ...) PRINTF_LIKE(2);

/*
 * Prints the table and frees its cells. Columns that are empty throughout are left out. Functions
 * that differ keep the words that tell them apart.
 */
void table_print(struct table *table, size_t width);
