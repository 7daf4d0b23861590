/* The terminal browser: tabs of pages over one open analyzer. */
#pragma once

#include "cli/analysis.h"

/* Loads the recording, and shows it until the user quits. */
bool browse(struct analysis *analysis, struct error *error);
