#include "formats/export/svg_colors.h"

#include "core/base/text.h"

enum {
    KIND_JULIA,
    KIND_PYTHON,
    KIND_LUA,
    KIND_JAVASCRIPT,
    KIND_JAVA,
    KIND_DOTNET,
    KIND_CSHARP,
    KIND_OTHER_LANGUAGE,
    KIND_NATIVE,
    KIND_INLINED,
    KIND_RUNTIME,
    KIND_KERNEL,
    KIND_MARKER,
};

/* A language's title is its name in the profile, but for case. */
const struct code_kind code_kinds[CODE_KINDS] = {
    [KIND_JULIA] = {"Julia", {165, 140, 220}},
    [KIND_PYTHON] = {"Python", {95, 190, 110}},
    [KIND_LUA] = {"Lua", {70, 190, 190}},
    [KIND_JAVASCRIPT] = {"JavaScript", {170, 205, 60}},
    [KIND_JAVA] = {"Java", {228, 110, 130}},
    [KIND_DOTNET] = {"dotnet", {205, 150, 200}},
    [KIND_CSHARP] = {"CSharp", {140, 205, 170}},
    [KIND_OTHER_LANGUAGE] = {"other language", {140, 200, 215}},
    [KIND_NATIVE] = {"native", {228, 122, 65}},
    [KIND_INLINED] = {"native, inlined", {230, 212, 110}},
    [KIND_RUNTIME] = {"runtime or system library", {200, 170, 140}},
    [KIND_KERNEL] = {"kernel", {110, 150, 215}},
    [KIND_MARKER] = {NULL, {190, 190, 190}},
};

size_t code_kind_of(const struct profile_function *function, bool is_inlined)
{
    if (function && function->language) {
        size_t kind = 0;
        while (kind < KIND_OTHER_LANGUAGE &&
               strcasecmp(code_kinds[kind].title, function->language) != 0)
            kind++;
        return kind;
    }
    if (!function || !*function->module)
        return KIND_MARKER;
    if (text_starts_with(function->module, "[kernel"))
        return KIND_KERNEL;
    return function->runtime ? KIND_RUNTIME : is_inlined ? KIND_INLINED : KIND_NATIVE;
}

static uint8_t paler(uint8_t level)
{
    return (uint8_t)(level + (UINT8_MAX - level) / 3);
}

struct color color_of(const struct profile_function *function, bool is_inlined)
{
    const size_t kind = code_kind_of(function, is_inlined);
    struct color color = code_kinds[kind].color;
    if (!function || kind == KIND_MARKER)
        return color;
    const uint8_t shade =
        (uint8_t)(hash_bytes(function->shown_name, strlen(function->shown_name)) % 25);
    color.red += shade;
    color.green += shade;
    color.blue += shade;
    return is_inlined && kind != KIND_INLINED
               ? (struct color){paler(color.red), paler(color.green), paler(color.blue)}
               : color;
}
