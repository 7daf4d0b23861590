#include "symbolize/unwind/precise.h"

#include "symbolize/code/module_code.h"
#include "symbolize/unwind/call_site.h"

/* What a thread is taken to get through, at most, before the interrupt comes. */
enum {
    SKID_BYTES = 64,
    SKID_CALLS = 2,
};

/* The kernel's functions are not known yet, nor are a missing binary's. There, near is the same. */
static bool share_function(const struct location *a, const struct location *b)
{
    if (a->module != b->module)
        return false;
    const struct function_start of_a = module_function_at(a->module, a->file_offset);
    const struct function_start of_b = module_function_at(b->module, b->file_offset);
    if (of_a.is_known || of_b.is_known)
        return of_a.is_known == of_b.is_known && of_a.file_offset == of_b.file_offset;
    return MAX_OF(a->file_offset, b->file_offset) - MIN_OF(a->file_offset, b->file_offset) <=
           SKID_BYTES;
}

/* A function that has made no call yet was entered after the event, and so is no caller. */
static bool was_returned_to(const struct location *interrupted)
{
    enum {
        FIRST_RETURN_OFFSET = 6 /* after a push and a call */
    };
    const struct function_start start =
        module_function_at(interrupted->module, interrupted->file_offset);
    if (!start.is_known)
        return false;
    const size_t step = module_arch(interrupted->module) == ARCH_ARM64 ? 4 : 1;
    const uint64_t depth = interrupted->file_offset - start.file_offset;
    struct location call = *interrupted;
    for (size_t back = 0; back < SKID_BYTES && back + FIRST_RETURN_OFFSET <= depth; back += step) {
        call.file_offset = interrupted->file_offset - back - 1;
        if (location_follows_call(&call))
            return true;
    }
    return false;
}

/* How many frames the leaf takes the place of. If in doubt one, which invents no caller. */
static size_t count_replaced(const struct locations *locations, uint32_t leaf, const u32_vec *stack,
                             size_t count)
{
    const struct location *all = locations->all.items;
    for (size_t i = 0; i < count && i <= SKID_CALLS; i++)
        if (stack->items[i] == leaf || share_function(&all[leaf], &all[stack->items[i]]))
            return i + 1;
    return was_returned_to(&all[stack->items[0]]) ? 0 : 1;
}

void stack_use_precise_leaf(const struct locations *locations, uint32_t leaf, u32_vec *stack,
                            size_t count)
{
    const size_t replaced = count_replaced(locations, leaf, stack, count);
    const size_t kept = stack->count - replaced;
    vec_reserve(stack, kept + 1);
    memmove(stack->items + 1, stack->items + replaced, kept * sizeof *stack->items);
    stack->items[0] = leaf;
    stack->count = kept + 1;
}
