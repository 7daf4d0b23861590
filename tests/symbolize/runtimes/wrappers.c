/* Folding a runtime's wrappers into their methods. */
#include "symbolize/runtimes/wrappers.h"

#include "tests/support/shell.h"

/* Stacks are written with a letter for each: m, W, M, i and l. */
enum frame {
    MAIN,
    WRAPPER,
    METHOD,
    INLINED_METHOD,
    LEAF,
};

static uint32_t stack_of(struct profile *profile, const char *frames)
{
    uint32_t stack = EMPTY_STACK;
    for (; *frames; frames++)
        stack = stack_table_push(&profile->stacks, stack,
                                 (uint32_t)strcspn("mWMil", (char[]){*frames, 0}));
    return stack;
}

static void add_frames(struct profile *profile)
{
    static const char *const names[] = {"main", "area", "area", "area", "leaf"};
    for (enum frame id = MAIN; id <= LEAF; id++)
        vec_push(&profile->frames,
                 (struct profile_frame){.function = function_table_intern(
                                            &profile->functions, profile->strings,
                                            (struct profile_function){.name = names[id]}),
                                        .kind = id == INLINED_METHOD ? FRAME_INLINED : FRAME_NATIVE,
                                        .is_wrapper = id == WRAPPER});
}

Test(wrappers, are_folded_without_leaving_stacks_behind)
{
    CLEANUP(string_pool_free) struct string_pool strings = {0};
    CLEANUP(profile_free) struct profile profile;
    profile_init(&profile, &strings);
    add_frames(&profile);
    static const char *const stacks[] = {"mW", "mWM", "mWMl", "mMl", "mWi", "mWil"};
    for (size_t i = 0; i < ARRAY_COUNT(stacks); i++)
        profile_add_cost(&profile, &(struct profile_cost){.stack = stack_of(&profile, stacks[i]),
                                                          .weight = 1U << i,
                                                          .calls = 1});
    vec_push(&profile.listing, (struct listed_instruction){.stack = stack_of(&profile, "Wi")});

    struct wrapper_fold fold;
    wrapper_fold_begin(&fold, &profile);
    wrapper_fold_finish(&fold);

    static const struct {
        const char *frames;
        uint64_t weight, calls;
    } folded[] = {{"mW", 1 + 16, 1}, {"mM", 2, 0}, {"mMl", 4 + 8, 2}, {"mWl", 32, 1}};
    cr_assert_eq(profile.costs.count, ARRAY_COUNT(folded));
    for (size_t i = 0; i < ARRAY_COUNT(folded); i++) {
        const struct profile_cost *cost = &profile.costs.items[i];
        cr_assert_eq(cost->stack, stack_of(&profile, folded[i].frames));
        cr_assert(cost->weight == folded[i].weight && cost->calls == folded[i].calls);
    }
    cr_assert_eq(profile.listing.items[0].stack, stack_of(&profile, "Wi"));
    /* Besides those: the empty stack, "m" and "W". */
    cr_assert_eq(profile.stacks.nodes.count, ARRAY_COUNT(folded) + 1 + 3);
}
