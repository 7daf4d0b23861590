#include "symbolize/names/name_cache.h"

#include "core/base/sort.h"
#include "core/base/thread_pool.h"
#include "symbolize/code/entry.h"
#include "symbolize/code/module_code.h"
#include "symbolize/names/module_names.h"

struct module_use {
    struct module *module;
    size_t wanted_count;
    bool has_new;
};

typedef VEC(struct module_use) module_uses;
typedef VEC(struct module_names) module_tasks;

static void kept_module_free(struct kept_module *kept)
{
    vec_free(&kept->locations);
    vec_free(&kept->frames);
}

void name_cache_free(struct name_cache *cache)
{
    vec_foreach (kept, &cache->modules)
        kept_module_free(kept);
    vec_free(&cache->modules);
    vec_free(&cache->is_named);
    function_table_free(&cache->functions);
    site_cache_free(&cache->sites);
    library_sources_free(&cache->library_sources);
}

static struct string_pool *strings_of(const struct name_cache *cache)
{
    return &cache->locations->machine->strings;
}

static int compare_uses(const void *left, const void *right)
{
    const struct module_use *a = left;
    const struct module_use *b = right;
    return COMPARE(b->wanted_count, a->wanted_count) ?: COMPARE(a->module->id, b->module->id);
}

/* The modules with wanted locations. The largest is first, so that its task starts first. */
static module_uses find_uses(struct name_cache *cache, const uint8_t *wants)
{
    const struct locations *locations = cache->locations;
    module_uses uses = {0};
    vec_foreach (module, &locations->machine->modules)
        vec_push(&uses, (struct module_use){.module = *module});
    vec_resize(&cache->modules, uses.count);
    vec_resize(&cache->is_named, locations->all.count);
    for (size_t id = GAP_LOCATION + 1; uses.items && id < locations->all.count; id++) {
        if (!wants[id])
            continue;
        struct module_use *use = &uses.items[locations->all.items[id].module->id];
        if (use->wanted_count++ == 0)
            use->wanted_count += locations->by_module.items[use->module->id].merged_count;
        use->has_new |= !cache->is_named.items[id];
    }
    vec_sort(&uses, compare_uses);
    while (uses.count && vec_last(&uses)->wanted_count == 0)
        uses.count--;
    return uses;
}

/* Namesakes are told apart within a task, so a module with anything new is named again, whole. */
static module_tasks plan_tasks(struct name_cache *cache, const module_uses *uses,
                               const uint8_t *wants)
{
    const struct locations *locations = cache->locations;
    AUTO_FREE size_t *task_numbers = xcalloc(cache->modules.count, sizeof *task_numbers);
    module_tasks tasks = {0};
    vec_foreach (use, uses) {
        if (!use->has_new)
            continue;
        vec_push(&tasks, (struct module_names){.machine = locations->machine,
                                               .module = use->module,
                                               .raw_names = cache->options.raw_names});
        task_numbers[use->module->id] = tasks.count;
    }
    for (size_t id = GAP_LOCATION + 1; tasks.items && id < locations->all.count; id++) {
        const struct location *location = &locations->all.items[id];
        const size_t number = task_numbers[location->module->id];
        cache->is_named.items[id] |= wants[id] != WANT_NOTHING;
        if (number && cache->is_named.items[id])
            vec_push(&tasks.items[number - 1].locations, location);
    }
    return tasks;
}

static uint64_t address_of(const void *location)
{
    return (*(const struct location *const *)location)->link_address;
}

static void run_task(void *context, size_t index)
{
    struct module_names *task = &((module_tasks *)context)->items[index];
    vec_sort_by_key(&task->locations, address_of);
    /* An address has few uses. */
    const struct location **all = task->locations.items;
    for (size_t i = 1; i < task->locations.count; i++)
        for (size_t at = i; at && all[at - 1]->link_address == all[at]->link_address &&
                            all[at - 1]->use > all[at]->use;
             at--) {
            const struct location *later = all[at - 1];
            all[at - 1] = all[at];
            all[at] = later;
        }
    name_module(task);
}

static bool is_same_function(const struct named_frame *a, const struct named_frame *b)
{
    return a->function == b->function && a->facts == b->facts && a->module == b->module &&
           a->definition.file == b->definition.file;
}

/* Takes over one task's results, whose strings it need look up only once. */
struct keeper {
    struct name_cache *cache;
    const char *runtime;
    struct id_map function_by_names;
    struct id_map file_by_name;
    string_vec files;
};

