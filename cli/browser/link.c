#include "cli/browser/link.h"

struct link link_to_function(enum link_kind kind, const struct profile *profile,
                             uint32_t function_id)
{
    const struct profile_function *function = &profile->functions.items[function_id];
    return (struct link){.kind = kind,
                         .file = function->file,
                         .name = function->shown_name,
                         .identity = function->identity,
                         .module = function->module,
                         .definition = function->file};
}

struct link link_to_frame(enum link_kind kind, const struct profile *profile, uint32_t frame_id)
{
    const struct profile_frame *frame = &profile->frames.items[frame_id];
    struct link link = link_to_function(kind, profile, frame->function);
    link.file = frame->file;
    link.line = frame->line;
    return link;
}

bool link_is_to(const struct link *link, const struct profile_function *function)
{
    return link->identity == function->identity && link->module == function->module &&
           link->definition == function->file;
}

uint32_t link_find_function(const struct link *link, const struct profile *profile)
{
    for (uint32_t id = 0; id < profile->functions.count; id++)
        if (link_is_to(link, &profile->functions.items[id]))
            return id;
    return NO_ID;
}
