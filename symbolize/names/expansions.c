#include "symbolize/names/expansions.h"

#include "core/base/text.h"

/* False if the frame has to stay. */
static bool fold(const struct runtime *runtime, const struct named_frame *frame,
                 struct named_frame *outer)
{
    if (!text_equal(frame->language, runtime->language) ||
        !text_equal(frame->function, runtime->expansion_name))
        return false;
    const struct source_position position = frame->position;
    if (!text_equal(position.file, outer->position.file))
        return !position.file || runtime->is_library_source(position.file);
    /* What is passed to a macro follows its call. An earlier line is in the macro's definition. */
    if (position.line > outer->position.line)
        outer->position = position;
    return true;
}

static void fold_for(struct module_names *names, const struct runtime *runtime)
{
    vec_foreach (range, &names->ranges) {
        if (range > names->ranges.items && range->first == range[-1].first) {
            *range = range[-1];
            continue;
        }
        struct named_frame *frames = &names->frames.items[range->first];
        uint32_t count = 1;
        for (uint32_t level = 1; level < range->count; level++)
            if (!fold(runtime, &frames[level], &frames[count - 1]))
                frames[count++] = frames[level];
        range->count = count;
    }
}

void fold_expansions(struct module_names *names)
{
    vec_foreach (runtime, &names->machine->jit.runtimes)
        if ((*runtime)->expansion_name)
            fold_for(names, *runtime);
}
