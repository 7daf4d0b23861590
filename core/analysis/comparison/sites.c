#include "core/analysis/comparison/sites.h"

#include "core/base/text.h"
#include "core/profile/shown_names.h"

struct site_comparer {
    const struct compared_runs *runs;
    struct measure weights;
    struct measure misses;
    bool weighs_cost;
    uint64_t all_low_misses[MAX_RUNS];
    uint64_t all_high_misses[MAX_RUNS];
};

struct placed_site {
    struct run_item item;
    const struct profile *profile;
    const struct dispatch_site *site;
    const struct profile_frame *frame;
    uint64_t group; /* the same for the sites of one kind in one function */
    uint32_t group_size;
};

struct site_list {
    VEC(struct placed_site) sites;
    bool is_of_same_build;
};

static uint64_t hash_file(const char *path)
{
    return hash_text(path ? path_base_name(path) : NULL);
}

/* The specializations of a method have one name and the same lines. */
static uint64_t hash_function(const struct profile_function *function)
{
    return hash_text(function->language && function->signature ? function->signature
                                                               : function->name);
}

/* Lines that are added above a function do not change this. */
static uint32_t line_in_function(const struct profile *profile, const struct profile_frame *frame)
{
    return frame->line - profile->functions.items[frame->function].line;
}

/* A handler without a label is named after its line, which moves. */
static uint64_t hash_target(const struct profile *profile, const struct dispatch_site *site,
                            const struct dispatch_target *target)
{
    const struct profile_frame *frame = &profile->frames.items[target->frame];
    return site->stays_in_frame && frame->file && strchr(target->name, ':')
               ? hash_combine(hash_file(frame->file), line_in_function(profile, frame))
               : hash_text(target->name);
}

enum site_round {
    BY_LINE_AND_TARGET,
    BY_ORDER, /* among as many sites */
    BY_LINE,
    BY_TARGET,
    SITE_ROUNDS,
};

static uint64_t site_key(const void *context, unsigned round, unsigned list, uint32_t id)
{
    const struct site_list *sites = (const struct site_list *)context + list;
    const struct placed_site *placed = &sites->sites.items[id];
    const struct dispatch_site *site = placed->site;
    const bool has_line = placed->frame->line != 0;
    uint64_t key = placed->group;
    if (sites->is_of_same_build && (round == BY_ORDER || (round == BY_TARGET && has_line)))
        return NO_KEY;
    if (round == BY_ORDER)
        return hash_combine(key, placed->group_size);
    if (round != BY_TARGET)
        key = hash_combine(key, has_line ? line_in_function(placed->profile, placed->frame)
                                         : placed->frame->link_address);
    if (round != BY_LINE && site->targets.count)
        key = hash_combine(key, hash_target(placed->profile, site, &site->targets.items[0]));
    return key;
}

static int compare_places(const void *left, const void *right)
{
    const struct placed_site *a = left;
    const struct placed_site *b = right;
    return COMPARE(a->group, b->group) ?: COMPARE(a->frame->line, b->frame->line) ?: COMPARE(a->frame->link_address, b->frame->link_address);
}

static void place_sites(struct site_list *list, const struct compared_runs *runs, run_items *items)
{
    vec_foreach (item, items) {
        const struct profile *profile = runs->profiles[item->run].profile;
        const struct dispatch_site *site =
            &runs->profiles[item->run].dispatch->sites.items[item->id];
        const uint64_t words[] = {hash_function(profile_function_of(profile, site->frame)),
                                  hash_function(&profile->functions.items[site->outer_function]),
                                  site->is_jump};
        vec_push(&list->sites, (struct placed_site){.item = *item,
                                                    .profile = profile,
                                                    .site = site,
                                                    .frame = &profile->frames.items[site->frame],
                                                    .group = hash_bytes(words, sizeof words)});
    }
    vec_sort(&list->sites, compare_places);
    struct placed_site *sites = list->sites.items;
    for (size_t first = 0, end = 0; first < list->sites.count; first = end) {
        while (end < list->sites.count && sites[end].group == sites[first].group)
            end++;
        for (size_t i = first; i < end; i++) {
            sites[i].group_size = (uint32_t)(end - first);
            items->items[i] = sites[i].item;
        }
    }
}

