#include "symbolize/names/runtime_frames.h"

#include "core/base/text.h"
#include "symbolize/jit/lines.h"
#include "symbolize/names/expansions.h"
#include "symbolize/names/signatures.h"
#include "symbolize/runtimes/runtime.h"

#include <inttypes.h>

typedef VEC(struct named_frame *) frame_list;

static int compare_texts(const char *a, const char *b)
{
    return a == b ? 0 : strcmp(a ?: "", b ?: "");
}

/* A method comes before its wrapper. */
static int compare_variants(const void *left, const void *right)
{
    const struct named_frame *a = *(struct named_frame *const *)left;
    const struct named_frame *b = *(struct named_frame *const *)right;
    return compare_texts(a->function, b->function) ?: COMPARE(a->variant, b->variant)
               ?: COMPARE(a->is_wrapper, b->is_wrapper);
}

static int compare_places(const struct named_frame *a, const struct named_frame *b)
{
    return compare_texts(a->function, b->function)
               ?: compare_texts(path_base_name(a->definition.file ?: ""),
                                path_base_name(b->definition.file ?: ""))
               ?: COMPARE(a->definition.line, b->definition.line);
}

static int compare_definitions(const void *left, const void *right)
{
    const struct named_frame *a = *(struct named_frame *const *)left;
    const struct named_frame *b = *(struct named_frame *const *)right;
    return compare_places(a, b) ?: COMPARE(a->variant, b->variant);
}

static const char *distinct_name(struct string_pool *pool, const struct named_frame *frame,
                                 bool needs_number)
{
    AUTO_BUFFER byte_buffer text = {0};
    if (frame->definition.file)
        buffer_append_text(&text, path_base_name(frame->definition.file));
    if (frame->definition.file && frame->definition.line)
        buffer_printf(&text, ":%u", frame->definition.line);
    if (needs_number || (text.count == 0 && frame->variant))
        buffer_printf(&text, "%s#%u", text.count ? " " : "", (uint32_t)frame->variant);
    return text.count ? string_pool_printf(pool, "%s(%s)", frame->function, buffer_text(&text))
                      : frame->function;
}

/* `frames` share a name, and are sorted by definition. */
static void rename_namesakes(struct string_pool *pool, struct named_frame **frames, size_t count)
{
    if (compare_definitions(&frames[0], &frames[count - 1]) == 0)
        return;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_places(frames[first], frames[end]) == 0)
            end++;
        const bool needs_number = frames[first]->variant != frames[end - 1]->variant;
        for (size_t i = first; i < end; i++)
            frames[i]->function = distinct_name(pool, frames[i], needs_number);
    }
}

static void tell_variants_apart(struct module_names *names)
{
    frame_list frames = {0};
    vec_foreach (frame, &names->frames)
        if (frame->is_of_runtime)
            vec_push(&frames, frame);
    vec_sort(&frames, compare_variants);
    for (size_t i = 1; i < frames.count; i++) {
        const struct named_frame *before = frames.items[i - 1];
        struct named_frame *frame = frames.items[i];
        if (frame->is_wrapper && !frame_is_signed(frame) && frame->variant == before->variant &&
            text_equal(frame->function, before->function)) {
            frame->definition = before->definition;
            frame->facts = before->facts;
        }
    }
    size_t count = 0;
    vec_foreach (frame, &frames)
        if (!frame_is_signed(*frame))
            frames.items[count++] = *frame;
    frames.count = count;
    vec_sort(&frames, compare_definitions);
    for (size_t first = 0, end = 0; first < frames.count; first = end) {
        while (end < frames.count &&
               text_equal(frames.items[first]->function, frames.items[end]->function))
            end++;
        rename_namesakes(&names->strings, frames.items + first, end - first);
    }
    vec_free(&frames);
}

static void warn_of_ambiguity(const struct module_names *names, const struct jit_file *file)
{
    if (file->format == JIT_MAP)
        notices_add(&names->module->notices,
                    "%s gives some addresses several names, and a perf map has no times: the last "
                    "one written by the time of a sample is shown, as far as that is known",
                    file->path);
    else
        notices_add(&names->module->notices,
                    "%s gives some addresses several names, on another clock than the recording's: "
                    "the last one is shown; 'perf record -k mono' avoids this",
                    file->path);
}

/* A method and its wrapper are compiled together. Calls in the method may take numbers between. */
static const struct jit_code *method_of_wrapper(struct string_pool *pool,
                                                const struct jit_file *file,
                                                const struct jit_code *wrapper,
                                                struct runtime_name *name)
{
    enum {
        REACH = 8
    };
    const size_t index = (size_t)(wrapper - file->codes.items);
    const struct jit_code *method = wrapper;
    uint64_t best = 0;
    for (size_t i = index - MIN_OF(index, REACH); i <= index + REACH && i < file->codes.count;
         i++) {
        const struct runtime_name other = runtime_name_parse(pool, file->codes.items[i].symbol);
        if (other.language == name->language && !other.is_wrapper && other.name == name->name &&
            other.variant <= name->variant && other.variant >= best) {
            best = other.variant;
            method = &file->codes.items[i];
        }
    }
    if (method != wrapper)
        name->variant = best;
    return method;
}

static struct named_frame frame_of_symbol(const struct module_names *names, const char *symbol,
                                          const struct runtime_name *name)
{
    return (struct named_frame){.function = names->raw_names ? symbol : name->name,
                                .module = JIT_MODULE_NAME,
                                .language = name->language,
                                .definition = name->definition,
                                .variant = name->variant,
                                .is_of_runtime = !names->raw_names && !name->is_inlined,
                                .is_wrapper = name->is_wrapper && !names->raw_names};
}

