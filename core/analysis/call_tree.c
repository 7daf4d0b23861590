#include "core/analysis/call_tree.h"

#include "core/base/text.h"

struct group_key {
    uint64_t owner;
    const char *file;
    uint64_t line;
};

static struct group_key key_of(const struct profile *profile, uint32_t frame_id,
                               enum frame_grouping grouping)
{
    const struct profile_frame *frame = &profile->frames.items[frame_id];
    if (grouping == GROUP_BY_NAME)
        return (struct group_key){
            .owner = (uintptr_t)profile_function_of(profile, frame_id)->shown_name};
    if (grouping == GROUP_BY_LINE)
        return (struct group_key){frame->function, frame->file, frame->line};
    return (struct group_key){.owner = frame->function};
}

static uint32_t *group_frames(const struct profile *profile, enum frame_grouping grouping)
{
    uint32_t *groups = xcalloc(profile->frames.count, sizeof *groups);
    CLEANUP(hash_index_free) struct hash_index index = {0};
    for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
        const struct group_key key = key_of(profile, frame, grouping);
        struct hash_probe probe = {hash_bytes(&key, sizeof key)};
        uint32_t first;
        while ((first = hash_index_next(&index, &probe)) != NO_ID) {
            const struct group_key known = key_of(profile, first, grouping);
            if (known.owner == key.owner && known.file == key.file && known.line == key.line)
                break;
        }
        if (first == NO_ID)
            hash_index_add(&index, &probe, first = frame);
        groups[frame] = first;
    }
    return groups;
}

void grouped_stacks_init(struct grouped_stacks *grouped, const struct profile *profile,
                         enum frame_grouping grouping)
{
    AUTO_FREE uint32_t *groups = group_frames(profile, grouping);
    stack_table_init(&grouped->table);
    grouped->of_stack = xcalloc(profile->stacks.nodes.count, sizeof *grouped->of_stack);
    for (size_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        grouped->of_stack[stack] =
            stack_table_push(&grouped->table, grouped->of_stack[node.caller], groups[node.item]);
    }
}

void grouped_stacks_free(struct grouped_stacks *grouped)
{
    stack_table_free(&grouped->table);
    free(grouped->of_stack);
}

int profile_compare_frames(const struct profile *profile, uint32_t left, uint32_t right)
{
    const struct profile_function *a = profile_function_of(profile, left);
    const struct profile_function *b = profile_function_of(profile, right);
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->module, b->module);
    order = order ? order : strcmp(a->file ? a->file : "", b->file ? b->file : "");
    return order ? order
                 : COMPARE(profile->frames.items[left].line, profile->frames.items[right].line);
}

struct tree_nodes {
    const struct profile *profile;
    const struct stack_table *table;
    cost_rows rows; /* by stack id */
};

static int compare_siblings(const void *left, const void *right, void *context)
{
    const struct tree_nodes *nodes = context;
    const uint32_t a = *(const uint32_t *)left;
    const uint32_t b = *(const uint32_t *)right;
    const struct cost_row *rows = nodes->rows.items;
    int order = COMPARE(nodes->table->nodes.items[a].caller, nodes->table->nodes.items[b].caller);
    order = order ? order : COMPARE(rows[b].total, rows[a].total);
    return order ? order : profile_compare_frames(nodes->profile, rows[a].frame, rows[b].frame);
}

/* Lists the nodes that have a cost in preorder. Stacks can be too deep to recurse on. */
static cost_rows list_in_preorder(struct tree_nodes *nodes)
{
    const size_t count = nodes->rows.count;
    const struct stack_node *links = nodes->table->nodes.items;
    struct cost_row *rows = nodes->rows.items;
    AUTO_FREE uint32_t *subtree_size = xcalloc(count, sizeof *subtree_size);
    AUTO_FREE uint32_t *sorted = xcalloc(count, sizeof *sorted);
    size_t live = 0;
    for (size_t stack = count; stack-- > 1;) {
        rows[stack].frame = links[stack].item;
        /* A total can also be zero because it has wrapped around. */
        if (rows[stack].total || subtree_size[stack]) {
            subtree_size[links[stack].caller] += ++subtree_size[stack];
            sorted[live++] = (uint32_t)stack;
        }
    }
    qsort_r(sorted, live, sizeof *sorted, compare_siblings, nodes);

    /* Callers sort before their callees, so a node's place is known before it is needed. */
    AUTO_FREE uint32_t *next_place = xcalloc(count, sizeof *next_place);
    cost_rows listed = {0};
    vec_resize(&listed, live);
    for (size_t i = 0; i < live; i++) {
        const uint32_t stack = sorted[i];
        const uint32_t caller = links[stack].caller;
        rows[stack].depth = caller == EMPTY_STACK ? 0 : rows[caller].depth + 1;
        listed.items[next_place[caller]] = rows[stack];
        next_place[stack] = next_place[caller] + 1;
        next_place[caller] += subtree_size[stack];
    }
    vec_free(&nodes->rows);
    return listed;
}

