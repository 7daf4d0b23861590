#include "cli/terminal/layout.h"

#include "core/analysis/matching.h"
#include "core/base/text.h"
#include "core/profile/shown_names.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    MIN_WIDTH = 40,
    TAB_WIDTH = 4,
    FILE_WIDTH = 120
};

size_t terminal_width(void)
{
    const char *columns = getenv("COLUMNS");
    uint64_t width = 0;
    struct winsize size;
    if (!columns || !text_to_u64(columns, &width) || width == 0)
        width =
            ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : FILE_WIDTH;
    return MAX_OF(MIN_OF(width, UINT16_MAX), MIN_WIDTH);
}

/* Near enough to wcwidth(), which would need a UTF-8 locale. */
static size_t character_width(uint32_t c)
{
    if (c >= 0x300 && c <= 0x36f)
        return 0;
    const bool is_wide = (c >= 0x1100 && c <= 0x115f) || (c >= 0x2e80 && c <= 0xa4cf) ||
                         (c >= 0xac00 && c <= 0xd7a3) || (c >= 0xf900 && c <= 0xfaff) ||
                         (c >= 0xff00 && c <= 0xff60) || (c >= 0x1f300 && c <= 0x1faff) ||
                         (c >= 0x20000 && c <= 0x3fffd);
    return is_wide ? 2 : 1;
}

static size_t width_of(const char *printable)
{
    size_t width = 0;
    while (*printable)
        width += character_width(utf8_next(&printable));
    return width;
}

size_t printable_width(const char *text)
{
    AUTO_BUFFER byte_buffer printable = {0};
    text_append_printable(&printable, text);
    return width_of(buffer_text(&printable));
}

static void append_clipped(byte_buffer *out, const char *printable, size_t width, bool keep_end)
{
    size_t remaining = width_of(printable);
    if (remaining <= width) {
        buffer_append_text(out, printable);
        return;
    }
    const size_t room = width - MIN_OF(width, strlen(ELLIPSIS));
    const char *cut = printable;
    if (keep_end) {
        while (remaining > room)
            remaining -= character_width(utf8_next(&cut));
        buffer_printf(out, ELLIPSIS "%s", cut);
        return;
    }
    size_t used = 0;
    for (const char *next = cut; *next && (used += character_width(utf8_next(&next))) <= room;)
        cut = next;
    buffer_printf(out, "%.*s" ELLIPSIS, (int)(cut - printable), printable);
}

/* The length of an operator's name at `text`, whose brackets are not brackets; else zero. */
static size_t operator_length(const char *name, const char *text)
{
    if (!function_name_has_operator_at(name, (size_t)(text - name)))
        return 0;
    const size_t keyword = strlen("operator");
    return keyword + (text_starts_with(text + keyword, "()") ? 2 : strspn(text + keyword, "<>=-"));
}

/* Replaces what is within `open` and `close`, from nesting depth `depth` in, by an ellipsis. */
static char *elide_nested(const char *name, char open, char close, size_t depth)
{
    AUTO_BUFFER byte_buffer out = {0};
    size_t level = 0;
    for (const char *at = name; *at;) {
        const size_t atom = operator_length(name, at);
        const size_t length = atom ? atom : 1;
        const bool is_scope = text_starts_with(at, "(anonymous namespace)");
        const bool opens = !atom && *at == open;
        level -= !atom && *at == close && level > 0 && (at == name || at[-1] != '-');
        if (level < depth)
            buffer_append(&out, at, length);
        level += opens;
        if (opens && level == depth && at[1] != close)
            buffer_append_text(&out, is_scope ? "anon" : ELLIPSIS);
        at += length;
    }
    return xstrdup(buffer_text(&out));
}

/* In place: Rust's "<a::Type as b::Trait>::f" becomes "<Type as Trait>::f". */
static void drop_module_paths(char *name)
{
    char *out = name;
    char *word = name;
    for (const char *at = name; *at;) {
        if (word < out && text_starts_with(at, "::") && strchr(at, '>')) {
            out = word;
            at += strlen("::");
            continue;
        }
        const bool is_in_word = isalnum((unsigned char)*at) || *at == '_';
        *out++ = *at++;
        word = is_in_word ? word : out;
    }
    *out = '\0';
}

/* In place. At the very start, the brackets are all there is of a type. */
static void drop_elided_arguments(char *name)
{
    static const char elided[] = "<" ELLIPSIS ">";
    for (char *at; *name && (at = strstr(name + 1, elided));)
        memmove(at, at + strlen(elided), strlen(at + strlen(elided)) + 1);
}

