#include "symbolize/binaries.h"

#include "symbolize/code/module_code.h"

static struct profile_binary describe(const struct module *module, struct string_pool *strings)
{
    const struct build_id *id = module->image ? &module->image->build_id : &module->build_id;
    const char *path = module->kind == MODULE_KERNEL ? "[kernel.kallsyms]" : module->path;
    return (struct profile_binary){
        .path = string_pool_intern(strings, path),
        .build_id = id->size ? string_pool_intern(strings, build_id_format(id).hex) : NULL,
    };
}

static uint32_t symbol_offset(const struct location *location)
{
    const struct function_start start = module_function_at(location->module, location->file_offset);
    return start.symbol ? (uint32_t)(location->file_offset - start.file_offset) : NO_ID;
}

void binaries_describe(const struct locations *locations, const struct frame_range *frames_of,
                       const struct load_options *options, struct profile *profile)
{
    vec_resize(&profile->binaries, locations->machine->modules.count + 1);
    for (size_t id = 0; id < locations->all.count; id++) {
        const struct location *location = &locations->all.items[id];
        if (!location->module || frames_of[id].count == 0)
            continue;
        const uint32_t binary = location->module->id + 1;
        if (!profile->binaries.items[binary].path)
            profile->binaries.items[binary] = describe(location->module, &profile->strings);
        const uint32_t offset = options->needs_symbol_offsets ? symbol_offset(location) : NO_ID;
        for (uint32_t level = 0; level < frames_of[id].count; level++) {
            struct profile_frame *frame = &profile->frames.items[frames_of[id].first + level];
            frame->binary = binary;
            frame->file_offset = location->file_offset;
            frame->symbol_offset = offset;
        }
    }
}
