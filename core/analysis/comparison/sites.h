/* The dispatch sites of a comparison, with their targets and mispredictions. */
#pragma once

#include "core/analysis/comparison/runs.h"

/* All runs must have the same kind of evidence, and their functions be aligned. */
void comparison_add_sites(struct comparison *comparison, const struct compared_runs *runs);
