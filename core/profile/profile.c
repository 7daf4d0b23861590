#include "core/profile/profile.h"

#include "core/base/text.h"

#define is_shared(profile, vec) \
    ((profile)->base && (profile)->vec.items == (profile)->base->vec.items)

#define free_unless_shared(profile, vec) \
    do {                                 \
        if (!is_shared(profile, vec))    \
            vec_free(&(profile)->vec);   \
    } while (0)

void function_table_free(struct function_table *table)
{
    vec_free(table);
    hash_index_free(&table->index);
}

uint32_t function_table_intern(struct function_table *table, struct string_pool *strings,
                               struct profile_function function)
{
    function.name = string_pool_intern(strings, function.name);
    function.identity =
        function.identity ? string_pool_intern(strings, function.identity) : function.name;
    function.shown_name = function.name;
    function.signature = string_pool_intern(strings, function.signature);
    function.origin = string_pool_intern(strings, function.origin);
    function.aliases = string_pool_intern(strings, function.aliases);
    function.language = string_pool_intern(strings, function.language);
    function.runtime = string_pool_intern(strings, function.runtime);
    function.module = string_pool_intern(strings, function.module);
    function.file = string_pool_intern(strings, function.file);
    return function_table_add(table, &function);
}

uint32_t function_table_add(struct function_table *table, const struct profile_function *function)
{
    struct hash_probe probe = {
        hash_combine(hash_combine((uintptr_t)function->identity, (uintptr_t)function->module),
                     (uintptr_t)function->file)};
    for (uint32_t id; (id = hash_index_next(&table->index, &probe)) != NO_ID;) {
        const struct profile_function *known = &table->items[id];
        if (known->identity == function->identity && known->module == function->module &&
            known->file == function->file)
            return id;
    }
    const uint32_t id = (uint32_t)table->count;
    hash_index_add(&table->index, &probe, id);
    vec_push(table, *function);
    return id;
}

char *function_next_alias(const char **aliases)
{
    const char *start = *aliases;
    const char *end = start ? strchr(start, ALIAS_END) : NULL;
    if (!end)
        return NULL;
    *aliases = end + 1;
    return xstrndup(start, (size_t)(end - start));
}

void profile_init(struct profile *profile, struct string_pool *strings)
{
    *profile = (struct profile){.strings = strings};
    stack_table_init(&profile->stacks);
}

void profile_derive(struct profile *profile, const struct profile *base)
{
    *profile = *base;
    profile->base = base;
    profile->cost_index = (struct cost_index){0};
    vec_detach(&profile->events);
}

static void free_costs(struct profile *profile)
{
    free_unless_shared(profile, costs);
    free_unless_shared(profile, timeline);
    free_unless_shared(profile, branches);
    free_unless_shared(profile, branch_pairs);
    free_unless_shared(profile, flow.passages);
    free_unless_shared(profile, probes.hits);
    free_unless_shared(profile, compilations.spans);
    free_unless_shared(profile, pauses.pauses);
    vec_free(&profile->cost_index.first_by_stack);
    hash_index_free(&profile->cost_index.others);
}

void profile_free(struct profile *profile)
{
    if (!is_shared(profile, functions))
        function_table_free(&profile->functions);
    if (!is_shared(profile, stacks.nodes))
        stack_table_free(&profile->stacks);
    if (!profile->base) {
        label_table_free(&profile->labels);
        handler_table_free(&profile->handlers);
        vec_free(&profile->flow.modules);
        vec_free(&profile->flow.functions);
        vec_free(&profile->flow.instructions);
        vec_free(&profile->flow.places);
    }
    free_unless_shared(profile, frames);
    free_unless_shared(profile, binaries);
    free_unless_shared(profile, listing);
    free_unless_shared(profile, threads);
    vec_free(&profile->events);
    free_costs(profile);
}

void profile_own_frames(struct profile *profile)
{
    if (!is_shared(profile, frames))
        return;
    vec_detach(&profile->frames);
    vec_detach(&profile->functions);
    id_map_detach(&profile->functions.index.map);
}

void profile_own_stacks(struct profile *profile)
{
    if (!is_shared(profile, stacks.nodes))
        return;
    vec_detach(&profile->stacks.nodes);
    vec_detach(&profile->stacks.links);
    id_map_detach(&profile->stacks.index);
}

uint32_t profile_add_marker(struct profile *profile, const char *name)
{
    const uint32_t function =
        function_table_intern(&profile->functions, profile->strings,
                              (struct profile_function){.name = name, .module = ""});
    vec_push(&profile->frames, (struct profile_frame){.function = function});
    return (uint32_t)profile->frames.count - 1;
}

