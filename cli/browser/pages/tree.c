/* The call tree in both directions, as a table or a flame graph. Rows are made as they are seen. */
#include "cli/browser/pages/pages.h"

#include "core/base/text.h"

struct tree {
    const struct scene *scene;
    bool is_inverted;
    call_nodes nodes; /* by row */
    char *pattern;    /* of the last search */
    stack_shares found;
    size_t at; /* among those */
};

static void free_tree(void *state)
{
    struct tree *tree = state;
    call_nodes_free(&tree->nodes);
    free(tree->pattern);
    vec_free(&tree->found);
    free(tree);
}

static void make_children(struct page *page, uint32_t parent)
{
    struct tree *tree = page->maker.state;
    const struct scene *scene = tree->scene;
    const struct profile *profile = scene_profile(scene);
    call_nodes children = call_graph_children(
        &scene->graph, parent == ROOT_ROW ? NULL : &tree->nodes.items[parent], tree->is_inverted);
    vec_free(&tree->nodes.items[parent].stacks);
    vec_foreach (node, &children) {
        const struct cost_row *cost = &node->row;
        const struct profile_function *function = profile_function_of(profile, cost->frame);
        const uint32_t row = page_add(
            page, parent,
            link_to_function(LINK_FUNCTION, profile, profile->frames.items[cost->frame].function),
            CELLS(NUMBER(scene_share(scene, cost->total)),
                  NUMBER(tree->is_inverted ? 0 : scene_share(scene, cost->self)),
                  NUMBER(cost->calls), TEXT(function->shown_name), TEXT(function->module),
                  definition_cell(profile, cost->frame)));
        describe_function_row(page_row(page, row), profile, cost);
        page_row(page, row)->has_unmade_children = node->has_children;
        vec_push(&tree->nodes, *node);
    }
    vec_free(&children);
}

static uint32_t row_of_stack(struct page *page, uint32_t stack)
{
    const struct tree *tree = page->maker.state;
    const struct profile *profile = scene_profile(tree->scene);
    const struct profile_frame *frames = profile->frames.items;
    u32_vec path = {0};
    stack_table_items(&profile->stacks, stack, &path);
    uint32_t row = ROOT_ROW;
    vec_foreach (frame, &path) {
        page_make_children(page, row);
        const u32_vec children = page_row(page, row)->children;
        vec_foreach (child, &children)
            if (frames[tree->nodes.items[*child].row.frame].function == frames[*frame].function)
                row = *child;
    }
    vec_free(&path);
    return row;
}

static uint32_t find_heaviest(struct page *page, const char *pattern, int step, byte_buffer *remark)
{
    struct tree *tree = page->maker.state;
    const struct profile *profile = scene_profile(tree->scene);
    if (!text_equal(pattern, tree->pattern)) {
        AUTO_FREE bool *matches = xcalloc(profile->functions.count, sizeof *matches);
        for (size_t i = 0; i < profile->functions.count; i++)
            matches[i] = search_matches(pattern, profile->functions.items[i].shown_name);
        free(tree->pattern);
        vec_free(&tree->found);
        tree->pattern = xstrdup(pattern);
        tree->found = call_graph_find(&tree->scene->graph, matches);
        step = 0;
    }
    const size_t count = tree->found.count;
    if (count == 0)
        return ROOT_ROW;
    tree->at = step == 0 ? 0 : (tree->at + (step < 0 ? count - 1 : 1)) % count;
    uint64_t weight = 0;
    vec_foreach (share, &tree->found)
        weight += share->weight;
    buffer_printf(remark, "Match %zu of %s, the heaviest first; %.2f%% in all", tree->at + 1,
                  count_text(count).text, scene_share(tree->scene, weight));
    return row_of_stack(page, tree->found.items[tree->at].stack);
}

/* What leads up to it is the same for nearly all the cost. */
static void start_at_first_fork(struct page *page)
{
    const double most = 0.9 * page_cell(page, page->cursor, 0).number;
    uint32_t row = page_open_hottest_path(page, page->cursor);
    while (page_cell(page, row, 0).number < most)
        row = page_row(page, row)->parent;
    page->cursor = row;
}

struct page *tree_page(struct scene *scene, const struct link *link, struct error *error)
{
    (void)error;
    const bool is_inverted = link->is_flipped;
    struct page *page = page_create(COLUMNS_OF(
        SHARE_COLUMN(is_inverted ? "Share" : "Total"), SHARE_COLUMN("Self"),
        OPTIONAL_COLUMN("Calls", COLUMN_COUNT),
        FUNCTION_COLUMN(is_inverted ? "Function, and its callers" : "Function, and its callees"),
        OPTIONAL_COLUMN("Module", COLUMN_TEXT), OPTIONAL_COLUMN("Source", COLUMN_PLACE)));
    struct tree tree = {.scene = scene, .is_inverted = is_inverted};
    vec_resize(&tree.nodes, ROOT_ROW + 1);
    page->maker = (struct row_maker){xcopy(&tree, sizeof tree), make_children,
                                     is_inverted ? NULL : find_heaviest, free_tree};
    page->layout = link->kind == LINK_FLAME ? LAYOUT_FLAME : LAYOUT_TABLE;
    page->title = !is_inverted               ? NULL
                  : link->kind == LINK_FLAME ? "Inverted flame"
                                             : "Inverted tree";
    page->other_form = "invert";
    page->is_nested = true;
    make_children(page, ROOT_ROW);
    say_if_folded(page, scene);
    if (page->cursor && !is_inverted)
        start_at_first_fork(page);
    return page;
}
