/*
 * The terminal, through ncurses. While it is open the terminal is tracer's, and whatever ends the
 * process, short of SIGKILL, puts it back as it was. All text is made printable here.
 */
#pragma once

#include "cli/terminal/layout.h"

/* Fails, and points to the report, if there is no terminal to open. */
bool screen_check(struct error *error);

bool screen_open(struct error *error);
void screen_close(void);

/* Some whole lines of the screen. */
struct area {
    size_t top;
    size_t height;
    size_t width;
};

/* Starts a picture. Nothing changes until it is shown. */
struct area screen_start(void);
void screen_show(void);

/* What a box of a flame graph is filled with. */
enum tint {
    TINT_NONE,
    TINT_NATIVE,
    TINT_LANGUAGE,
    TINT_LIBRARY,
    TINT_KERNEL,
    TINT_MARKER,
    TINTS,
};

struct ink {
    enum style style;
    enum tint tint;
    bool is_selected;
    bool is_found;
};

/* As much of the text as fits in `width`. Returns the column after it. */
size_t screen_put(size_t y, size_t x, size_t width, const char *text, struct ink ink);

/* The same, shortened as `fitting` says. */
size_t screen_fit(size_t y, size_t x, size_t width, const char *text, enum fitting fitting,
                  struct ink ink);

void screen_fill(size_t y, size_t x, size_t width, struct ink ink);

/* Whether the locale has more than ASCII. */
bool screen_has_unicode(void);

/* Beside these, a key is its character. */
enum {
    PRESSED_NOTHING = 0,
    PRESSED_INTERRUPT = 3,
    PRESSED_TAB = '\t',
    PRESSED_ENTER = '\n',
    PRESSED_ESCAPE = 27,
    PRESSED_UP = 0x110000,
    PRESSED_DOWN,
    PRESSED_LEFT,
    PRESSED_RIGHT,
    PRESSED_PAGE_UP,
    PRESSED_PAGE_DOWN,
    PRESSED_HOME,
    PRESSED_END,
    PRESSED_BACK_TAB,
    PRESSED_BACKSPACE,
    TERMINAL_GONE,
};

/* Deals with resizing, redrawing and suspending itself, after which nothing was pressed. */
uint32_t screen_read_key(int timeout_ms);
