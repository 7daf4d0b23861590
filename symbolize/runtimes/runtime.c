#include "symbolize/runtimes/runtime.h"

#include "core/base/text.h"
#include "symbolize/names/source_name.h"

#include <fnmatch.h>

#define ROW(name) &name##_runtime,
const struct runtime *const known_runtimes[] = {RUNTIME_TABLE(ROW, ROW) NULL};

void runtime_set_add(runtime_set *set, const struct runtime *runtime)
{
    vec_foreach (known, set)
        if (*known == runtime)
            return;
    vec_push(set, runtime);
}

static bool is_wildcard(char c)
{
    return c == '*' || c == '[' || c == '?' || c == '\\';
}

static bool matches(const char *glob, const char *text)
{
    /* fnmatch() is slow to see that a name starts otherwise, or lacks what follows a star. */
    size_t at = 0;
    while (glob[at] && glob[at] == text[at] && !is_wildcard(glob[at]))
        at++;
    if (!is_wildcard(glob[at]))
        return glob[at] == text[at];
    const char *needed = glob + at + 1;
    const size_t length = glob[at] == '*' ? strcspn(needed, "*[?\\") : 0;
    return (length == 0 || memmem(text + at, strlen(text + at), needed, length)) &&
           fnmatch(glob + at, text + at, 0) == 0;
}

bool runtime_lists(const char *const *globs, const char *text)
{
    for (; globs && *globs; globs++)
        if (matches(*globs, text))
            return true;
    return false;
}

static bool lists_file(const char *const *globs, const char *path)
{
    const char *name = path_base_name(path);
    for (; globs && *globs; globs++)
        if (matches(*globs, strchr(*globs, '/') ? path : name))
            return true;
    return false;
}

bool runtime_has_binary(const struct runtime *runtime, const char *path)
{
    return lists_file(runtime->binaries, path);
}

const struct runtime *runtime_owning(const char *path)
{
    for (const struct runtime *const *runtime = known_runtimes; *runtime; runtime++)
        if (runtime_has_binary(*runtime, path) || lists_file((*runtime)->libraries, path))
            return *runtime;
    return NULL;
}

struct runtime_name runtime_name_parse(struct string_pool *pool, const char *symbol)
{
    for (const struct runtime *const *runtime = known_runtimes; *runtime; runtime++) {
        struct runtime_name parsed;
        runtime_name_parser *parse = (*runtime)->parse_generated_name;
        if (parse && parse(pool, symbol, &parsed)) {
            parsed.language = (*runtime)->language;
            return parsed;
        }
    }
    const bool is_mangled = text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R");
    return (struct runtime_name){.name = is_mangled ? source_name(pool, symbol)
                                                    : string_pool_intern(pool, symbol)};
}

const struct runtime *runtime_opcode_names(const struct elf_image *image, const char *symbol,
                                           struct string_pool *pool, string_vec *names)
{
    for (const struct runtime *const *runtime = known_runtimes; *runtime; runtime++) {
        if ((*runtime)->opcode_names)
            (*runtime)->opcode_names(image, symbol, pool, names);
        if (names->count)
            return *runtime;
    }
    return NULL;
}

bool function_is_known_dispatcher(const char *name)
{
    for (const struct runtime *const *runtime = known_runtimes; *runtime; runtime++)
        if (runtime_lists((*runtime)->dispatchers, name))
            return true;
    return false;
}

struct dispatch_role runtime_dispatch_role(const char *name, const char *language)
{
    struct dispatch_role role = {0};
    for (const struct runtime *const *known = known_runtimes; *known; known++) {
        const struct runtime *runtime = *known;
        if (language && text_equal(runtime->language, language)) {
            role.needs_dispatcher = runtime->needs_dispatcher;
            role.nameless_dispatcher = runtime->nameless_dispatcher;
        }
        for (const char *const *glob = runtime->linkers; glob && *glob; glob++)
            role.links |= matches(*glob, name);
        for (const struct shared_target *shared = runtime->shared_targets; shared && shared->name;
             shared++)
            if (text_equal(shared->name, name))
                role.stands_for = shared->stands_for;
    }
    return role;
}

bool function_is_dispatcher(const struct function_roles *roles, const char *name)
{
    return function_is_gone_through(roles, name) || function_is_known_dispatcher(name);
}
