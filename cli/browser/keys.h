/* What each key does. */
#pragma once

#include "cli/browser/state.h"

/* The browser must not be waiting. */
void browser_take_key(struct browser *browser, uint32_t key);
