#include "symbolize/names/kept_module.h"

/* Takes over one task's results, whose strings it need look up only once. */
struct keeper {
    struct kept_module *kept;
    struct machine *machine;
    struct library_sources *sources;
    const char *runtime;
    struct id_map function_by_names;
    struct id_map file_by_name;
    string_vec files;
};

void kept_module_free(struct kept_module *kept)
{
    vec_free(&kept->locations);
    vec_free(&kept->frames);
    function_table_free(&kept->functions);
}

static bool is_same_function(const struct named_frame *a, const struct named_frame *b)
{
    return a->function == b->function && a->facts == b->facts && a->module == b->module &&
           a->definition.file == b->definition.file;
}

static const char *keep_file(struct keeper *keeper, const struct named_frame *named,
                             const char *file)
{
    const uint64_t key = hash_combine((uintptr_t)file, (uintptr_t)named->language);
    const uint32_t known = id_map_get(&keeper->file_by_name, key);
    if (known < keeper->files.count)
        return keeper->files.items[known];
    id_map_put(&keeper->file_by_name, key, (uint32_t)keeper->files.count);
    vec_push(&keeper->files,
             library_source_path(keeper->sources, keeper->machine, named->language, file));
    return *vec_last(&keeper->files);
}

static uint32_t intern_function(struct keeper *keeper, const struct named_frame *named)
{
    const struct function_facts facts = named->facts && named->facts->name == named->function
                                            ? *named->facts
                                            : (struct function_facts){0};
    AUTO_FREE char *identity =
        facts.distinction || facts.aliases
            ? xasprintf("%s\n%s\n%s", named->function, facts.distinction ?: "", facts.aliases ?: "")
            : NULL;
    return function_table_intern(
        &keeper->kept->functions, &keeper->machine->strings,
        (struct profile_function){.identity = identity,
                                  .name = named->function,
                                  .signature = facts.signature,
                                  .origin = facts.origin,
                                  .aliases = facts.aliases,
                                  .module = named->module,
                                  .language = named->language,
                                  .runtime = keeper->runtime,
                                  .file = keep_file(keeper, named, named->definition.file),
                                  .line = named->definition.line});
}

static uint32_t keep_function(struct keeper *keeper, const struct named_frame *named)
{
    const uint64_t key =
        hash_combine(hash_combine((uintptr_t)named->function, (uintptr_t)named->facts),
                     hash_combine((uintptr_t)named->module, (uintptr_t)named->definition.file));
    uint32_t id = id_map_get(&keeper->function_by_names, key);
    if (id == NO_ID) {
        id = intern_function(keeper, named);
        id_map_put(&keeper->function_by_names, key, id);
    }
    return id;
}

/* `neighbour`, which may be NULL, was kept as `known`. It spares looking up the same names again.
 */
static struct kept_frame keep_frame(struct keeper *keeper, const struct named_frame *named,
                                    const struct named_frame *neighbour,
                                    const struct kept_frame *known)
{
    const uint32_t function = neighbour && is_same_function(named, neighbour)
                                  ? known->function
                                  : keep_function(keeper, named);
    return (struct kept_frame){
        .file = neighbour && named->position.file == neighbour->position.file
                    ? known->file
                    : keep_file(keeper, named, named->position.file),
        .line = named->position.line,
        .function = function,
        .column = named->position.column,
        .is_wrapper = named->is_wrapper,
    };
}

struct kept_module kept_module_of(const struct module_names *task,
                                  const struct locations *locations,
                                  struct library_sources *sources)
{
    struct kept_module kept = {0};
    vec_reserve(&kept.locations, task->locations.count);
    vec_reserve(&kept.frames, task->frames.count);
    struct keeper keeper = {
        .kept = &kept, .machine = locations->machine, .sources = sources, .runtime = task->runtime};
    struct frame_range before = {0};
    for (size_t i = 0; i < task->locations.count; i++) {
        const struct frame_range range = task->ranges.items[i];
        const uint32_t id = (uint32_t)(task->locations.items[i] - locations->all.items);
        if (frame_range_equal(range, before)) {
            vec_push(&kept.locations,
                     (struct kept_location){id, vec_last(&kept.locations)->frames});
            continue;
        }
        vec_push(&kept.locations,
                 (struct kept_location){id, {(uint32_t)kept.frames.count, range.count}});
        for (uint32_t level = 0; level < range.count; level++)
            vec_push(
                &kept.frames,
                keep_frame(&keeper, &task->frames.items[range.first + level],
                           level < before.count ? &task->frames.items[before.first + level] : NULL,
                           &kept.frames.items[kept.frames.count - before.count]));
        before = range;
    }
    id_map_free(&keeper.function_by_names);
    id_map_free(&keeper.file_by_name);
    vec_free(&keeper.files);
    return kept;
}
