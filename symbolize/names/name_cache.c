#include "symbolize/names/name_cache.h"

#include "core/base/sort.h"
#include "core/base/thread_pool.h"
#include "symbolize/names/frame_writer.h"
#include "symbolize/names/module_names.h"

struct module_use {
    struct module *module;
    size_t wanted_count;
    bool has_new;
};

typedef VEC(struct module_use) module_uses;
typedef VEC(struct module_names) module_tasks;

struct filling {
    struct name_cache *cache;
    module_tasks tasks;
    pthread_mutex_t keeping_lock; /* for the machine's strings and the library's sources */
};

void name_cache_free(struct name_cache *cache)
{
    vec_foreach (kept, &cache->modules)
        kept_module_free(kept);
    vec_free(&cache->modules);
    vec_free(&cache->is_named);
    site_cache_free(&cache->sites);
    library_sources_free(&cache->library_sources);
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
        use->wanted_count++;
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

static void sort_locations(struct module_names *task)
{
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
}

static void run_task(void *context, size_t index)
{
    struct filling *filling = context;
    struct name_cache *cache = filling->cache;
    struct module_names *task = &filling->tasks.items[index];
    struct kept_module *kept = &cache->modules.items[task->module->id];
    kept_module_free(kept);
    sort_locations(task);
    name_module(task);
    pthread_mutex_lock(&filling->keeping_lock);
    *kept = kept_module_of(task, cache->locations, &cache->library_sources);
    pthread_mutex_unlock(&filling->keeping_lock);
    module_names_free(task);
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
    struct filling filling = {cache, plan_tasks(cache, &uses, wants), PTHREAD_MUTEX_INITIALIZER};
    thread_pool_for(cache->threads, filling.tasks.count, run_task, &filling);
    report_problems(&uses, notices);
    vec_free(&filling.tasks);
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

struct frame_range *name_cache_add_frames(struct name_cache *cache, const uint8_t *wants,
                                          unsigned details, struct profile *profile)
{
    module_uses uses = find_uses(cache, wants);
    if (details & DETAIL_SITES)
        study_sites(cache, &uses, wants);
    vec_resize(&profile->binaries, cache->modules.count + 1);

    struct frame_range *frames_of = xcalloc(cache->locations->all.count, sizeof *frames_of);
    frames_of[TRUNCATED_LOCATION] =
        (struct frame_range){profile_add_marker(profile, TRUNCATED_NAME), 1};
    frames_of[GAP_LOCATION] = (struct frame_range){profile_add_marker(profile, GAP_NAME), 1};
    struct frame_writer writer = {profile, cache->locations, &cache->sites, details,
                                  .frames_of = frames_of};
    vec_foreach (use, &uses) {
        const struct module *module = use->module;
        profile->binaries.items[module->id + 1] = describe_binary(module, profile->strings);
        frame_writer_plan(&writer, &cache->modules.items[module->id], wants);
    }
    frame_writer_finish(&writer, cache->threads);
    vec_free(&uses);
    return frames_of;
}
