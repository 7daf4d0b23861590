/* The last step to a dispatch report: sums, burdens and order. */
#pragma once

#include "core/analysis/dispatch_report.h"

/* Also drops the sites that have nothing to show. */
void dispatch_report_rank(struct dispatch_report *report, const struct profile *profile,
                          uint32_t event, const struct run_weights *run,
                          struct dispatch_options options);