uint64_t *profile_calls_by_stack(const struct profile *profile, uint32_t event)
{
    uint64_t *calls = xcalloc(profile->stacks.nodes.count, sizeof *calls);
    vec_foreach (cost, &profile->costs)
        if (cost->event == event)
            calls[cost->stack] += cost->calls;
    return calls;
}

static void add_to_row(struct cost_row *row, uint64_t self, uint64_t total, bool is_inlined)
{
    row->is_inlined = is_inlined && (row->is_inlined || row->total == 0);
    row->self += self;
    row->total += total;
}

cost_rows call_tree_build(const struct profile *profile, uint32_t event,
                          enum frame_grouping grouping)
{
    CLEANUP(grouped_stacks_free) struct grouped_stacks grouped;
    grouped_stacks_init(&grouped, profile, grouping);
    struct tree_nodes nodes = {.profile = profile, .table = &grouped.table};
    vec_resize(&nodes.rows, grouped.table.nodes.count);

    AUTO_FREE uint64_t *self = profile_self_weights(profile, event);
    AUTO_FREE uint64_t *calls = profile_calls_by_stack(profile, event);
    AUTO_FREE uint64_t *beneath = xcalloc(profile->stacks.nodes.count, sizeof *beneath);
    for (size_t stack = profile->stacks.nodes.count; stack-- > 1;) {
        const struct stack_node node = profile->stacks.nodes.items[stack];
        const uint64_t total = self[stack] + beneath[stack];
        beneath[node.caller] += total;
        nodes.rows.items[grouped.of_stack[stack]].calls += calls[stack];
        if (total)
            add_to_row(&nodes.rows.items[grouped.of_stack[stack]], self[stack], total,
                       frame_is_inlined(&profile->frames.items[node.item]));
    }
    return list_in_preorder(&nodes);
}

/* By stack: the nearest one below it that ends in another function. The caller frees the list. */
static uint32_t *link_past_recursion(const struct profile *profile)
{
    const struct stack_node *links = profile->stacks.nodes.items;
    const struct profile_frame *frames = profile->frames.items;
    uint32_t *outer = xcalloc(profile->stacks.nodes.count, sizeof *outer);
    for (size_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        const uint32_t caller = links[stack].caller;
        const bool recurses = caller != EMPTY_STACK && frames[links[caller].item].function ==
                                                           frames[links[stack].item].function;
        outer[stack] = recurses ? outer[caller] : caller;
    }
    return outer;
}

cost_rows call_tree_callers(const struct profile *profile, uint32_t event, const bool *callees)
{
    AUTO_FREE uint32_t *by_function = group_frames(profile, GROUP_BY_FUNCTION);
    AUTO_FREE uint32_t *by_line = group_frames(profile, GROUP_BY_LINE);
    AUTO_FREE uint64_t *weights = profile_self_weights(profile, event);
    AUTO_FREE uint64_t *calls = profile_calls_by_stack(profile, event);
    AUTO_FREE uint32_t *outer = link_past_recursion(profile);
    CLEANUP(stack_table_free) struct stack_table inverted;
    stack_table_init(&inverted);
    struct tree_nodes nodes = {.profile = profile, .table = &inverted};
    vec_resize(&nodes.rows, 1);

    const struct stack_node *links = profile->stacks.nodes.items;
    for (uint32_t leaf = 1; leaf < profile->stacks.nodes.count; leaf++) {
        uint32_t path = EMPTY_STACK;
        const uint64_t own_calls =
            callees[profile->frames.items[links[leaf].item].function] ? calls[leaf] : 0;
        for (uint32_t at = leaf; (weights[leaf] || own_calls) && at != EMPTY_STACK;
             at = outer[at]) {
            const struct profile_frame *frame = &profile->frames.items[links[at].item];
            const bool is_root = path == EMPTY_STACK;
            if (is_root && !callees[frame->function])
                continue;
            path = stack_table_push(&inverted, path,
                                    (is_root ? by_function : by_line)[links[at].item]);
            vec_resize(&nodes.rows, inverted.nodes.count);
            nodes.rows.items[path].calls += own_calls;
            add_to_row(&nodes.rows.items[path], at == leaf ? weights[leaf] : 0, weights[leaf],
                       frame_is_inlined(frame));
        }
    }
    return list_in_preorder(&nodes);
}

