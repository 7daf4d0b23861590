/*
 * OCaml's symbols: "caml", the module, a separator, the name and a number that makes it unique.
 * The separator is "__" up to OCaml 5.0, and since then "." or "$". Characters that assemblers
 * refuse are written as "$" and two hexadecimal digits.
 */
#pragma once

#include "core/base/buffer.h"

bool is_ocaml_symbol(const char *symbol);

/* Appends a name such as "Stdlib.List.map". False if the symbol is not OCaml's. */
bool demangle_ocaml(const char *symbol, byte_buffer *name);
