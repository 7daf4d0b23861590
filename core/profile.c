#include "core/profile.h"

#include "core/text.h"

void profile_init(struct profile *profile)
{
    *profile = (struct profile){0};
    stack_table_init(&profile->stacks);
}

void profile_free(struct profile *profile)
{
    string_pool_free(&profile->strings);
    vec_free(&profile->functions);
    vec_free(&profile->frames);
    vec_free(&profile->binaries);
    vec_free(&profile->listing);
    stack_table_free(&profile->stacks);
    vec_free(&profile->threads);
    vec_free(&profile->events);
    vec_free(&profile->costs);
    vec_free(&profile->timeline);
    vec_free(&profile->branches);
    vec_free(&profile->branch_pairs);
    probe_log_free(&profile->probes);
    hash_index_free(&profile->function_index);
    hash_index_free(&profile->cost_index);
}

uint32_t profile_intern_function(struct profile *profile, struct profile_function function)
{
    function.name = string_pool_intern(&profile->strings, function.name);
    function.module = string_pool_intern(&profile->strings, function.module);
    function.file = string_pool_intern(&profile->strings, function.file);
    struct hash_probe probe = {
        hash_combine(hash_combine((uintptr_t)function.name, (uintptr_t)function.module),
                     (uintptr_t)function.file)};
    for (uint32_t id; (id = hash_index_next(&profile->function_index, &probe)) != NO_ID;) {
        const struct profile_function *known = &profile->functions.items[id];
        if (known->name == function.name && known->module == function.module &&
            known->file == function.file)
            return id;
    }
    const uint32_t id = (uint32_t)profile->functions.count;
    hash_index_add(&profile->function_index, &probe, id);
    vec_push(&profile->functions, function);
    return id;
}

void profile_add_cost(struct profile *profile, const struct profile_cost *cost)
{
    struct hash_probe probe = {hash_combine(id_pair(cost->thread, cost->event), cost->stack)};
    for (uint32_t id; (id = hash_index_next(&profile->cost_index, &probe)) != NO_ID;) {
        struct profile_cost *known = &profile->costs.items[id];
        if (known->stack == cost->stack && known->thread == cost->thread &&
            known->event == cost->event) {
            known->samples += cost->samples;
            known->weight += cost->weight;
            known->calls += cost->calls;
            return;
        }
    }
    hash_index_add(&profile->cost_index, &probe, (uint32_t)profile->costs.count);
    vec_push(&profile->costs, *cost);
}

void profile_add_sample(struct profile *profile, const struct profile_slice *sample)
{
    profile_add_cost(profile, &(struct profile_cost){.stack = sample->stack,
                                                     .thread = sample->thread,
                                                     .event = sample->event,
                                                     .samples = 1,
                                                     .weight = sample->weight});
    if (profile->keeps_timeline)
        vec_push(&profile->timeline, *sample);
}

/* Any argument but the first may be NULL. */
static void rewrite_branches(profile_branches *branches, const uint32_t *stacks,
                             const bool *kept_threads, const bool *dropped_sites)
{
    size_t count = 0;
    vec_foreach (branch, branches) {
        if ((kept_threads && !kept_threads[branch->thread]) ||
            (dropped_sites && dropped_sites[branch->site]))
            continue;
        if (stacks) {
            branch->site = stacks[branch->site];
            branch->target = stacks[branch->target];
            branch->previous_target = stacks[branch->previous_target];
        }
        branches->items[count++] = *branch;
    }
    branches->count = count;
}

void profile_drop_branches(struct profile *profile, const bool *is_dropped)
{
    rewrite_branches(&profile->branches, NULL, NULL, is_dropped);
    rewrite_branches(&profile->branch_pairs, NULL, NULL, is_dropped);
}

/* Either argument may be NULL, for no change. Rewrites in place: neither list can grow. */
static void rewrite(struct profile *profile, const uint32_t *stacks, const bool *kept_threads)
{
    const size_t cost_count = profile->costs.count;
    profile->costs.count = 0;
    hash_index_free(&profile->cost_index);
    for (size_t i = 0; i < cost_count; i++) {
        struct profile_cost cost = profile->costs.items[i];
        cost.stack = stacks ? stacks[cost.stack] : cost.stack;
        if (!kept_threads || kept_threads[cost.thread])
            profile_add_cost(profile, &cost);
    }
    size_t slice_count = 0;
    vec_foreach (slice, &profile->timeline) {
        slice->stack = stacks ? stacks[slice->stack] : slice->stack;
        if (!kept_threads || kept_threads[slice->thread])
            profile->timeline.items[slice_count++] = *slice;
    }
    profile->timeline.count = slice_count;
    rewrite_branches(&profile->branches, stacks, kept_threads, NULL);
    rewrite_branches(&profile->branch_pairs, stacks, kept_threads, NULL);
    probe_log_rewrite(&profile->probes, stacks, kept_threads);
}

void profile_replace_stacks(struct profile *profile, const uint32_t *replacements)
{
    rewrite(profile, replacements, NULL);
}

void profile_keep_threads(struct profile *profile, const bool *kept)
{
    rewrite(profile, NULL, kept);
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
    vec_foreach (cost, &profile->costs) {
        if (cost->event != event)
            continue;
        totals.samples += cost->samples;
        totals.weight += cost->weight;
        totals.truncated_samples += truncated[cost->stack] ? cost->samples : 0;
        totals.truncated_weight += truncated[cost->stack] ? cost->weight : 0;
        id_map_put(&threads, (uint32_t)profile->threads.items[cost->thread].tid, 0);
        id_map_put(&processes, (uint32_t)profile->threads.items[cost->thread].pid, 0);
    }
    totals.threads = (uint32_t)threads.count;
    totals.processes = (uint32_t)processes.count;
    return totals;
}
