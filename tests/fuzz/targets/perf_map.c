/* A perf map, with the names of each runtime and the demanglers. */
#include "tests/fuzz/fuzz.h"

void fuzz(struct bytes input)
{
    fuzz_generated_code(JIT_MAP, input);
}
