#include "core/analysis/comparison/comparison.h"

#include "core/analysis/comparison/callers.h"
#include "core/analysis/comparison/function_pairs.h"
#include "core/analysis/comparison/sites.h"
#include "core/base/text.h"

static void join_nameless_code(struct profile *profile, const struct id_map *other_builds)
{
    for (size_t id = 0; id < profile->frames.count; id++) {
        const struct profile_frame frame = profile->frames.items[id];
        const struct profile_function function = profile->functions.items[frame.function];
        if (!text_starts_with(function.name, function.module) ||
            !text_starts_with(function.name + strlen(function.module), "+0x") ||
            id_map_get(other_builds, hash_text(profile->binaries.items[frame.binary].build_id)) !=
                NO_ID)
            continue;
        AUTO_FREE char *name = xasprintf("[%s]", function.module);
        profile_own_frames(profile);
        profile->frames.items[id].function =
            function_table_intern(&profile->functions, profile->strings,
                                  (struct profile_function){.name = name,
                                                            .module = function.module,
                                                            .language = function.language,
                                                            .runtime = function.runtime});
    }
}

void profiles_join_nameless_code(struct profile *const *profiles, struct run_counts runs)
{
    struct id_map builds[SIDE_COUNT] = {{0}};
    for (size_t run = 0; run < runs.all; run++)
        vec_foreach (binary, &profiles[run]->binaries)
            if (binary->build_id)
                id_map_put(&builds[side_of_run(runs, run)], hash_text(binary->build_id), 0);
    for (size_t run = 0; run < runs.all; run++)
        join_nameless_code(profiles[run], &builds[!side_of_run(runs, run)]);
    for (size_t side = 0; side < SIDE_COUNT; side++)
        id_map_free(&builds[side]);
}

static int compare_functions(const void *left, const void *right)
{
    const struct compared_function *a = left;
    const struct compared_function *b = right;
    return compare_changes(a->self, b->self) ?: compare_changes(a->total, b->total) ?: strcmp(a->function->shown_name, b->function->shown_name);
}

static void add_functions(struct comparison *comparison, struct compared_runs *runs)
{
    CLEANUP(alignment_free) struct alignment functions = align_functions(runs);
    for (uint32_t row = 0; row < functions.row_count; row++) {
        uint64_t self[MAX_RUNS] = {0}, total[MAX_RUNS] = {0};
        const struct profile_function *function = NULL;
        for (size_t run = 0; run < runs->counts.all; run++) {
            if (aligned_id(&functions, row, run) == NO_ID)
                continue;
            const struct profile *profile = runs->profiles[run].profile;
            const struct cost_row *cost =
                &runs->functions[run].rows.items[aligned_id(&functions, row, run)];
            self[run] = cost->self;
            total[run] = cost->total;
            function = profile_function_of(profile, cost->frame);
            id_map_put(&runs->functions[run].aligned, profile->frames.items[cost->frame].function,
                       row);
        }
        vec_push(&comparison->functions,
                 (struct compared_function){.function = function,
                                            .self = change_of(&runs->costs, self),
                                            .total = change_of(&runs->costs, total)});
    }
}

static struct change measure_totals(struct compared_runs *runs, bool scales)
{
    uint64_t weights[MAX_RUNS];
    for (size_t run = 0; run < runs->counts.all; run++) {
        const struct profile_totals totals =
            profile_event_totals(runs->profiles[run].profile, runs->profiles[run].event);
        weights[run] = totals.weight;
        runs->costs.scales[run] = 1;
        /* A trace has no samples, and an event with a period of one misses nothing. */
        if (totals.samples && totals.samples != totals.weight)
            runs->costs.quanta[run] = (double)totals.weight / (double)totals.samples;
    }
    const uint64_t old = change_of(&runs->costs, weights).old;
    for (size_t run = 0; scales && run < runs->counts.all; run++)
        runs->costs.scales[run] = (double)old / (double)MAX_OF(weights[run], 1);
    return change_of(&runs->costs, weights);
}

void comparison_build(struct comparison *comparison, const struct compared_profile *profiles,
                      struct run_counts counts, bool scales)
{
    AUTO_FREE struct run_functions *functions = xcalloc(counts.all, sizeof *functions);
    struct compared_runs runs = {counts, profiles, functions, .costs.runs = counts};
    *comparison = (struct comparison){.runs = counts, .total = measure_totals(&runs, scales)};
    bool has_one_evidence = true;
    for (size_t run = 0; run < counts.all; run++) {
        functions[run].rows =
            cost_table_build(profiles[run].profile, profiles[run].event, GROUP_BY_FUNCTION);
        has_one_evidence &= profiles[run].dispatch->evidence == profiles[0].dispatch->evidence;
    }
    add_functions(comparison, &runs);
    comparison_add_callers(comparison, &runs);
    vec_sort(&comparison->functions, compare_functions);
    if (has_one_evidence)
        comparison_add_sites(comparison, &runs);
    for (size_t run = 0; run < counts.all; run++) {
        vec_free(&functions[run].rows);
        id_map_free(&functions[run].aligned);
    }
}

void comparison_free(struct comparison *comparison)
{
    vec_foreach (site, &comparison->sites)
        vec_free(&site->targets);
    vec_free(&comparison->sites);
    vec_foreach (function, &comparison->functions)
        vec_free(&function->callers);
    vec_free(&comparison->functions);
}
