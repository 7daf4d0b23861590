#include "symbolize/resolve.h"

#include "core/parallel.h"
#include "symbolize/naming.h"

typedef VEC(struct module_names) module_tasks;

static int compare_locations(const void *left, const void *right)
{
    const struct location *a = *(const struct location *const *)left;
    const struct location *b = *(const struct location *const *)right;
    return a->link_address != b->link_address ? COMPARE(a->link_address, b->link_address)
                                              : COMPARE(a, b);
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
static module_tasks plan_tasks(const struct locations *locations,
                               const struct stack_table *raw_stacks, bool raw_names)
{
    const struct machine *machine = locations->machine;
    module_tasks tasks = {0};
    vec_foreach (module, &machine->modules)
        vec_push(&tasks, (struct module_names){
                             .machine = machine, .module = *module, .raw_names = raw_names});

    AUTO_FREE bool *is_planned = xcalloc(locations->all.count, sizeof *is_planned);
    is_planned[TRUNCATED_LOCATION] = true;
    for (size_t stack = 1; stack < raw_stacks->nodes.count; stack++) {
        const uint32_t id = raw_stacks->nodes.items[stack].item;
        const struct location *location = &locations->all.items[id];
        if (!is_planned[id])
            vec_push(&tasks.items[location->module->id].locations, location);
        is_planned[id] = true;
    }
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

static void add_frame(struct profile *profile, const struct named_frame *named,
                      uint64_t link_address, bool is_inlined)
{
    const struct profile_function function = {.name = named->function,
                                              .module = named->module,
                                              .file = named->definition.file,
                                              .line = named->definition.line};
    vec_push(&profile->frames,
             (struct profile_frame){
                 .function = profile_intern_function(profile, function),
                 .file = string_pool_intern(&profile->strings, named->position.file),
                 .line = named->position.line,
                 .link_address = link_address,
                 .is_inlined = is_inlined,
             });
}

static void add_frames(struct profile *profile, const struct module_names *task,
                       const struct locations *locations, struct frame_range *frames_of_location)
{
    for (size_t i = 0; i < task->locations.count; i++) {
        const struct location *location = task->locations.items[i];
        const struct frame_range range = task->ranges.items[i];
        frames_of_location[location - locations->all.items] =
            (struct frame_range){(uint32_t)profile->frames.count, range.count};
        for (uint32_t level = 0; level < range.count; level++)
            add_frame(profile, &task->frames.items[range.first + level], location->link_address,
                      level > 0);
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

void resolve_stacks(const struct locations *locations, const struct stack_table *raw_stacks,
                    const struct load_options *options, struct profile *profile,
                    struct notices *notices)
{
    module_tasks tasks = plan_tasks(locations, raw_stacks, options->raw_names);
    parallel_for(tasks.count, options->jobs, run_task, &tasks);
    report_problems(&tasks, notices);

    AUTO_FREE struct frame_range *frames_of = xcalloc(locations->all.count, sizeof *frames_of);
    frames_of[TRUNCATED_LOCATION] = (struct frame_range){(uint32_t)profile->frames.count, 1};
    add_frame(profile, &(struct named_frame){.function = TRUNCATED_NAME, .module = ""}, 0, false);
    vec_foreach (task, &tasks) {
        add_frames(profile, task, locations, frames_of);
        module_names_free(task);
    }
    vec_free(&tasks);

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