/* False if they are of different things. */
static bool merge_cost(struct profile_cost *known, const struct profile_cost *cost)
{
    if (known->stack != cost->stack || known->thread != cost->thread ||
        known->event != cost->event || known->labels != cost->labels)
        return false;
    known->samples += cost->samples;
    known->weight += cost->weight;
    known->calls += cost->calls;
    return true;
}

void profile_add_cost(struct profile *profile, const struct profile_cost *cost)
{
    struct cost_index *index = &profile->cost_index;
    if (cost->stack >= index->first_by_stack.count)
        vec_resize(&index->first_by_stack, MAX_OF(profile->stacks.nodes.count, cost->stack + 1UL));
    uint32_t *first = &index->first_by_stack.items[cost->stack];
    if (*first == 0) {
        vec_push(&profile->costs, *cost);
        *first = (uint32_t)profile->costs.count;
        return;
    }
    if (merge_cost(&profile->costs.items[*first - 1], cost))
        return;
    struct hash_probe probe = {
        hash_combine(id_pair(cost->thread, cost->event), id_pair(cost->labels, cost->stack))};
    for (uint32_t id; (id = hash_index_next(&index->others, &probe)) < profile->costs.count;)
        if (merge_cost(&profile->costs.items[id], cost))
            return;
    hash_index_add(&index->others, &probe, (uint32_t)profile->costs.count);
    vec_push(&profile->costs, *cost);
}

void profile_add_sample(struct profile *profile, const struct profile_slice *sample,
                        uint32_t labels)
{
    profile_add_cost(profile, &(struct profile_cost){.stack = sample->stack,
                                                     .thread = sample->thread,
                                                     .event = sample->event,
                                                     .labels = labels,
                                                     .samples = 1,
                                                     .weight = sample->weight});
    if (profile->keeps_timeline)
        vec_push(&profile->timeline, *sample);
}

static bool keeps_thread(const struct projection *projection, uint32_t thread)
{
    return !projection->kept_threads || projection->kept_threads[thread];
}

static bool keeps(const struct projection *projection, uint32_t thread, uint32_t stack)
{
    return keeps_thread(projection, thread) &&
           (!projection->kept_stacks || projection->kept_stacks[stack]);
}

static uint32_t projected(const struct projection *projection, uint32_t stack)
{
    return projection->stacks ? projection->stacks[stack] : stack;
}

/* Its site and its target are the ends of one stack. */
static bool keeps_branch(const struct projection *projection, const struct profile_branch *branch)
{
    return keeps(projection, branch->thread, branch->site) ||
           keeps(projection, branch->thread, branch->target);
}

static profile_branches project_branches(const profile_branches *branches,
                                         const struct projection *projection)
{
    profile_branches kept = {0};
    vec_reserve(&kept, branches->count);
    vec_foreach (original, branches) {
        if (!keeps_branch(projection, original) ||
            (projection->dropped_sites && projection->dropped_sites[original->site]))
            continue;
        struct profile_branch branch = *original;
        branch.site = projected(projection, branch.site);
        branch.target = projected(projection, branch.target);
        branch.previous_target = projected(projection, branch.previous_target);
        vec_push(&kept, branch);
    }
    return kept;
}

/* Appends the kept items of a vector that has stacks and threads. */
#define project_items(kept, all, projection)                         \
    vec_foreach (item_, all) {                                       \
        if (!keeps(projection, item_->thread, item_->stack))         \
            continue;                                                \
        vec_push(kept, *item_);                                      \
        vec_last(kept)->stack = projected(projection, item_->stack); \
    }

/* A span's depth counts only the spans around it that are kept. */
static void project_spans(struct compile_log *kept, const struct compile_log *all,
                          const struct projection *projection)
{
    u32_vec depths = {0}; /* within each open span */
    vec_foreach (original, &all->spans) {
        depths.count = MIN_OF(depths.count, original->depth);
        struct compile_span span = *original;
        span.depth = depths.count ? *vec_last(&depths) : 0;
        span.stack = projected(projection, span.stack);
        const bool is_kept = keeps(projection, span.thread, original->stack);
        vec_push(&depths, span.depth + is_kept);
        if (is_kept)
            vec_push(&kept->spans, span);
    }
    vec_free(&depths);
}

