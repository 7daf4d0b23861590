/* Memory of the fuzzer's own, of which every fifth page cannot be read, and its readers. */
#pragma once

#include "core/base/cursor.h"

/* With the input, over and over, and with pointers to itself. */
void pages_fill(struct bytes input);

/* Each takes what it does from `choices`. */
void read_through_cache(struct cursor *choices);
void read_as_walk(struct cursor *choices);
void read_probed_values(struct cursor *choices);
