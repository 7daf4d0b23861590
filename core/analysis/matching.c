#include "core/analysis/matching.h"

#include "core/base/text.h"

#include <fnmatch.h>

bool thread_matches(const struct profile_thread *thread, const char *selector)
{
    uint64_t tid;
    return (text_to_u64(selector, &tid) && tid == (uint64_t)thread->tid) ||
           text_equal(selector, thread->name) || fnmatch(selector, thread->name, 0) == 0;
}

bool function_name_has_operator_at(const char *name, size_t position)
{
    return text_starts_with(name + position, "operator") &&
           (position == 0 || strchr(": <(,&*", name[position - 1]));
}

size_t function_name_parameters(const char *name)
{
    const size_t length = strlen(name);
    const char *close = strrchr(name, ')');
    /* Only qualifiers may follow; otherwise these parentheses belong to a scope. */
    if (!close || close[1 + strspn(close + 1, " &constvolatile")])
        return length;
    size_t depth = 0;
    for (const char *at = close; at > name; at--) {
        depth += *at == ')';
        if (*at == '(' && --depth == 0) {
            const size_t start = (size_t)(at - name);
            const bool is_call_operator =
                start >= 8 && function_name_has_operator_at(name, start - 8);
            return is_call_operator ? length : start;
        }
    }
    return length;
}

bool function_name_matches(const char *name, const char *pattern)
{
    AUTO_FREE char *bare = xstrndup(name, function_name_parameters(name));
    if (text_equal(name, pattern) || text_equal(bare, pattern))
        return true;
    /* A bracketed name such as [truncated] would otherwise be a set of letters. */
    if (!strpbrk(pattern, "*?") && pattern[0] == '[')
        return false;
    return fnmatch(pattern, name, 0) == 0 || fnmatch(pattern, bare, 0) == 0;
}

/* A method may be asked for by its place, as area(shapes.jl:9), whatever its arguments. */
static bool is_defined_as(const struct profile_function *function, const char *pattern)
{
    if (!function->language || !function->file || !text_starts_with(pattern, function->name))
        return false;
    AUTO_FREE char *placed =
        xasprintf("%s(%s:%u)", function->name, path_base_name(function->file), function->line);
    return text_equal(placed, pattern);
}

/* The caller frees the result. */
static char *without_spaces(const char *text)
{
    char *dense = xstrdup(text), *end = dense;
    for (; *text; text++)
        if (*text != ' ')
            *end++ = *text;
    *end = '\0';
    return dense;
}

/* A pattern with arguments, however it is spaced, may pick among a method's specializations. */
static bool is_called_as(const struct profile_function *function, const char *pattern)
{
    if (!function->language || !function->signature || !strchr(pattern, '('))
        return false;
    AUTO_FREE char *signature = without_spaces(function->signature);
    AUTO_FREE char *glob = without_spaces(pattern);
    return text_equal(signature, glob) || fnmatch(glob, signature, 0) == 0;
}

char *pattern_for_name(const char *name)
{
    const bool is_plain = !strpbrk(name + (name[0] == '['), "*?[\\");
    AUTO_BUFFER byte_buffer pattern = {0};
    for (; *name; name++)
        buffer_printf(&pattern, "%s%c", !is_plain && strchr("*?[\\", *name) ? "\\" : "", *name);
    return xstrdup(buffer_text(&pattern));
}

static bool is_shown_as(const struct profile_function *function, const char *pattern)
{
    return text_equal(function->shown_name, pattern) ||
           (function->shown_name && strchr(pattern, '\\') &&
            fnmatch(pattern, function->shown_name, 0) == 0);
}

bool function_matches(const struct profile_function *function, const char *pattern)
{
    bool matches = function_name_matches(function->name, pattern) ||
                   is_defined_as(function, pattern) || is_called_as(function, pattern) ||
                   text_equal(function->signature, pattern) || is_shown_as(function, pattern);
    const char *aliases = function->aliases;
    for (char *alias; !matches && (alias = function_next_alias(&aliases)); free(alias))
        matches = function_name_matches(alias, pattern);
    return matches;
}

bool function_matches_any(const struct profile_function *function, const string_vec *patterns)
{
    vec_foreach (pattern, patterns)
        if (function_matches(function, *pattern))
            return true;
    return false;
}

bool module_name_matches(const char *module, const char *pattern)
{
    return *module && (fnmatch(pattern, module, 0) == 0 ||
                       (text_starts_with(module, pattern) &&
                        text_starts_with(module + strlen(pattern), ".so")));
}

bool *profile_match_functions_or_modules(const struct profile *profile, const string_vec *patterns)
{
    bool *matches = xcalloc(profile->functions.count, sizeof *matches);
    for (size_t i = 0; i < profile->functions.count; i++)
        vec_foreach (pattern, patterns)
            matches[i] |= function_matches(&profile->functions.items[i], *pattern) ||
                          module_name_matches(profile->functions.items[i].module, *pattern);
    return matches;
}

bool profile_match_functions(const struct profile *profile, const char *pattern, bool *matched,
                             struct error *error)
{
    bool found = false;
    for (size_t i = 0; i < profile->functions.count; i++)
        if (function_matches(&profile->functions.items[i], pattern))
            matched[i] = found = true;
    if (found)
        return true;

    struct nearest_names nearest = {.typed = pattern};
    CLEANUP(string_pool_free) struct string_pool bare_names = {0};
    vec_foreach (function, &profile->functions)
        nearest_names_offer(&nearest,
                            string_pool_intern_prefix(&bare_names, function->name,
                                                      function_name_parameters(function->name)));
    AUTO_BUFFER byte_buffer advice = {0};
    nearest_names_describe(&nearest, &advice);
    return error_set(error, ERROR_UNSUPPORTED, "no function in the profile matches '%s'%s", pattern,
                     buffer_text(&advice));
}

bool *profile_match_instructions(const struct profile *profile, const char *pattern)
{
    AUTO_FREE bool *matches = xcalloc(profile->functions.count, sizeof *matches);
    for (size_t i = 0; i < profile->functions.count; i++)
        matches[i] = function_matches(&profile->functions.items[i], pattern);
    const struct profile_frame *frames = profile->frames.items;
    bool *is_matched = xcalloc(profile->frames.count, sizeof *is_matched);
    for (size_t first = 0, end; first < profile->frames.count; first = end) {
        bool has_match = matches[frames[first].function];
        for (end = first + 1; end < profile->frames.count && frame_is_inlined(&frames[end]); end++)
            has_match |= matches[frames[end].function];
        memset(is_matched + first, has_match, end - first);
    }
    return is_matched;
}
