/*
 * Two sets of runs side by side, by function and by dispatch site. Things are paired by names and
 * by their order in the source, never by address, so that a rebuild does not part them.
 */
#pragma once

#include "core/analysis/comparison/rows.h"

/*
 * Code without a name goes by its address, which means nothing in another build. This makes one
 * function of all such code in each module that was rebuilt. Call it before all else.
 */
void profiles_join_nameless_code(struct profile *const *profiles, struct run_counts runs);

/* With `scales`, every run is scaled to the mean of the old totals. */
void comparison_build(struct comparison *comparison, const struct compared_profile *profiles,
                      struct run_counts counts, bool scales);
void comparison_free(struct comparison *comparison);
