/* For the functions of a comparison that grew, the callers under which they did. */
#pragma once

#include "core/analysis/comparison/runs.h"

/* The comparison's functions must still be in the order of their alignment. */
void comparison_add_callers(struct comparison *comparison, const struct compared_runs *runs);
