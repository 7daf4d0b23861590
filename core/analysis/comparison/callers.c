#include "core/analysis/comparison/callers.h"

/* Of a function's growth, for a caller to be listed. */
static const double LEAST_SHARE = 0.15;
/* A chain goes on to a caller that has this much of its growth... */
static const double FOLLOWED_SHARE = 0.75;
/* ...which tells something if it had no more than this of its old cost. */
static const double TELLING_SHARE = 0.9;

/* Stacks upside down: the roots are the functions that grew, and their callers follow. */
struct caller_tree {
    const struct compared_runs *runs;
    struct stack_table paths; /* of aligned functions */
    u64_vec weights;          /* by path and then by run */
};

/* By stack: the nearest of its callers that is another function, as recursion tells nothing. */
static uint32_t *find_other_callers(const struct profile *profile)
{
    const struct stack_node *nodes = profile->stacks.nodes.items;
    uint32_t *others = xcalloc(profile->stacks.nodes.count, sizeof *others);
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const uint32_t caller = nodes[stack].caller;
        const bool recurses =
            caller != EMPTY_STACK && profile->frames.items[nodes[caller].item].function ==
                                         profile->frames.items[nodes[stack].item].function;
        others[stack] = recurses ? others[caller] : caller;
    }
    return others;
}

static bool has_grown(const struct compared_function *function)
{
    return function->self.new > function->self.old &&change_is_real(function->self);
}

static void add_run(struct caller_tree *tree, const struct comparison *comparison, size_t run)
{
    const struct compared_runs *runs = tree->runs;
    const struct profile *profile = runs->profiles[run].profile;
    const struct stack_node *nodes = profile->stacks.nodes.items;
    AUTO_FREE uint64_t *weights = profile_self_weights(profile, runs->profiles[run].event);
    AUTO_FREE uint32_t *other_callers = find_other_callers(profile);
    for (uint32_t leaf = 1; leaf < profile->stacks.nodes.count; leaf++) {
        if (!weights[leaf] ||
            !has_grown(&comparison->functions.items[aligned_function(runs, run, nodes[leaf].item)]))
            continue;
        uint32_t path = EMPTY_STACK;
        for (uint32_t stack = leaf, depth = 0; stack != EMPTY_STACK && depth <= MAX_GROWN_CALLERS;
             stack = other_callers[stack], depth++) {
            path = stack_table_push(&tree->paths, path,
                                    aligned_function(runs, run, nodes[stack].item));
            vec_resize(&tree->weights, tree->paths.nodes.count * runs->counts.all);
            tree->weights.items[path * runs->counts.all + run] += weights[leaf];
        }
    }
}

struct path_change {
    struct change change;
    uint32_t next; /* the caller under which it grew most, or EMPTY_STACK */
};

static struct path_change *find_changes(const struct caller_tree *tree)
{
    struct path_change *paths = xcalloc(tree->paths.nodes.count, sizeof *paths);
    for (uint32_t path = 1; path < tree->paths.nodes.count; path++) {
        paths[path].change =
            change_of(&tree->runs->costs, &tree->weights.items[path * tree->runs->counts.all]);
        uint32_t *next = &paths[tree->paths.nodes.items[path].caller].next;
        if (*next == EMPTY_STACK ||
            change_amount(paths[path].change) > change_amount(paths[*next].change))
            *next = path;
    }
    return paths;
}

/* Up to the last caller that sets the growth apart from the other cost. */
static struct grown_callers follow(const struct caller_tree *tree, const struct path_change *paths,
                                   const struct comparison *comparison, uint32_t first)
{
    struct grown_callers chain = {.self = paths[first].change, .count = 1};
    const double least = FOLLOWED_SHARE * change_amount(chain.self);
    size_t depth = 0;
    for (uint32_t path = first; path != EMPTY_STACK && change_amount(paths[path].change) >= least;
         path = paths[path].next) {
        chain.functions[depth++] =
            comparison->functions.items[tree->paths.nodes.items[path].item].function;
        if ((double)paths[path].change.old < TELLING_SHARE * (double)chain.self.old) {
            chain.self = paths[path].change;
            chain.count = depth;
        }
    }
    return chain;
}

static int compare_chains(const void *left, const void *right)
{
    const struct grown_callers *a = left;
    const struct grown_callers *b = right;
    return compare_changes(a->self, b->self)
               ?: strcmp(a->functions[0]->shown_name, b->functions[0]->shown_name);
}

void comparison_add_callers(struct comparison *comparison, const struct compared_runs *runs)
{
    struct caller_tree tree = {.runs = runs};
    stack_table_init(&tree.paths);
    for (size_t run = 0; run < runs->counts.all; run++)
        add_run(&tree, comparison, run);
    AUTO_FREE struct path_change *paths = find_changes(&tree);
    const struct stack_node *nodes = tree.paths.nodes.items;
    for (uint32_t path = 1; path < tree.paths.nodes.count; path++) {
        const uint32_t root = nodes[path].caller;
        if (root == EMPTY_STACK || nodes[root].caller != EMPTY_STACK)
            continue;
        struct compared_function *function = &comparison->functions.items[nodes[root].item];
        if (change_amount(paths[path].change) >= LEAST_SHARE * change_amount(function->self))
            vec_push(&function->callers, follow(&tree, paths, comparison, path));
    }
    vec_foreach (function, &comparison->functions)
        vec_sort(&function->callers, compare_chains);
    stack_table_free(&tree.paths);
    vec_free(&tree.weights);
}
