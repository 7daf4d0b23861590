#include "core/analysis/comparison/alignment.h"

static uint32_t add_row(struct alignment *alignment)
{
    for (size_t run = 0; run < alignment->runs.all; run++)
        vec_push(&alignment->ids, NO_ID);
    return (uint32_t)alignment->row_count++;
}

static uint32_t *cell(struct alignment *alignment, size_t row, size_t run)
{
    return &alignment->ids.items[row * alignment->runs.all + run];
}

/* Returns each thing of the side as the first run that has it does. */
static run_items join_runs(struct alignment *alignment, enum side side, const size_t *counts,
                           item_pairer *pair, const void *context)
{
    run_items lists[2] = {{0}};
    const size_t first = first_run(alignment->runs, side);
    for (size_t run = first; run < first + runs_on(alignment->runs, side); run++) {
        lists[1].count = 0;
        for (uint32_t id = 0; id < counts[run]; id++)
            vec_push(&lists[1], (struct run_item){(uint32_t)run, id, NO_ID});
        item_pairs pairs = pair(context, lists, true);
        vec_foreach (found, &pairs) {
            if (found->ids[1] == NO_ID)
                continue;
            struct run_item item = lists[1].items[found->ids[1]];
            const bool is_known = found->ids[0] != NO_ID;
            item.row = is_known ? lists[0].items[found->ids[0]].row : add_row(alignment);
            *cell(alignment, item.row, run) = item.id;
            if (!is_known)
                vec_push(&lists[0], item);
        }
        vec_free(&pairs);
    }
    vec_free(&lists[1]);
    return lists[0];
}

struct alignment align_items(struct run_counts runs, const size_t *counts, item_pairer *pair,
                             const void *context)
{
    CLEANUP(alignment_free) struct alignment apart = {.runs = runs};
    run_items sides[SIDE_COUNT];
    for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++)
        sides[side] = join_runs(&apart, side, counts, pair, context);
    struct alignment joined = {.runs = runs};
    item_pairs pairs = pair(context, sides, false);
    vec_foreach (found, &pairs) {
        const uint32_t row = add_row(&joined);
        for (size_t run = 0; run < runs.all; run++) {
            const enum side side = side_of_run(runs, run);
            if (found->ids[side] < sides[side].count && apart.ids.items)
                *cell(&joined, row, run) =
                    aligned_id(&apart, sides[side].items[found->ids[side]].row, run);
        }
    }
    vec_free(&pairs);
    for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++)
        vec_free(&sides[side]);
    return joined;
}

void alignment_free(struct alignment *alignment)
{
    vec_free(&alignment->ids);
}
