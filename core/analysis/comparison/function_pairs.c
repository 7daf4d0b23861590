#include "core/analysis/comparison/function_pairs.h"

#include "core/base/text.h"

enum round {
    BY_IDENTITY, /* where there is no line: a static's file, or Rust's hash */
    BY_ORDER,    /* among as many namesakes, since their lines move */
    BY_LINE,
    BY_FILE,
    BY_SIGNATURE,
    BY_NAME,
    ROUND_COUNT,
};

struct function_list {
    const struct compared_runs *runs;
    const run_items *items;
    bool is_of_same_build;
    struct id_map modules;     /* by the hash of the name */
    struct id_map group_sizes; /* by the key of BY_FILE */
};

static const struct profile_frame *frame_of(const struct compared_runs *runs, struct run_item item)
{
    return &runs->profiles[item.run]
                .profile->frames.items[runs->functions[item.run].rows.items[item.id].frame];
}

static const struct profile_function *function_of(const struct compared_runs *runs,
                                                  struct run_item item)
{
    return &runs->profiles[item.run].profile->functions.items[frame_of(runs, item)->function];
}

static uint64_t function_key(const void *context, unsigned round, unsigned list, uint32_t id)
{
    const struct function_list *sides = context;
    const struct profile_function *function =
        function_of(sides[list].runs, sides[list].items->items[id]);
    /* The module may differ only if it has changed its name, as a second build of a program may. */
    const uint64_t module = hash_text(function->module);
    const bool is_renamed =
        !sides[list].is_of_same_build && id_map_get(&sides[!list].modules, module) == NO_ID;
    const bool is_nameless =
        function->name[0] == '[' && text_starts_with(function->name + 1, function->module);
    uint64_t key = 1 + hash_combine(is_renamed && is_nameless ? 0 : hash_text(function->name),
                                    is_renamed ? 0 : module);
    if (round == BY_NAME)
        return function->signature && function->shown_name != function->name ? NO_KEY : key;
    if (function->signature && !strstr(function->signature, " at line "))
        key = hash_combine(key, hash_text(function->signature));
    if (round == BY_SIGNATURE)
        return key;
    key = hash_combine(key, hash_text(function->file ? path_base_name(function->file) : NULL));
    switch (round) {
    case BY_IDENTITY:
        return function->line ? NO_KEY : hash_combine(key, hash_text(function->identity));
    case BY_ORDER:
        return sides[list].is_of_same_build
                   ? NO_KEY
                   : hash_combine(key, id_map_get(&sides[list].group_sizes, key));
    case BY_LINE:
        return function->line ? hash_combine(key, function->line) : NO_KEY;
    default:
        return key;
    }
}

static int compare_places(const void *left, const void *right, void *context)
{
    const struct compared_runs *runs = ((const struct function_list *)context)->runs;
    const struct run_item a = *(const struct run_item *)left;
    const struct run_item b = *(const struct run_item *)right;
    return COMPARE(function_of(runs, a)->line, function_of(runs, b)->line)
               ?: COMPARE(frame_of(runs, a)->link_address, frame_of(runs, b)->link_address)
               ?: COMPARE(id_pair(a.run, a.id), id_pair(b.run, b.id));
}

static void count_groups(struct function_list sides[2], unsigned list)
{
    for (uint32_t id = 0; id < sides[list].items->count; id++) {
        const uint64_t key = function_key(sides, BY_FILE, list, id);
        const uint32_t before = id_map_get(&sides[list].group_sizes, key);
        id_map_put(&sides[list].group_sizes, key, before == NO_ID ? 1 : before + 1);
    }
}

static item_pairs pair_functions(const void *context, run_items lists[2], bool is_one_side)
{
    const struct compared_runs *runs = context;
    struct function_list sides[2];
    for (unsigned list = 0; list < 2; list++) {
        sides[list] = (struct function_list){
            .runs = runs, .items = &lists[list], .is_of_same_build = is_one_side};
        if (lists[list].count)
            qsort_r(lists[list].items, lists[list].count, sizeof(struct run_item), compare_places,
                    &sides[list]);
    }
    for (size_t run = 0; !is_one_side && run < runs->counts.all; run++)
        vec_foreach (function, &runs->profiles[run].profile->functions)
            id_map_put(&sides[side_of_run(runs->counts, run)].modules, hash_text(function->module),
                       0);
    for (unsigned list = 0; list < 2; list++)
        count_groups(sides, list);
    const item_pairs pairs =
        pair_items(lists[0].count, lists[1].count, ROUND_COUNT, function_key, sides);
    for (unsigned list = 0; list < 2; list++) {
        id_map_free(&sides[list].modules);
        id_map_free(&sides[list].group_sizes);
    }
    return pairs;
}

struct alignment align_functions(const struct compared_runs *runs)
{
    size_t counts[MAX_RUNS];
    for (size_t run = 0; run < runs->counts.all; run++)
        counts[run] = runs->functions[run].rows.count;
    return align_items(runs->counts, counts, pair_functions, runs);
}
