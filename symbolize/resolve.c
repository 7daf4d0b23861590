#include "symbolize/resolve.h"

#include "core/parallel.h"
#include "symbolize/code/labels.h"
#include "symbolize/code/sites.h"
#include "symbolize/names.h"
#include "symbolize/naming.h"

typedef VEC(struct module_names) module_tasks;

static int compare_locations(const void *left, const void *right)
{
    const struct location *a = *(const struct location *const *)left;
    const struct location *b = *(const struct location *const *)right;
    return a->link_address != b->link_address ? COMPARE(a->link_address, b->link_address)
                                              : COMPARE(a->use, b->use);
}

/* The largest task starts first. */
static int compare_tasks(const void *left, const void *right)
{
    const struct module_names *a = left;
    const struct module_names *b = right;
    return a->locations.count != b->locations.count
               ? COMPARE(b->locations.count, a->locations.count)
               : COMPARE(a->module->id, b->module->id);
}

/* One task for each module that a stack passes through. */
static module_tasks plan_tasks(const struct locations *locations, const bool *is_wanted,
                               bool raw_names)
{
    const struct machine *machine = locations->machine;
    module_tasks tasks = {0};
    vec_foreach (module, &machine->modules)
        vec_push(&tasks, (struct module_names){
                             .machine = machine, .module = *module, .raw_names = raw_names});

    for (size_t id = GAP_LOCATION + 1; tasks.items && id < locations->all.count; id++)
        if (is_wanted[id])
            vec_push(&tasks.items[locations->all.items[id].module->id].locations,
                     &locations->all.items[id]);
    vec_sort(&tasks, compare_tasks);
    while (tasks.count && vec_last(&tasks)->locations.count == 0)
        tasks.count--;
    return tasks;
}

static void run_task(void *context, size_t index)
{
    struct module_names *task = &((module_tasks *)context)->items[index];
    vec_sort(&task->locations, compare_locations);
    name_module(task);
}

static uint32_t intern_function(struct profile *profile, const struct named_frame *named)
{
    return profile_intern_function(profile,
                                   (struct profile_function){.name = named->function,
                                                             .module = named->module,
                                                             .file = named->definition.file,
                                                             .line = named->definition.line});
}

static bool is_same_function(const struct named_frame *a, const struct named_frame *b)
{
    return a->function == b->function && a->module == b->module &&
           a->definition.file == b->definition.file;
}

/* Neighbouring addresses share most of their names, which are then looked up only once. */
static void add_frames(struct profile *profile, const struct module_names *task,
                       const struct locations *locations, struct frame_range *frames_of_location)
{
    struct frame_range before = {0};
    for (size_t i = 0; i < task->locations.count; i++) {
        const struct location *location = task->locations.items[i];
        const struct frame_range range = task->ranges.items[i];
        frames_of_location[location - locations->all.items] =
            (struct frame_range){(uint32_t)profile->frames.count, range.count};
        for (uint32_t level = 0; level < range.count; level++) {
            const struct named_frame *named = &task->frames.items[range.first + level];
            const struct named_frame *neighbour = &task->frames.items[before.first + level];
            const struct profile_frame *known =
                level < before.count ? &profile->frames.items[profile->frames.count - before.count]
                                     : NULL;
            vec_push(&profile->frames,
                     (struct profile_frame){
                         .function = known && is_same_function(named, neighbour)
                                         ? known->function
                                         : intern_function(profile, named),
                         .file = known && named->position.file == neighbour->position.file
                                     ? known->file
                                     : string_pool_intern(&profile->strings, named->position.file),
                         .line = named->position.line,
                         .link_address = location->link_address,
                         .is_inlined = level > 0,
                         .is_wrapper = named->is_wrapper,
                     });
        }
        before = range;
    }
}

/* A recording from another machine lacks dozens of binaries; they share one line. */
static void report_problems(const module_tasks *tasks, struct notices *notices)
{
    enum {
        MAX_LISTED = 3
    };
    AUTO_BUFFER byte_buffer absent = {0};
    size_t absent_count = 0;
    vec_foreach (task, tasks) {
        const struct module *module = task->module;
        vec_foreach (line, &module->notices.lines)
            notices_add(notices, "%s", *line);
        if (module->image_is_absent && absent_count++ < MAX_LISTED)
            buffer_printf(&absent, "%s%s", absent.count ? ", " : "", module->path);
        else if (module->why_no_image && !module->image_is_absent)
            notices_add(notices, "no names for %s: %s", module->name, module->why_no_image);
    }
    if (absent_count > MAX_LISTED)
        buffer_printf(&absent, " and %zu more", absent_count - MAX_LISTED);
    if (absent_count)
        notices_add(notices, "no names for missing %s: %s; --symfs DIR says where to look",
                    absent_count == 1 ? "binary" : "binaries", buffer_text(&absent));
}

