#include "symbolize/names/source_name.h"

#include "core/base/text.h"
#include "symbolize/names/demangle.h"
#include "symbolize/names/ocaml.h"

/* Whether `suffix` is nothing but marks such as ".isra.0.cold". Go's names have dots too. */
static bool is_clone_suffix(const char *suffix, const char *end)
{
    static const char *const marks[] = {".cold",     ".constprop",   ".isra", ".part",
                                        ".lto_priv", ".localalias",  ".llvm", ".__uniq",
                                        ".clone",    ".specialized", ".abi0"};
    while (suffix < end) {
        size_t mark = 0;
        while (mark < ARRAY_COUNT(marks) &&
               (suffix[1] != marks[mark][1] || !text_starts_with(suffix, marks[mark])))
            mark++;
        if (mark == ARRAY_COUNT(marks))
            return false;
        suffix += strlen(marks[mark]);
        const size_t digits = *suffix == '.' ? strspn(suffix + 1, "0123456789") : 0;
        if (digits)
            suffix += 1 + digits;
        else if (!text_equal(marks[mark], ".cold") && !text_equal(marks[mark], ".localalias") &&
                 !text_equal(marks[mark], ".abi0"))
            return false;
    }
    return true;
}

size_t symbol_stem_length(const char *symbol)
{
    enum {
        MAX_SUFFIX_LENGTH = 256
    };
    const size_t length = *symbol ? 1 + strcspn(symbol + 1, "@") : 0;
    if (length > MAX_SYMBOL_LENGTH)
        return MAX_SYMBOL_LENGTH;
    const char *end = symbol + length;
    for (const char *at = length > MAX_SUFFIX_LENGTH ? end - MAX_SUFFIX_LENGTH : symbol + 1;
         at < end && (at = memchr(at, '.', (size_t)(end - at))); at++)
        if (is_clone_suffix(at, end))
            return (size_t)(at - symbol);
    return length;
}

const char *source_name(struct string_pool *pool, const char *symbol)
{
    const char *stem = string_pool_intern_prefix(pool, symbol, symbol_stem_length(symbol));
    AUTO_BUFFER byte_buffer name = {0};
    const bool is_demangled = text_starts_with(stem, "_Z") || text_starts_with(stem, "_R")
                                  ? demangle(stem, &name)
                                  : demangle_ocaml(stem, &name);
    return is_demangled ? string_pool_intern(pool, buffer_text(&name)) : stem;
}