static const char *keep_file(struct keeper *keeper, const struct named_frame *named,
                             const char *file)
{
    const uint64_t key = hash_combine((uintptr_t)file, (uintptr_t)named->language);
    const uint32_t known = id_map_get(&keeper->file_by_name, key);
    if (known < keeper->files.count)
        return keeper->files.items[known];
    struct name_cache *cache = keeper->cache;
    id_map_put(&keeper->file_by_name, key, (uint32_t)keeper->files.count);
    vec_push(&keeper->files, library_source_path(&cache->library_sources, cache->locations->machine,
                                                 named->language, file));
    return *vec_last(&keeper->files);
}

static uint32_t intern_function(struct keeper *keeper, const struct named_frame *named)
{
    struct name_cache *cache = keeper->cache;
    const struct function_facts facts = named->facts && named->facts->name == named->function
                                            ? *named->facts
                                            : (struct function_facts){0};
    AUTO_FREE char *identity =
        facts.distinction || facts.aliases
            ? xasprintf("%s\n%s\n%s", named->function, facts.distinction ?: "", facts.aliases ?: "")
            : NULL;
    return function_table_intern(
        &cache->functions, strings_of(cache),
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

static void keep_names(struct name_cache *cache, const struct module_names *task)
{
    struct kept_module *kept = &cache->modules.items[task->module->id];
    kept_module_free(kept);
    vec_reserve(&kept->locations, task->locations.count);
    vec_reserve(&kept->frames, task->frames.count);
    struct keeper keeper = {.cache = cache, .runtime = task->runtime};
    struct frame_range before = {0};
    for (size_t i = 0; i < task->locations.count; i++) {
        const struct frame_range range = task->ranges.items[i];
        const uint32_t id = (uint32_t)(task->locations.items[i] - cache->locations->all.items);
        if (frame_range_equal(range, before)) {
            vec_push(&kept->locations,
                     (struct kept_location){id, vec_last(&kept->locations)->frames});
            continue;
        }
        vec_push(&kept->locations,
                 (struct kept_location){id, {(uint32_t)kept->frames.count, range.count}});
        for (uint32_t level = 0; level < range.count; level++)
            vec_push(
                &kept->frames,
                keep_frame(&keeper, &task->frames.items[range.first + level],
                           level < before.count ? &task->frames.items[before.first + level] : NULL,
                           &kept->frames.items[kept->frames.count - before.count]));
        before = range;
    }
    id_map_free(&keeper.function_by_names);
    id_map_free(&keeper.file_by_name);
    vec_free(&keeper.files);
}

/* A recording from another machine lacks dozens of binaries; they share one line. */
static void report_problems(const module_uses *uses, struct notices *notices)
{
    enum {
        MAX_LISTED = 3
    };
    AUTO_BUFFER byte_buffer absent = {0};
    size_t absent_count = 0;
    vec_foreach (use, uses) {
        const struct module *module = use->module;
        vec_foreach (line, &module->notices.lines)
            notices_add(notices, "%s", *line);
        if (module->image_is_absent && absent_count++ < MAX_LISTED)
            buffer_printf(&absent, "%s%s", absent.count ? ", " : "", module->path);
        else if (module->why_no_image && !module->image_is_absent &&
                 !is_assembly_path(module->path))
            notices_add(notices, "no names for %s: %s", module->name, module->why_no_image);
    }
    if (absent_count > MAX_LISTED)
        buffer_printf(&absent, " and %zu more", absent_count - MAX_LISTED);
    if (absent_count)
        notices_add(notices, "no names for missing %s: %s; --symfs DIR says where to look",
                    absent_count == 1 ? "binary" : "binaries", buffer_text(&absent));
}

void name_cache_fill(struct name_cache *cache, const uint8_t *wants, struct notices *notices)
{
    module_uses uses = find_uses(cache, wants);
    module_tasks tasks = plan_tasks(cache, &uses, wants);
    thread_pool_for(cache->threads, tasks.count, run_task, &tasks);
    report_problems(&uses, notices);
    vec_foreach (task, &tasks) {
        keep_names(cache, task);
        module_names_free(task);
    }
    vec_free(&tasks);
    vec_free(&uses);
}

static void study_sites(struct name_cache *cache, const module_uses *uses, const uint8_t *wants)
{
    u32_vec ids = {0};
    vec_foreach (use, uses)
        vec_foreach (kept, &cache->modules.items[use->module->id].locations)
            if (wants[kept->id] == WANT_ADDRESS)
                vec_push(&ids, kept->id);
    site_cache_fill(&cache->sites, cache->locations, &ids, cache->options.raw_names,
                    cache->threads);
    vec_free(&ids);
}

struct frame_adder {
    struct name_cache *cache;
    unsigned details;
    struct profile *profile;
    uint32_t *function_numbers; /* by the cache's function: one more than the profile's, or zero */
};

static uint32_t function_in_profile(const struct frame_adder *adder, uint32_t kept)
{
    struct profile *profile = adder->profile;
    if (!adder->function_numbers[kept])
        adder->function_numbers[kept] =
            1 + function_table_add(&profile->functions, &adder->cache->functions.items[kept]);
    return adder->function_numbers[kept] - 1;
}

static uint32_t symbol_offset(const struct location *location)
{
    const struct function_start start = module_function_at(location->module, location->file_offset);
    return start.symbol ? (uint32_t)(location->file_offset - start.file_offset) : NO_ID;
}

static void add_location(const struct frame_adder *adder, struct kept_location kept,
                         const struct kept_frame *frames)
{
    const struct location *location = &adder->cache->locations->all.items[kept.id];
    const uint32_t offset =
        adder->details & DETAIL_SYMBOL_OFFSETS ? symbol_offset(location) : NO_ID;
    const bool is_script = location->module->kind == MODULE_SCRIPT;
    for (uint32_t level = 0; level < kept.frames.count; level++)
        vec_push(&adder->profile->frames,
                 (struct profile_frame){
                     .function = function_in_profile(adder, frames[level].function),
                     .line = frames[level].line,
                     .column = frames[level].column,
                     .file = frames[level].file,
                     .link_address = is_script ? 0 : location->link_address,
                     .file_offset = location->file_offset,
                     .binary = location->module->id + 1,
                     .symbol_offset = offset,
                     .kind = is_script ? FRAME_SCRIPT
                             : level   ? FRAME_INLINED
                                       : FRAME_NATIVE,
                     .is_wrapper = frames[level].is_wrapper,
                 });
    if (is_script)
        return;
    if ((adder->details & DETAIL_SITES) && location->is_sampled)
        vec_last(&adder->profile->frames)->is_at_entry = location_is_at_entry(location);
    const struct kept_site *site =
        adder->details & DETAIL_SITES ? site_cache_get(&adder->cache->sites, kept.id) : NULL;
    if (!site)
        return;
    struct profile_frame *innermost = vec_last(&adder->profile->frames);
    innermost->site = site->kind;
    innermost->is_linkage = site->is_linkage;
    innermost->is_constant = site->is_constant;
    innermost->callee = site->callee;
    innermost->label = site->label;
}

static struct profile_binary describe_binary(const struct module *module,
                                             struct string_pool *strings)
{
    const struct build_id *id = module->image ? &module->image->build_id : &module->build_id;
    const char *path = module->kind == MODULE_KERNEL ? "[kernel.kallsyms]" : module->path;
    return (struct profile_binary){
        .path = string_pool_intern(strings, path),
        .build_id = id->size ? string_pool_intern(strings, build_id_format(id).hex) : NULL,
    };
}

static void add_module(const struct frame_adder *adder, struct module *module, const uint8_t *wants,
                       struct frame_range *frames_of)
{
    struct profile *profile = adder->profile;
    const struct kept_module *kept = &adder->cache->modules.items[module->id];
    profile->binaries.items[module->id + 1] = describe_binary(module, profile->strings);
    const struct kept_location *added = NULL;
    vec_foreach (location, &kept->locations) {
        if (!wants[location->id])
            continue;
        if (wants[location->id] == WANT_LINES && added &&
            frame_range_equal(added->frames, location->frames)) {
            frames_of[location->id] = frames_of[added->id];
            continue;
        }
        added = location;
        frames_of[location->id] =
            (struct frame_range){(uint32_t)profile->frames.count, location->frames.count};
        add_location(adder, *location, &kept->frames.items[location->frames.first]);
    }
}

struct frame_range *name_cache_add_frames(struct name_cache *cache, const uint8_t *wants,
                                          unsigned details, struct profile *profile)
{
    module_uses uses = find_uses(cache, wants);
    if (details & DETAIL_SITES)
        study_sites(cache, &uses, wants);
    size_t frame_count = profile->frames.count + GAP_LOCATION + 1;
    vec_foreach (use, &uses)
        vec_foreach (location, &cache->modules.items[use->module->id].locations)
            frame_count += location->frames.count;
    vec_reserve(&profile->frames, frame_count);
    vec_resize(&profile->binaries, cache->modules.count + 1);

    struct frame_range *frames_of = xcalloc(cache->locations->all.count, sizeof *frames_of);
    frames_of[TRUNCATED_LOCATION] =
        (struct frame_range){profile_add_marker(profile, TRUNCATED_NAME), 1};
    frames_of[GAP_LOCATION] = (struct frame_range){profile_add_marker(profile, GAP_NAME), 1};
    AUTO_FREE uint32_t *function_numbers =
        xcalloc(cache->functions.count, sizeof *function_numbers);
    const struct frame_adder adder = {cache, details, profile, function_numbers};
    vec_foreach (use, &uses)
        add_module(&adder, use->module, wants, frames_of);
    vec_free(&uses);
    return frames_of;
}
