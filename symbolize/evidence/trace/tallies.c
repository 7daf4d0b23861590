#include "symbolize/evidence/trace/tallies.h"

enum {
    LOOK_AHEAD = 16
};

struct placed_cost {
    uint32_t context;
    uint32_t path;
};

/* Afterwards each context's `first` is how many tallies it has. */
static void place_costs(struct tallies *tallies, const struct builder *builder,
                        struct placed_cost *placed)
{
    const struct context_table *table = &builder->tables.contexts;
    AUTO_FREE uint32_t *path_numbers =
        xcalloc(code_graph_counts(builder->graph).paths, sizeof *path_numbers);
    for (size_t id = 1; id < table->costs.count; id++) {
        const struct path_cost *cost = &table->costs.items[id];
        if (id + LOOK_AHEAD < table->costs.count) {
            __builtin_prefetch(cost[LOOK_AHEAD].path);
            __builtin_prefetch(&cost[LOOK_AHEAD].path->id);
        }
        if (cost->count == 0)
            continue;
        uint32_t *number = &path_numbers[cost->path->id];
        if (*number == 0) {
            vec_push(&tallies->paths, cost->path);
            *number = (uint32_t)tallies->paths.count;
        }
        placed[id] = (struct placed_cost){path_cost_context(cost), *number - 1};
        struct context_tallies *context = &tallies->contexts[placed[id].context];
        context->first++;
        context->calls += path_cost_enters(cost) ? cost->count : 0;
        tallies->instructions += cost->count * cost->path->instruction_count;
    }
}

static void sort_costs(void *context)
{
    struct tallies *tallies = context;
    const struct builder *builder = tallies->builder;
    struct context_table *table = &tallies->builder->tables.contexts;
    tallies->contexts = xcalloc(table->contexts.count + 1, sizeof *tallies->contexts);
    AUTO_FREE struct placed_cost *placed = xcalloc(table->costs.count, sizeof *placed);
    place_costs(tallies, builder, placed);
    for (size_t id = 0; id < table->contexts.count; id++) {
        tallies->contexts[id].calls += table->contexts.items[id].calls;
        tallies->contexts[id].first = tallies->count += tallies->contexts[id].first;
    }
    tallies->contexts[table->contexts.count].first = tallies->count;
    tallies->all = xcalloc(tallies->count, sizeof *tallies->all);
    for (size_t id = 1; id < table->costs.count; id++) {
        const uint64_t count = table->costs.items[id].count;
        const uint64_t time = id < table->times.count ? table->times.items[id] : 0;
        if (count)
            tallies->all[--tallies->contexts[placed[id].context].first] =
                (struct tally){builder->options.weighs_time ? time : count, placed[id].path};
    }
    context_table_drop_costs(table);
}

void tallies_start(struct tallies *tallies, struct builder *builder, struct thread_pool *threads)
{
    *tallies = (struct tallies){.builder = builder};
    task_start(threads, &tallies->sorting, sort_costs, tallies);
}

void tallies_finish(struct tallies *tallies)
{
    task_finish(&tallies->sorting);
}

void tallies_free(struct tallies *tallies)
{
    task_cancel(&tallies->sorting);
    vec_free(&tallies->paths);
    free(tallies->contexts);
    free(tallies->all);
    *tallies = (struct tallies){0};
}
