/* Finds the same function in profiles that may be of different builds. */
#pragma once

#include "core/analysis/comparison/runs.h"

/* Its ids are those of the runs' rows. */
struct alignment align_functions(const struct compared_runs *runs);
