/* A symbol that may be OCaml's. */
#include "tests/fuzz/fuzz.h"

#include "symbolize/names/ocaml.h"

void fuzz(struct bytes input)
{
    AUTO_FREE char *symbol = fuzz_text(input);
    AUTO_BUFFER byte_buffer name = {0};
    FUZZ_CHECK(demangle_ocaml(symbol, &name) == is_ocaml_symbol(symbol));
    FUZZ_CHECK(name.count <= strlen(symbol) && strlen(buffer_text(&name)) == name.count);
}
