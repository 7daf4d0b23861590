#include "sampler/emulated/trigger.h"

#include "sampler/plan/needed.h"
#include "sampler/plan/placement.h"

#include <stdio.h>

static bool add_entries(struct emulated_trigger *trigger, const code_ranges *ranges,
                        const char *function, struct error *error)
{
    vec_foreach (range, ranges) {
        if (range->is_cold)
            continue;
        if (trigger->place_count == MAX_TRIGGER_PLACES)
            return error_set(error, ERROR_USAGE,
                             "'%s' has more than %d overloads or copies; add its parameters",
                             function, MAX_TRIGGER_PLACES);
        snprintf(trigger->path, sizeof trigger->path, "%s", range->path);
        trigger->file_offsets[trigger->place_count++] = range->file_offset;
    }
    return trigger->place_count ||
           error_set(error, ERROR_USAGE, "'%s' is never called; name its function", function);
}

bool emulated_trigger_place(struct emulated_trigger *trigger,
                            const struct snapshot_options *options, const char *program_path,
                            struct error *error)
{
    if (!options->trigger)
        return true;
    trigger->limit_ns = options->trigger_ns;
    CLEANUP(placement_free) struct placement placement = {0};
    needed_binaries(program_path, &placement.strings, &placement.binaries);
    code_ranges ranges = {0};
    const bool is_placed = placement_find_function(&placement, options->trigger, &ranges, error) &&
                           add_entries(trigger, &ranges, options->trigger, error);
    vec_free(&ranges);
    return is_placed || error_prefix(error, "--trigger");
}
