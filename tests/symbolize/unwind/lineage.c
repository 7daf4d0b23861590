/* Which places a cut frame can lead to, however its thread's history is split among threads. */
#include "symbolize/unwind/join/lineage.h"

#include <criterion/criterion.h>

enum {
    CUT = 1,
    BELOW_CUT,
    EARLY_CALLER,
    LATE_CALLER,
    ABOVE_LATE_CALLER,
    UNRELATED,
    ROOT,
    SAMPLE_COUNT = 200000,
};

static void add_sample(struct history *history, uint32_t inner, uint32_t middle, uint32_t outer)
{
    struct sighted_stack sighted = {.is_whole = true};
    vec_push(&sighted.frames,
             (struct sighting){0x100, BELOW_CUT, .contents = history->sample_count});
    vec_push(&sighted.frames, (struct sighting){0x200, .location = inner});
    vec_push(&sighted.frames, (struct sighting){0x300, .location = middle});
    vec_push(&sighted.frames, (struct sighting){0x400, .location = outer});
    history_append(history, &sighted);
    vec_free(&sighted.frames);
}

/* The way to ABOVE_LATE_CALLER takes one sample from the middle and one from the end. */
Test(lineage, follows_callers_from_all_pieces_and_no_others)
{
    struct history history = {0};
    add_sample(&history, CUT, EARLY_CALLER, ROOT);
    for (int i = 0; i < SAMPLE_COUNT; i++)
        add_sample(&history, i == SAMPLE_COUNT / 2 ? CUT : UNRELATED,
                   i == SAMPLE_COUNT / 2 ? LATE_CALLER : UNRELATED, ROOT);
    add_sample(&history, UNRELATED, LATE_CALLER, ABOVE_LATE_CALLER);
    cr_assert_geq(history.stops.count, 3);

    for (unsigned jobs = 1; jobs <= 5; jobs++) {
        struct thread_pool *threads = thread_pool_create(jobs);
        sightings frames = {0};
        vec_push(&frames, (struct sighting){0x200, .location = CUT});
        lineage_add_callers(&frames, &history, 0x200, threads);
        unsigned found = 0;
        vec_foreach (frame, &frames)
            found += 1U << frame->location;
        cr_assert_eq(found,
                     1U << CUT | 1U << EARLY_CALLER | 1U << LATE_CALLER | 1U << ABOVE_LATE_CALLER |
                         1U << ROOT,
                     "%u jobs", jobs);
        vec_free(&frames);
        thread_pool_destroy(threads);
    }
    history_free(&history);
}
