/* The whole screen: tabs, totals and the strip above the page, and status and keys beneath it. */
#pragma once

#include "cli/browser/state.h"

void browser_draw(struct browser *browser);
