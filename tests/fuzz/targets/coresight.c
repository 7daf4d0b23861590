/* ETMv4 through OpenCSD, the call-stack builder and the timeline. */
#include "tests/fuzz/fuzz.h"

void fuzz(struct bytes input)
{
    const uint8_t variant = fuzz_take_variant(&input);
    fuzz_trace("coresight.plain", input, variant);
}
