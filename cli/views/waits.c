#include "cli/terminal.h"
#include "cli/views/layout.h"
#include "cli/views/view.h"
#include "core/text.h"

#include <stdio.h>

enum {
    WAITS_SHOWN = 6,
    FRAMES_SHOWN = 5
};

struct place {
    size_t row; /* in the call tree */
    uint64_t weight;
};

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left;
    const struct place *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->row, b->row);
}

static const struct cost_row *caller_of(const struct cost_row *row)
{
    const uint32_t depth = row->depth;
    while (depth && row->depth >= depth)
        row--;
    return depth ? row : NULL;
}

static bool is_in_libc(const struct view *view, const struct cost_row *row)
{
    return row && text_starts_with(profile_function_of(view->profile, row->frame)->module, "libc.");
}

/* It starts with the C library function that the program called, and leaves out the rest of it. */
static void describe_place(const struct view *view, const struct cost_row *row, byte_buffer *out)
{
    const struct cost_row *entry = row;
    while (is_in_libc(view, entry) && is_in_libc(view, caller_of(entry)))
        entry = caller_of(entry);
    row = entry->depth ? entry : row;
    for (size_t shown = 0; row && shown < FRAMES_SHOWN; row = caller_of(row), shown++) {
        if (shown && is_in_libc(view, row))
            return;
        buffer_append_text(out, shown ? " < " : "");
        append_fitted(out, profile_function_of(view->profile, row->frame)->name, view->width / 3,
                      FIT_FUNCTION);
    }
}

void print_longest_waits(const struct view *view)
{
    static const struct table_column columns[] = {
        {.title = "Share", .is_number = true},
        {.title = "Blocked", .is_number = true},
        {.title = "In, and called from", .min_width = 30},
    };
    const struct profile *profile = view->profile;
    uint32_t event = 0;
    while (profile->events.items[event].time != TIME_BLOCKED)
        event++;
    cost_rows tree = call_tree_build(profile, event, GROUP_BY_FUNCTION);
    VEC(struct place) places = {0};
    for (size_t row = 0; row < tree.count; row++)
        if (tree.items[row].self)
            vec_push(&places, (struct place){row, tree.items[row].self});
    vec_sort(&places, compare_places);
    places.count = MIN_OF(places.count, WAITS_SHOWN);

    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    vec_foreach (place, &places) {
        AUTO_BUFFER byte_buffer text = {0};
        describe_place(view, &tree.items[place->row], &text);
        table_add(&table, "%.1f%%", 100.0 * (double)place->weight / (double)view->totals.weight);
        table_add(&table, "%s", duration_text(place->weight).text);
        table_add(&table, "%s", buffer_text(&text));
    }
    if (places.count) {
        putchar('\n');
        table_print(&table, view->width);
    }
    vec_free(&places);
    vec_free(&tree);
}