static struct source_position first_position(struct module_names *names,
                                             const struct code_source *source)
{
    vec_foreach (place, &source->places)
        if (place->caller == NO_ID && place->file)
            return (struct source_position){string_pool_intern(&names->strings, place->file),
                                            place->definition_line ?: place->line, 0};
    return (struct source_position){0};
}

/* With all that the file knows: lines, and the method to which a wrapper belongs. */
static struct named_frame frame_of_code(struct module_names *names, struct jit_lines *lines,
                                        const struct jit_code *code)
{
    struct runtime_name name = runtime_name_parse(&names->strings, code->symbol);
    const struct jit_code *method =
        name.is_wrapper ? method_of_wrapper(&names->strings, lines->file, code, &name) : code;
    jit_lines_load(lines, method);
    if (!name.definition.file)
        name.definition = first_position(names, &lines->source);
    if (method != code)
        jit_lines_load(lines, code);
    struct named_frame frame = frame_of_symbol(names, code->symbol, &name);
    if (name.language && !sign_generated_function(names, code, &frame))
        sign_generated_function(names, method, &frame);
    if (name.is_wrapper && frame.definition.line)
        frame.position = frame.definition;
    return frame;
}

static struct named_frame frame_of_inlined(struct module_names *names,
                                           const struct code_place *place)
{
    struct runtime_name name = runtime_name_parse(&names->strings, place->symbol);
    if (!name.definition.file && place->file)
        name.definition = (struct source_position){string_pool_intern(&names->strings, place->file),
                                                   place->definition_line, 0};
    return frame_of_symbol(names, place->symbol, &name);
}

/* `own` is the frame of the code's function. Callers come first, and their number is bounded. */
static void add_frames_of_place(struct module_names *names, const struct code_source *source,
                                const struct code_place *place, const struct named_frame *own)
{
    if (place->caller != NO_ID)
        add_frames_of_place(names, source, &source->places.items[place->caller], own);
    struct named_frame frame = place->caller == NO_ID ? *own : frame_of_inlined(names, place);
    if (place->file && place->line)
        frame.position = (struct source_position){string_pool_intern(&names->strings, place->file),
                                                  place->line, source_column(place->column)};
    else if (frame.definition.line)
        frame.position = frame.definition;
    vec_push(&names->frames, frame);
}

static void add_frames_at(struct module_names *names, const struct code_source *source,
                          uint64_t offset, const struct named_frame *own)
{
    static const struct code_place prologue = {.caller = NO_ID};
    const size_t count = vec_count_at_most(&source->ranges, offset, offset);
    const uint32_t place = count ? source->ranges.items[count - 1].place : NO_ID;
    const size_t first = names->frames.count;
    if (place != NO_ID)
        add_frames_of_place(names, source, &source->places.items[place], own);
    else if (count == 0 && source->ranges.count)
        add_frames_of_place(names, source, &prologue, own);
    else
        vec_push(&names->frames, *own);
    vec_push(&names->ranges,
             (struct frame_range){(uint32_t)first, (uint32_t)(names->frames.count - first)});
}

void name_generated_code(struct module_names *names)
{
    static const struct named_frame unnamed = {.function = JIT_MODULE_NAME,
                                               .module = JIT_MODULE_NAME};
    const struct jit_file *file = names->module->jit;
    const struct jit_code *previous = NULL;
    struct named_frame own = {0};
    CLEANUP(jit_lines_free) struct jit_lines lines = {.file = file};
    vec_foreach (location, &names->locations) {
        const struct jit_code *code = jit_file_code(file, (*location)->file_offset);
        if (!code) {
            add_frames_at(names, &(struct code_source){0}, 0, &unnamed);
            continue;
        }
        if (code != previous) {
            own = frame_of_code(names, &lines, code);
            if (code->is_ambiguous)
                warn_of_ambiguity(names, file);
        }
        previous = code;
        add_frames_at(names, &lines.source, (*location)->file_offset - code->file_offset, &own);
    }
    explain_missing_signatures(names);
    tell_variants_apart(names);
    fold_expansions(names);
}

struct parsed_name {
    bool is_runtimes;
    struct runtime_name name;
};

static void rename_compiled(struct module_names *names, const struct runtime *runtime)
{
    CLEANUP(id_map_free) struct id_map index = {0};
    VEC(struct parsed_name) parsed = {0};
    vec_foreach (frame, &names->frames) {
        uint32_t id = id_map_get(&index, (uintptr_t)frame->function);
        if (id >= parsed.count) {
            id = (uint32_t)parsed.count;
            id_map_put(&index, (uintptr_t)frame->function, id);
            vec_resize(&parsed, id + 1);
            parsed.items[id].is_runtimes = runtime->parse_compiled_name(
                &names->strings, frame->function, &parsed.items[id].name);
        }
        if (!parsed.items[id].is_runtimes)
            continue;
        const struct runtime_name name = parsed.items[id].name;
        frame->language = runtime->language;
        if (names->raw_names)
            continue;
        frame->function = name.name;
        frame->variant = name.variant;
        frame->is_wrapper = name.is_wrapper;
        frame->is_of_runtime = !name.is_inlined;
        /* An image does not say where these are defined, and many files have a method of a name. */
        if (name.is_inlined && !frame->definition.file)
            frame->definition.file = frame->position.file;
    }
    vec_free(&parsed);
}

void rename_compiled_code(struct module_names *names)
{
    vec_foreach (runtime, &names->machine->jit.runtimes)
        if ((*runtime)->parse_compiled_name)
            rename_compiled(names, *runtime);
    sign_compiled_functions(names);
    tell_variants_apart(names);
    fold_expansions(names);
}