static item_pairs pair_sites(const void *context, run_items lists[2], bool is_one_side)
{
    struct site_list placed[2] = {{.is_of_same_build = is_one_side},
                                  {.is_of_same_build = is_one_side}};
    for (size_t list = 0; list < 2; list++)
        place_sites(&placed[list], context, &lists[list]);
    const item_pairs pairs =
        pair_items(lists[0].count, lists[1].count, SITE_ROUNDS, site_key, placed);
    for (size_t list = 0; list < 2; list++)
        vec_free(&placed[list].sites);
    return pairs;
}

/* One site in every run. */
struct site_in_runs {
    const struct compared_runs *runs;
    const struct dispatch_site *const *sites; /* NULL where a run lacks it */
    const run_items *lists;                   /* of its targets, while those are paired */
};

static uint64_t target_key(const void *context, unsigned round, unsigned list, uint32_t id)
{
    const struct site_in_runs *all = context;
    const struct run_item item = all->lists[list].items[id];
    const struct profile *profile = all->runs->profiles[item.run].profile;
    const struct dispatch_site *site = all->sites[item.run];
    const struct dispatch_target *target = &site->targets.items[item.id];
    if (round > 0)
        return hash_text(shown_name_at(profile, target->frame, target->name));
    /* Namesakes go as their functions do. */
    const uint32_t function =
        site->stays_in_frame ? 0 : aligned_function(all->runs, item.run, target->frame);
    return function == NO_ID ? NO_KEY : hash_combine(hash_target(profile, site, target), function);
}

static item_pairs pair_targets(const void *context, run_items lists[2], bool is_one_side)
{
    (void)is_one_side;
    struct site_in_runs all = *(const struct site_in_runs *)context;
    all.lists = lists;
    return pair_items(lists[0].count, lists[1].count, 2, target_key, &all);
}

static int compare_targets(const void *left, const void *right)
{
    const struct compared_target *a = left;
    const struct compared_target *b = right;
    return compare_changes(a->weight, b->weight) ?: strcmp(a->shown_name, b->shown_name);
}

static void add_targets(struct compared_site *compared, const struct site_comparer *comparer,
                        const struct dispatch_site *const *sites)
{
    const struct compared_runs *runs = comparer->runs;
    size_t counts[MAX_RUNS];
    for (size_t run = 0; run < runs->counts.all; run++)
        counts[run] = sites[run] ? sites[run]->targets.count : 0;
    CLEANUP(alignment_free)
    struct alignment targets = align_items(runs->counts, counts, pair_targets,
                                           &(struct site_in_runs){.runs = runs, .sites = sites});
    for (size_t row = 0; row < targets.row_count; row++) {
        uint64_t weights[MAX_RUNS];
        bool is_on[SIDE_COUNT] = {0};
        struct compared_target compared_target = {0};
        for (size_t run = 0; run < runs->counts.all; run++) {
            const uint32_t id = aligned_id(&targets, row, run);
            weights[run] = 0;
            if (!sites[run] || id == NO_ID)
                continue;
            const struct dispatch_target *target = &sites[run]->targets.items[id];
            weights[run] = target->weight;
            is_on[side_of_run(runs->counts, run)] = true;
            compared_target.name = target->name;
            compared_target.shown_name =
                shown_name_at(runs->profiles[run].profile, target->frame, target->name);
        }
        for (size_t side = 0; side < SIDE_COUNT; side++)
            compared->target_counts[side] += is_on[side];
        compared_target.weight = change_of(&comparer->weights, weights);
        vec_push(&compared->targets, compared_target);
    }
    vec_sort(&compared->targets, compare_targets);
}

/* As many dispatches as cost the same. */
static struct change misses_as_dispatches(struct change misses)
{
    const uint64_t factor = MISPREDICTION_COST / BRANCH_COST;
    return (struct change){misses.old * factor, misses.new *factor, misses.margin *(double)factor};
}

/* A site that is as busy as before may still have moved to other targets, or to another order. */
static struct change greatest_change(const struct compared_site *site)
{
    const struct change parts[] = {site->targets.count ? site->targets.items[0].weight
                                                       : site->weight,
                                   misses_as_dispatches(site->misses.low), site->misses.high};
    struct change greatest = site->weight;
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        greatest = compare_changes(parts[i], greatest) < 0 ? parts[i] : greatest;
    return greatest;
}

