/* The ways into a process's memory, aimed at pages of this one, some of which are missing. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/memory/pages.h"

void fuzz(struct bytes input)
{
    static void (*const readers[])(struct cursor *) = {read_through_cache, read_as_walk,
                                                       read_probed_values};
    const uint8_t variant = fuzz_take_variant(&input);
    pages_fill(input);
    struct cursor choices = cursor_over(input);
    readers[variant % ARRAY_COUNT(readers)](&choices);
}