static int compare_table_rows(const void *left, const void *right, void *context)
{
    const struct cost_row *a = left;
    const struct cost_row *b = right;
    int order = COMPARE(b->self, a->self);
    order = order ? order : COMPARE(b->total, a->total);
    return order ? order
                 : profile_compare_frames(*(const struct profile **)context, a->frame, b->frame);
}

/* The stacks, each directly before its callees, without the cost of sorting those. */
static uint32_t *stacks_in_preorder(const struct stack_table *table)
{
    const size_t count = table->nodes.count;
    AUTO_FREE uint32_t *next_place = xcalloc(count, sizeof *next_place);
    for (size_t stack = count; stack-- > 1;)
        next_place[table->nodes.items[stack].caller] += next_place[stack] + 1;
    uint32_t *listed = xcalloc(count, sizeof *listed);
    next_place[EMPTY_STACK] = 1;
    for (uint32_t stack = 1; stack < count; stack++) {
        const uint32_t beneath = next_place[stack];
        const uint32_t place = next_place[table->nodes.items[stack].caller];
        listed[place] = stack;
        next_place[table->nodes.items[stack].caller] += beneath + 1;
        next_place[stack] = place + 1;
    }
    return listed;
}

static void sum_groups(const struct profile *profile, uint32_t event, const uint32_t *groups,
                       struct cost_row *rows)
{
    const struct stack_node *nodes = profile->stacks.nodes.items;
    const size_t count = profile->stacks.nodes.count;
    AUTO_FREE uint64_t *totals = profile_self_weights(profile, event);
    for (size_t stack = count; stack-- > 1;)
        totals[nodes[stack].caller] += totals[stack];
    AUTO_FREE uint32_t *listed = stacks_in_preorder(&profile->stacks);
    AUTO_FREE uint32_t *times_on_path = xcalloc(profile->frames.count, sizeof *times_on_path);
    for (uint32_t place = 1, at = EMPTY_STACK; place < count; place++) {
        for (; at != nodes[listed[place]].caller; at = nodes[at].caller)
            times_on_path[groups[nodes[at].item]]--;
        at = listed[place];
        const uint32_t frame = nodes[at].item;
        const bool is_outermost = times_on_path[groups[frame]]++ == 0;
        if (totals[at])
            add_to_row(&rows[groups[frame]], 0, is_outermost ? totals[at] : 0,
                       frame_is_inlined(&profile->frames.items[frame]));
    }
    vec_foreach (cost, &profile->costs) {
        if (cost->event == event && cost->stack != EMPTY_STACK) {
            rows[groups[nodes[cost->stack].item]].self += cost->weight;
            rows[groups[nodes[cost->stack].item]].calls += cost->calls;
        }
    }
}

cost_rows cost_table_build(const struct profile *profile, uint32_t event,
                           enum frame_grouping grouping)
{
    AUTO_FREE uint32_t *groups = group_frames(profile, grouping);
    cost_rows table = {0};
    vec_resize(&table, profile->frames.count);
    for (uint32_t frame = 0; frame < table.count; frame++)
        table.items[frame].frame = frame;
    sum_groups(profile, event, groups, table.items);

    size_t count = 0;
    for (size_t i = 0; i < table.count; i++)
        if (table.items[i].total)
            table.items[count++] = table.items[i];
    table.count = count;
    qsort_r(table.items, count, sizeof *table.items, compare_table_rows, &profile);
    return table;
}

void call_tree_keep_hottest_path(cost_rows *tree, uint64_t total)
{
    enum {
        MIN_PERCENT = 5,
        MAX_ROWS = 7,
    };
    struct cost_row *rows = tree->items;
    size_t length = MIN_OF(tree->count, 1);
    while (length < tree->count && rows[length].depth == length &&
           rows[length].total >= rows[length - 1].self &&
           percent_of(rows[length].total, total) >= MIN_PERCENT)
        length++;
    /* Of equal rows the inner one is kept, as it says more. The last is always kept. */
    AUTO_FREE bool *is_kept = xcalloc(length, sizeof *is_kept);
    for (size_t chosen = 0; chosen < MIN_OF(length, MAX_ROWS); chosen++) {
        size_t best = length;
        uint64_t most = 0;
        for (size_t i = 0; i < length; i++) {
            const uint64_t leaving =
                i + 1 < length ? rows[i].total - rows[i + 1].total : UINT64_MAX;
            if (!is_kept[i] && leaving >= most) {
                best = i;
                most = leaving;
            }
        }
        is_kept[best] = true;
    }
    tree->count = 0;
    for (size_t i = 0; i < length; i++)
        if (is_kept[i])
            rows[tree->count++] = rows[i];
}