static int compare_sites(const void *left, const void *right)
{
    const struct compared_site *a = left;
    const struct compared_site *b = right;
    return compare_changes(greatest_change(a), greatest_change(b)) ?: strcmp(a->function, b->function) ?: COMPARE(a->lines[SIDE_NEW], b->lines[SIDE_NEW]);
}

static void describe_site(struct compared_site *compared, const struct profile *profile,
                          const struct dispatch_site *site, enum side side)
{
    compared->sites[side] = site;
    compared->function = profile_function_of(profile, site->frame)->name;
    compared->shown_function = profile_function_of(profile, site->frame)->shown_name;
    compared->file = profile->frames.items[site->frame].file;
    compared->lines[side] = profile->frames.items[site->frame].line;
    compared->is_jump = site->is_jump;
}

static void add_site(struct comparison *comparison, struct site_comparer *comparer,
                     const struct alignment *alignment, size_t row)
{
    const struct compared_runs *runs = comparer->runs;
    struct compared_site compared = {0};
    const struct dispatch_site *sites[MAX_RUNS] = {0};
    uint64_t weights[MAX_RUNS] = {0}, low_misses[MAX_RUNS] = {0}, high_misses[MAX_RUNS] = {0};
    for (size_t run = 0; run < runs->counts.all; run++) {
        if (aligned_id(alignment, row, run) == NO_ID)
            continue;
        const struct dispatch_site *site = sites[run] =
            &runs->profiles[run].dispatch->sites.items[aligned_id(alignment, row, run)];
        describe_site(&compared, runs->profiles[run].profile, site, side_of_run(runs->counts, run));
        weights[run] = site->weight + (comparer->weighs_cost ? site->lookup : 0);
        if (!comparison->estimates_misses)
            continue;
        const struct miss_range misses = miss_range_of(site->changes, site->history_misses);
        comparer->all_low_misses[run] += low_misses[run] = misses.low;
        comparer->all_high_misses[run] += high_misses[run] = misses.high;
    }
    compared.weight = change_of(&comparer->weights, weights);
    compared.misses = (struct compared_misses){change_of(&comparer->misses, low_misses),
                                               change_of(&comparer->misses, high_misses)};
    add_targets(&compared, comparer, sites);
    vec_push(&comparison->sites, compared);
}

/* The branches of one sample are not independent, so they count as one observation. */
static double site_quantum(const struct compared_profile *run, double cost_quantum)
{
    const struct sampled_branches *branches = &run->profile->sampled_branches;
    if (run->dispatch->evidence == EVIDENCE_CALL_STACKS)
        return cost_quantum;
    if (run->dispatch->evidence != EVIDENCE_BRANCH_STACKS)
        return 0;
    return (double)branches->count / (double)branches->stacks;
}

void comparison_add_sites(struct comparison *comparison, const struct compared_runs *runs)
{
    const enum dispatch_evidence evidence = runs->profiles[0].dispatch->evidence;
    struct site_comparer comparer = {.runs = runs,
                                     .weights = runs->costs,
                                     .misses = runs->costs,
                                     .weighs_cost = evidence == EVIDENCE_CALL_STACKS};
    size_t counts[MAX_RUNS];
    for (size_t run = 0; run < runs->counts.all; run++) {
        counts[run] = runs->profiles[run].dispatch->sites.count;
        comparer.weights.quanta[run] = site_quantum(&runs->profiles[run], runs->costs.quanta[run]);
        /* A rebuild moves the code, and with it the collisions in the predictor's tables. More runs
           of the same two builds do not average that out. */
        comparer.misses.quanta[run] = (double)runs_on(runs->counts, side_of_run(runs->counts, run));
    }
    comparison->estimates_misses = evidence == EVIDENCE_TRACE;
    CLEANUP(alignment_free)
    struct alignment sites = align_items(runs->counts, counts, pair_sites, runs);
    for (size_t row = 0; row < sites.row_count; row++)
        add_site(comparison, &comparer, &sites, row);
    comparison->misses =
        (struct compared_misses){change_of(&comparer.misses, comparer.all_low_misses),
                                 change_of(&comparer.misses, comparer.all_high_misses)};
    vec_sort(&comparison->sites, compare_sites);
}
