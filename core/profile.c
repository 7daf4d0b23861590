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
    stack_table_free(&profile->stacks);
    vec_free(&profile->threads);
    vec_free(&profile->events);
    vec_free(&profile->costs);
    vec_free(&profile->timeline);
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
}

void profile_replace_stacks(struct profile *profile, const uint32_t *replacements)
{
    rewrite(profile, replacements, NULL);
}

void profile_keep_threads(struct profile *profile, const bool *kept)
{
    rewrite(profile, NULL, kept);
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
        id_map_put(&threads, (uint32_t)profile->threads.items[cost->thread].tid, 0);
        id_map_put(&processes, (uint32_t)profile->threads.items[cost->thread].pid, 0);
    }
    totals.threads = (uint32_t)threads.count;
    totals.processes = (uint32_t)processes.count;
    return totals;
}
