#include "symbolize/names/frame_writer.h"

#include "core/analysis/query.h"
#include "symbolize/code/entry.h"
#include "symbolize/code/module_code.h"
#include "symbolize/names/want.h"

enum {
    LOCATIONS_IN_PIECE = 1 << 12
};

struct planned_frames {
    uint32_t location;
    const struct kept_frame *frames;
    const uint32_t *function_numbers; /* by kept function: one more than the profile's */
};

void frame_writer_plan(struct frame_writer *writer, const struct kept_module *kept,
                       const uint8_t *wants)
{
    struct profile *profile = writer->profile;
    uint32_t *numbers = xcalloc(kept->functions.count, sizeof *numbers);
    vec_push(&writer->function_lists, numbers);
    const struct kept_location *last = NULL;
    vec_foreach (location, &kept->locations) {
        if (!wants[location->id])
            continue;
        if (wants[location->id] == WANT_LINES && last &&
            frame_range_equal(last->frames, location->frames)) {
            writer->frames_of[location->id] = writer->frames_of[last->id];
            continue;
        }
        last = location;
        const struct kept_frame *frames = &kept->frames.items[location->frames.first];
        for (const struct kept_frame *at = frames; at < frames + location->frames.count; at++)
            if (!numbers[at->function])
                numbers[at->function] =
                    1 +
                    function_table_add(&profile->functions, &kept->functions.items[at->function]);
        writer->frames_of[location->id] = (struct frame_range){
            (uint32_t)profile->frames.count + writer->planned_count, location->frames.count};
        writer->planned_count += location->frames.count;
        vec_push(&writer->plan, (struct planned_frames){location->id, frames, numbers});
    }
}

static uint32_t symbol_offset(const struct location *location)
{
    const struct function_start start = module_function_at(location->module, location->file_offset);
    return start.symbol ? (uint32_t)(location->file_offset - start.file_offset) : NO_ID;
}

static void write_site(const struct frame_writer *writer, uint32_t id,
                       struct profile_frame *innermost)
{
    const struct location *location = &writer->locations->all.items[id];
    innermost->is_at_entry = location->is_sampled && location_is_at_entry(location);
    const struct kept_site *site = site_cache_get(writer->sites, id);
    if (!site)
        return;
    innermost->site = site->kind;
    innermost->is_linkage = site->is_linkage;
    innermost->is_constant = site->is_constant;
    innermost->callee = site->callee;
    innermost->label = site->label;
}

static void write_location(const struct frame_writer *writer, const struct planned_frames *planned)
{
    const struct location *location = &writer->locations->all.items[planned->location];
    const uint32_t offset =
        writer->details & DETAIL_SYMBOL_OFFSETS ? symbol_offset(location) : NO_ID;
    const bool is_script = location->module->kind == MODULE_SCRIPT;
    const struct frame_range range = writer->frames_of[planned->location];
    struct profile_frame *frames = &writer->profile->frames.items[range.first];
    for (uint32_t level = 0; level < range.count; level++) {
        const struct kept_frame *kept = &planned->frames[level];
        frames[level] = (struct profile_frame){
            .function = planned->function_numbers[kept->function] - 1,
            .line = kept->line,
            .column = kept->column,
            .file = kept->file,
            .link_address = is_script ? 0 : location->link_address,
            .file_offset = location->file_offset,
            .binary = location->module->id + 1,
            .symbol_offset = offset,
            .kind = is_script ? FRAME_SCRIPT
                    : level   ? FRAME_INLINED
                              : FRAME_NATIVE,
            .is_wrapper = kept->is_wrapper,
        };
    }
    if (!is_script && (writer->details & DETAIL_SITES))
        write_site(writer, planned->location, &frames[range.count - 1]);
}

static void write_locations(void *context, size_t first, size_t end)
{
    const struct frame_writer *writer = context;
    for (size_t i = first; i < end; i++)
        write_location(writer, &writer->plan.items[i]);
}

void frame_writer_finish(struct frame_writer *writer, struct thread_pool *threads)
{
    struct profile *profile = writer->profile;
    vec_reserve(&profile->frames, profile->frames.count + writer->planned_count);
    profile->frames.count += writer->planned_count;
    thread_pool_for_ranges(threads, writer->plan.count, LOCATIONS_IN_PIECE, write_locations,
                           writer);
    vec_foreach (numbers, &writer->function_lists)
        free(*numbers);
    vec_free(&writer->function_lists);
    vec_free(&writer->plan);
}
