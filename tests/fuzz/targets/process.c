/* The readers of running processes, over memory that the input makes up. */
#include "tests/fuzz/process/readers.h"

void fuzz(struct bytes input)
{
    static void (*const readers[])(unsigned) = {
        read_python, read_lua,  read_julia_objects, read_julia_registry,
        read_java,   read_node, read_mono,          read_julia_objects};
    const uint8_t variant = fuzz_take_variant(&input);
    const unsigned version = variant / ARRAY_COUNT(readers) % 4;
    made_up_begin(input, variant / ARRAY_COUNT(readers) / 4,
                  version % 2 ? "libjulia-internal.so.1.10" : "libjulia-internal.so.1.12");
    readers[variant % ARRAY_COUNT(readers)](version);
    made_up_end();
}
