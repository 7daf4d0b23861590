/* A jitdump, with its names, lines and unwind tables. */
#include "tests/fuzz/fuzz.h"

void fuzz(struct bytes input)
{
    fuzz_generated_code(JIT_DUMP, input);
}
