#include "core/analysis/call_tree.h"
#include "core/base/text.h"
#include "formats/export/depth.h"

#include <inttypes.h>

/* The format cannot quote its separator. */
static void append_name(byte_buffer *line, const char *name)
{
    const size_t start = line->count;
    text_append_printable(line, name);
    for (size_t i = start; i < line->count; i++)
        if (line->items[i] == ';')
            line->items[i] = ':';
}

void export_folded(const struct export_request *request)
{
    CLEANUP(profile_free) struct profile profile;
    profile_derive_capped(&profile, request);
    cost_rows tree = call_tree_build(&profile, request->event, GROUP_BY_NAME);
    AUTO_BUFFER byte_buffer line = {0};
    u64_vec length_at_depth = {0};
    vec_foreach (node, &tree) {
        vec_resize(&length_at_depth, node->depth + 1);
        line.count = node->depth ? length_at_depth.items[node->depth - 1] : 0;
        if (node->depth)
            buffer_append_u8(&line, ';');
        append_name(&line, profile_function_of(&profile, node->frame)->shown_name);
        length_at_depth.items[node->depth] = line.count;
        if (node->self)
            fprintf(request->out, "%s %" PRIu64 "\n", buffer_text(&line), node->self);
    }
    vec_free(&length_at_depth);
    vec_free(&tree);
}
