#include "sampler/emulated/plugin/landmarks.h"

#include "sampler/emulated/plugin/guest.h"

static u64_vec runtime_addresses;

void landmarks_note_mapping(const struct perf_mmap *mapping)
{
    size_t kept = 0;
    vec_foreach (address, &runtime_addresses)
        if (*address - mapping->runtime_address >= mapping->size)
            runtime_addresses.items[kept++] = *address;
    runtime_addresses.count = kept;

    const struct emulated_trigger *trigger = &guest.session->trigger;
    for (size_t i = 0; i < trigger->place_count && i < MAX_TRIGGER_PLACES; i++) {
        const uint64_t distance = trigger->file_offsets[i] - mapping->file_offset;
        if (distance < mapping->size && strncmp(mapping->path, trigger->path, PATH_MAX) == 0)
            vec_push(&runtime_addresses, mapping->runtime_address + distance);
    }
}

bool landmarks_has(uint64_t runtime_address)
{
    vec_foreach (address, &runtime_addresses)
        if (*address == runtime_address)
            return true;
    return false;
}
