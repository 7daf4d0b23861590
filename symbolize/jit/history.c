#include "symbolize/jit/history.h"

void code_history_free(struct code_history *history)
{
    vec_free(&history->placements);
    vec_free(&history->bounds);
    vec_free(&history->starts);
    vec_free(&history->members);
    vec_free(&history->changes);
}

static int compare_points(const void *left, const void *right)
{
    const struct history_point *a = left;
    const struct history_point *b = right;
    return COMPARE(a->value, b->value);
}

static int compare_addresses(const void *left, const void *right)
{
    const struct mapping *a = left;
    const struct mapping *b = right;
    return COMPARE(a->runtime_address, b->runtime_address);
}

static int compare_times(const void *left, const void *right)
{
    const struct mapping *a = left;
    const struct mapping *b = right;
    return a->mapped_at != b->mapped_at ? COMPARE(a->mapped_at, b->mapped_at)
                                        : COMPARE(a->sequence, b->sequence);
}

static void find_bounds(struct code_history *history)
{
    vec_foreach (placement, &history->placements) {
        vec_push(&history->bounds, (struct history_point){placement->runtime_address});
        vec_push(&history->bounds, (struct history_point){placement->runtime_end});
    }
    vec_sort(&history->bounds, compare_points);
    size_t distinct = 0;
    vec_foreach (bound, &history->bounds)
        if (distinct == 0 || bound->value != history->bounds.items[distinct - 1].value)
            history->bounds.items[distinct++] = *bound;
    history->bounds.count = distinct;
}

/* Zero, which is no node, for an address below all bounds. */
static size_t leaf_of(const struct code_history *history, uint64_t runtime_address)
{
    const size_t count = vec_count_at_most(&history->bounds, value, runtime_address);
    return count ? history->bounds.count + count - 1 : 0;
}

/* Sets `nodes` to the fewest that together cover the placement. */
static void find_nodes(const struct code_history *history, const struct mapping *placement,
                       u64_vec *nodes)
{
    nodes->count = 0;
    for (size_t low = leaf_of(history, placement->runtime_address),
                high = leaf_of(history, placement->runtime_end);
         low < high; low /= 2, high /= 2) {
        if (low % 2)
            vec_push(nodes, low++);
        if (high % 2)
            vec_push(nodes, --high);
    }
}

/* Each node's list is filled from its end, which leaves `starts` at the beginnings. */
static void build_tree(struct code_history *history)
{
    u64_vec nodes = {0};
    vec_resize(&history->starts, 2 * history->bounds.count + 1);
    vec_foreach (placement, &history->placements) {
        find_nodes(history, placement, &nodes);
        vec_foreach (node, &nodes)
            history->starts.items[*node]++;
    }
    for (size_t node = 1; node < history->starts.count; node++)
        history->starts.items[node] += history->starts.items[node - 1];
    vec_resize(&history->members, *vec_last(&history->starts));
    for (size_t i = history->placements.count; i-- > 0;) {
        find_nodes(history, &history->placements.items[i], &nodes);
        vec_foreach (node, &nodes)
            history->members.items[--history->starts.items[*node]] = (uint32_t)i;
    }
    vec_free(&nodes);
}

void code_history_index(struct code_history *history,
                        void (*on_overlap)(void *context, const struct mapping *a,
                                           const struct mapping *b),
                        void *context)
{
    for (size_t i = 0; i < history->placements.count; i++)
        history->placements.items[i].sequence = (uint32_t)i;
    vec_sort(&history->placements, compare_addresses);
    const struct mapping *furthest = NULL;
    vec_foreach (placement, &history->placements) {
        if (furthest && placement->runtime_address < furthest->runtime_end) {
            on_overlap(context, furthest, placement);
            vec_push(&history->changes, (struct history_point){furthest->mapped_at});
            vec_push(&history->changes, (struct history_point){placement->mapped_at});
        }
        if (!furthest || placement->runtime_end > furthest->runtime_end)
            furthest = placement;
    }
    vec_sort(&history->changes, compare_points);
    vec_sort(&history->placements, compare_times);
    find_bounds(history);
    build_tree(history);
}

const struct mapping *code_history_at(const struct code_history *history, uint64_t runtime_address,
                                      uint64_t time)
{
    const size_t made = vec_count_at_most(&history->placements, mapped_at, time);
    size_t best = 0; /* an index plus one */
    for (size_t node = leaf_of(history, runtime_address); node; node /= 2) {
        const size_t first = history->starts.items[node];
        size_t low = first;
        for (size_t high = history->starts.items[node + 1]; low < high;) {
            const size_t middle = (low + high) / 2;
            if (history->members.items[middle] < made)
                low = middle + 1;
            else
                high = middle;
        }
        if (low > first)
            best = MAX_OF(best, (size_t)history->members.items[low - 1] + 1);
    }
    return best ? &history->placements.items[best - 1] : NULL;
}

const struct mapping *code_history_first(const struct code_history *history,
                                         uint64_t runtime_address)
{
    size_t first = SIZE_MAX;
    for (size_t node = leaf_of(history, runtime_address); node; node /= 2)
        if (history->starts.items[node] < history->starts.items[node + 1])
            first = MIN_OF(first, history->members.items[history->starts.items[node]]);
    return first == SIZE_MAX ? NULL
                             : code_history_at(history, runtime_address,
                                               history->placements.items[first].mapped_at);
}

uint64_t code_history_next_change(const struct code_history *history, uint64_t time)
{
    const size_t past = vec_count_at_most(&history->changes, value, time);
    return past < history->changes.count ? history->changes.items[past].value : UINT64_MAX;
}