static void append_without_outer_scopes(byte_buffer *out, const char *name, size_t width)
{
    static const char mark[] = ELLIPSIS "::";
    const char *rest = name;
    while (width_of(rest) > width && strstr(rest, "::"))
        rest = strstr(rest, "::") + strlen("::");
    /* One more scope matters more than the mark. */
    if (rest != name && width_of(rest) + strlen(mark) <= width)
        buffer_append_text(out, mark);
    append_clipped(out, rest, width, false);
}

static void append_bare_function(byte_buffer *out, const char *printable, size_t width)
{
    static const struct {
        char open, close;
        size_t depth;
    } steps[] = {{'<', '>', 3}, {'{', '}', 3}, {'<', '>', 2},
                 {'{', '}', 2}, {'(', ')', 1}, {'<', '>', 1}};
    AUTO_FREE char *name = xstrdup(printable);
    if (*name == '<' && width_of(name) > width)
        drop_module_paths(name);
    for (size_t i = 0; i < ARRAY_COUNT(steps) && width_of(name) > width; i++) {
        char *shorter = elide_nested(name, steps[i].open, steps[i].close, steps[i].depth);
        free(name);
        name = shorter;
    }
    if (width_of(name) > width)
        name[function_name_parameters(name)] = '\0';
    if (width_of(name) > width)
        drop_elided_arguments(name);
    append_without_outer_scopes(out, name, width);
}

/* The notes are there to tell it from another, so they keep a share; aliases only hint at that. */
static void append_function(byte_buffer *out, const char *printable, size_t width)
{
    AUTO_FREE char *name = xstrndup(printable, shown_name_notes(printable));
    const char *notes = printable + strlen(name);
    const bool has_only_aliases = shown_name_aliases(printable) == strlen(name);
    const size_t name_share = has_only_aliases ? width * 4 / 5 : width * 3 / 5;
    const size_t notes_width = MIN_OF(width_of(notes), width - MIN_OF(width_of(name), name_share));
    if (notes_width < width_of(notes) && notes_width <= strlen(" [" ELLIPSIS)) {
        append_bare_function(out, name, width);
        return;
    }
    append_bare_function(out, name, width - notes_width);
    append_clipped(out, notes, notes_width, false);
}

void append_fitted(byte_buffer *out, const char *text, size_t width, enum fitting fitting)
{
    AUTO_BUFFER byte_buffer printable = {0};
    text_append_printable(&printable, text);
    if (fitting == FIT_FUNCTION)
        append_function(out, buffer_text(&printable), width);
    else
        append_clipped(out, buffer_text(&printable), width, fitting == FIT_START);
}

void append_without_tabs(byte_buffer *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '\t')
            buffer_printf(out, "%*s", (int)(TAB_WIDTH - out->count % TAB_WIDTH), "");
        else
            buffer_append_u8(out, (uint8_t)*text);
    }
}

void append_styled(byte_buffer *out, const char *printable, enum style style)
{
    if (style == STYLE_PLAIN || !*printable)
        buffer_append_text(out, printable);
    else
        buffer_printf(out, "%s%s%s", style_code(style), printable, style_code(STYLE_PLAIN));
}

void append_wrapped(byte_buffer *out, const char *text, size_t width, size_t indent)
{
    width -= indent;
    AUTO_FREE char *words = xstrdup(text);
    size_t column = 0;
    for (char *rest = words; rest;) {
        AUTO_BUFFER byte_buffer word = {0};
        append_fitted(&word, strsep(&rest, " "), width, FIT_END);
        const size_t needed = width_of(buffer_text(&word));
        const bool breaks = column + 1 + needed > width;
        if (column)
            buffer_printf(out, "%s%*s", breaks ? "\n" : "", breaks ? (int)indent : 1, "");
        buffer_append_text(out, buffer_text(&word));
        column = needed + (column == 0 || breaks ? 0 : column + 1);
    }
    buffer_append_u8(out, '\n');
}

void print_hanging(const char *lead, const char *text, size_t width)
{
    AUTO_BUFFER byte_buffer lines = {0};
    append_wrapped(&lines, text, width, strlen(lead));
    printf("%s%s", lead, buffer_text(&lines));
}

void print_wrapped(const char *text, size_t width)
{
    print_hanging("", text, width);
}
