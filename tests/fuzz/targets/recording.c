/* A whole recording, in memory that ends with it, so that a sanitizer sees any read beyond. */
#include "tests/fuzz/fuzz.h"

void fuzz(struct bytes input)
{
    const uint8_t variant = fuzz_take_variant(&input);
    AUTO_FREE uint8_t *exact = xcopy(input.data, input.size);
    fuzz_load((struct bytes){exact, input.size},
              (struct load_options){.keep_timeline = variant & 1,
                                    .roles.finds_dispatchers = variant & 2,
                                    .weighs_trace_time = variant & 4,
                                    .needs_lines = variant & 8,
                                    .pt_decoder = PT_DECODER_OWN});
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    return fuzz_mutate_recording(data, size, max_size, seed);
}