/* Costs only become fewer, so those that are the profile's own can stay in their storage. */
static void project_costs(struct profile *profile, struct profile *old,
                          const struct projection *projection)
{
    const struct profile_cost *originals = old->costs.items;
    const size_t count = old->costs.count;
    if (is_shared(old, costs))
        vec_forget(&profile->costs);
    else
        vec_forget(&old->costs);
    profile->costs.count = 0;
    profile->cost_index = (struct cost_index){0};
    for (size_t i = 0; i < count; i++) {
        struct profile_cost cost = originals[i];
        if (!keeps(projection, cost.thread, cost.stack))
            continue;
        if (projection->uncounted_calls && projection->uncounted_calls[cost.stack])
            cost.calls = 0;
        cost.stack = projected(projection, cost.stack);
        profile_add_cost(profile, &cost);
    }
}

void profile_project(struct profile *profile, const struct projection *projection)
{
    struct profile old = *profile;
    vec_forget(&profile->timeline);
    vec_forget(&profile->flow.passages);
    vec_forget(&profile->probes.hits);
    vec_forget(&profile->compilations.spans);
    vec_forget(&profile->pauses.pauses);
    project_costs(profile, &old, projection);
    project_items(&profile->timeline, &old.timeline, projection);
    project_items(&profile->probes.hits, &old.probes.hits, projection);
    project_spans(&profile->compilations, &old.compilations, projection);
    project_items(&profile->pauses.pauses, &old.pauses.pauses, projection);
    vec_foreach (passage, &old.flow.passages)
        if (keeps_thread(projection, passage->thread))
            vec_push(&profile->flow.passages, *passage);
    profile->branches = project_branches(&old.branches, projection);
    profile->branch_pairs = project_branches(&old.branch_pairs, projection);
    free_costs(&old);
}

uint64_t *profile_self_weights(const struct profile *profile, uint32_t event)
{
    uint64_t *weights = xcalloc(profile->stacks.nodes.count, sizeof *weights);
    vec_foreach (cost, &profile->costs)
        if (cost->event == event)
            weights[cost->stack] += cost->weight;
    return weights;
}

static bool starts_threads(const struct profile_function *function)
{
    static const char *const prefixes[] = {"__libc_start_", "libc_start_", "__clone", "libc.so.6+"};
    static const char *const names[] = {"_start",       "clone",
                                        "clone3",       "start_thread",
                                        "thread_start", "execute_native_thread_routine"};
    for (size_t i = 0; i < ARRAY_COUNT(prefixes); i++)
        if (text_starts_with(function->name, prefixes[i]))
            return true;
    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        if (text_equal(function->name, names[i]))
            return true;
    return false;
}

bool *profile_mark_thread_starts(const struct profile *profile)
{
    bool *is_start = xcalloc(profile->stacks.nodes.count, sizeof *is_start);
    is_start[EMPTY_STACK] = true;
    for (size_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        if (!is_start[node.caller])
            continue;
        /* A stripped program's entry point has no name but its address. */
        const struct profile_function *function = profile_function_of(profile, node.item);
        is_start[stack] =
            starts_threads(function) ||
            (node.caller == EMPTY_STACK && (!*function->module || strstr(function->name, "+0x")));
    }
    return is_start;
}

static bool *mark_truncated_stacks(const struct profile *profile)
{
    bool *truncated = xcalloc(profile->stacks.nodes.count, sizeof *truncated);
    for (size_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        truncated[stack] =
            node.caller == EMPTY_STACK
                ? text_equal(profile_function_of(profile, node.item)->name, TRUNCATED_NAME)
                : truncated[node.caller];
    }
    return truncated;
}

struct profile_totals profile_event_totals(const struct profile *profile, uint32_t event)
{
    AUTO_FREE bool *truncated = mark_truncated_stacks(profile);
    CLEANUP(id_map_free) struct id_map threads = {0};
    CLEANUP(id_map_free) struct id_map processes = {0};
    struct profile_totals totals = {0};
    uint32_t last_thread = NO_ID;
    vec_foreach (cost, &profile->costs) {
        if (cost->event != event)
            continue;
        totals.samples += cost->samples;
        totals.weight += cost->weight;
        totals.truncated_samples += truncated[cost->stack] ? cost->samples : 0;
        totals.truncated_weight += truncated[cost->stack] ? cost->weight : 0;
        if (cost->thread == last_thread)
            continue;
        last_thread = cost->thread;
        id_map_put(&threads, (uint32_t)profile->threads.items[cost->thread].tid, 0);
        id_map_put(&processes, (uint32_t)profile->threads.items[cost->thread].pid, 0);
    }
    totals.threads = (uint32_t)threads.count;
    totals.processes = (uint32_t)processes.count;
    return totals;
}
