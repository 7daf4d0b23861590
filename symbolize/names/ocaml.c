#include "symbolize/names/ocaml.h"

#include "core/base/text.h"

#include <ctype.h>

#define PREFIX "caml"
#define DUNE_PROGRAM "Dune__exe__"

struct ocaml_symbol {
    const char *module;
    const char *module_end;
    const char *name; /* NULL if it is no such symbol */
    const char *escape;
};

/* Libraries join their modules' names with the same "__", but only those start with a capital. */
static const char *old_separator(const char *module, const char *end)
{
    const char *separator = strstr(module, "__");
    for (const char *at = separator, *next; at && (next = strstr(at + 2, "__")) && next < end;
         at = next)
        if (isupper((unsigned char)at[2]))
            separator = next;
    return separator;
}

static struct ocaml_symbol split(const char *symbol)
{
    if (!text_starts_with(symbol, PREFIX) || !isupper((unsigned char)symbol[strlen(PREFIX)]))
        return (struct ocaml_symbol){0};
    const char *module = symbol + strlen(PREFIX);
    const char *end = module + strcspn(module, ".$");
    /* A lone "$" after an old separator is an escape, and no name starts with a digit. */
    if (*end == '.' || (*end == '$' && !isdigit((unsigned char)end[1])))
        return (struct ocaml_symbol){module, end, end + 1, *end == '$' ? "$$" : "$"};
    const char *separator = old_separator(module, end);
    return (struct ocaml_symbol){module, separator, separator ? separator + 2 : NULL, "$"};
}

bool is_ocaml_symbol(const char *symbol)
{
    const char *name = split(symbol).name;
    return name && *name;
}

static const char *without_number(const char *name, const char *end)
{
    const char *digits = end;
    while (digits > name && isdigit((unsigned char)digits[-1]))
        digits--;
    return digits < end && digits > name + 1 && digits[-1] == '_' ? digits - 1 : end;
}

static void append_unescaped(byte_buffer *out, const char *at, const char *end, const char *escape)
{
    const size_t length = strlen(escape);
    while (at < end) {
        const bool is_escaped = at + length + 2 <= end && text_starts_with(at, escape) &&
                                at[length] >= '2' && at[length] <= 'f' &&
                                isxdigit((unsigned char)at[length]) &&
                                isxdigit((unsigned char)at[length + 1]);
        if (is_escaped) {
            const char digits[] = {at[length], at[length + 1], '\0'};
            buffer_append_u8(out, (uint8_t)strtoul(digits, NULL, 16));
            at += length + 2;
        } else {
            buffer_append_u8(out, (uint8_t)*at++);
        }
    }
}

bool demangle_ocaml(const char *symbol, byte_buffer *name)
{
    const struct ocaml_symbol parts = split(symbol);
    if (!parts.name || !*parts.name)
        return false;
    const char *at = parts.module;
    if (text_starts_with(at, DUNE_PROGRAM) && at + strlen(DUNE_PROGRAM) < parts.module_end)
        at += strlen(DUNE_PROGRAM);
    for (; at < parts.module_end; at++) {
        const bool is_joint = text_starts_with(at, "__") && isupper((unsigned char)at[2]);
        buffer_append_u8(name, is_joint ? '.' : (uint8_t)*at);
        at += is_joint;
    }
    buffer_append_u8(name, '.');
    append_unescaped(name, parts.name, without_number(parts.name, strchr(parts.name, '\0')),
                     parts.escape);
    return true;
}
