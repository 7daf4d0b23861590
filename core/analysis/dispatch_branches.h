/* Gives a dispatch report what the profile's branches have counted. */
#pragma once

#include "core/analysis/dispatch_tally.h"

void tally_add_branches(struct dispatch_tally *tally);
