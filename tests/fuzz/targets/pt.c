/* Intel PT through tracer's own decoder, the call-stack builder and the timeline. */
#include "tests/fuzz/fuzz.h"

#include <unistd.h>

void fuzz(struct bytes input)
{
    const uint8_t variant = fuzz_take_variant(&input);
    const bool is_hardware = (variant & 0x20) && access("hardware.plain", F_OK) == 0;
    fuzz_trace(is_hardware ? "hardware.plain" : "pt.plain", input, variant);
}