static struct profile_frame *innermost_frame(struct profile *profile, struct frame_range range)
{
    return &profile->frames.items[range.first + range.count - 1];
}

static void describe_sites(const struct module_names *task, const struct location *all,
                           const struct frame_range *frames_of, struct profile *profile)
{
    struct site_scanner scanner = {0};
    vec_foreach (location, &task->locations) {
        if ((*location)->use == LOCATION_INSTRUCTION)
            continue;
        const struct site site = site_describe(&scanner, *location);
        struct profile_frame *frame = innermost_frame(profile, frames_of[*location - all]);
        frame->site = (uint8_t)site.kind;
        frame->is_linkage = site.is_linkage;
        frame->is_constant = site.is_constant;
        frame->callee = site.callee && !task->raw_names
                            ? source_name(&profile->strings, site.callee)
                            : string_pool_intern(&profile->strings, site.callee);
    }
}

static void name_labels(const struct module_names *task, const struct location *all,
                        const struct frame_range *frames_of, struct profile *profile)
{
    u64_vec link_addresses = {0};
    vec_foreach (location, &task->locations)
        if ((*location)->wants_label)
            vec_push(&link_addresses, (*location)->link_address);
    string_vec names = {0};
    labels_find(task->module, &link_addresses, &profile->strings, &names);
    size_t next = 0;
    vec_foreach (location, &task->locations)
        if ((*location)->wants_label)
            innermost_frame(profile, frames_of[*location - all])->label = names.items[next++];
    vec_free(&link_addresses);
    vec_free(&names);
}

struct frame_range *resolve_locations(const struct locations *locations, const bool *is_wanted,
                                      const struct load_options *options, struct profile *profile,
                                      struct notices *notices)
{
    static const char *const markers[] = {
        [TRUNCATED_LOCATION] = TRUNCATED_NAME, [GAP_LOCATION] = GAP_NAME};
    module_tasks tasks = plan_tasks(locations, is_wanted, options->raw_names);
    parallel_for(tasks.count, options->jobs, run_task, &tasks);
    report_problems(&tasks, notices);

    size_t frame_count = profile->frames.count + ARRAY_COUNT(markers);
    vec_foreach (task, &tasks)
        frame_count += task->frames.count;
    vec_reserve(&profile->frames, frame_count);
    struct frame_range *frames_of = xcalloc(locations->all.count, sizeof *frames_of);
    for (size_t id = 0; id < ARRAY_COUNT(markers); id++) {
        frames_of[id] = (struct frame_range){(uint32_t)profile->frames.count, 1};
        const struct named_frame marker = {.function = markers[id], .module = ""};
        vec_push(&profile->frames,
                 (struct profile_frame){.function = intern_function(profile, &marker)});
    }
    vec_foreach (task, &tasks) {
        add_frames(profile, task, locations, frames_of);
        if (options->roles.finds_dispatchers) {
            describe_sites(task, locations->all.items, frames_of, profile);
            name_labels(task, locations->all.items, frames_of, profile);
        }
        module_names_free(task);
    }
    vec_free(&tasks);
    return frames_of;
}

void resolve_stacks(const struct stack_table *raw_stacks, const struct frame_range *frames_of,
                    struct profile *profile)
{
    AUTO_FREE uint32_t *named = xcalloc(raw_stacks->nodes.count, sizeof *named);
    for (size_t raw = 1; raw < raw_stacks->nodes.count; raw++) {
        const struct stack_node node = raw_stacks->nodes.items[raw];
        named[raw] = named[node.caller];
        for (uint32_t level = 0; level < frames_of[node.item].count; level++)
            named[raw] =
                stack_table_push(&profile->stacks, named[raw], frames_of[node.item].first + level);
    }
    profile_replace_stacks(profile, named);
}
