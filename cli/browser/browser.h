/* The terminal browser: tabs of pages over one open analyzer. */
#pragma once

#include "cli/analysis.h"

extern const struct command browse_command;

/* Loads the recording, and shows it until the user quits. */
bool browse(struct analysis *analysis, struct error *error);
