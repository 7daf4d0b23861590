/*
 * Loads a file in the real speedscope, in headless Chromium. Its importer rejects files that its
 * JSON schema accepts, so nothing less shows that an export opens. A load takes a few seconds.
 */
#pragma once

#include "tests/support/shell.h"

struct viewer_page {
    bool is_loaded;
    /* What the sandwich view shows of the active profile, a line for each piece of text. The row of
       a function is "TOTAL (N%)", "SELF (N%)" and its name; only the heaviest rows are there. */
    const char *text;
    const char *console; /* the page's messages, which say why an import failed */
};

/* Skips the test if Chromium or speedscope is missing. */
void require_viewer(void);

struct viewer_page viewer_load(const char *path);

/* The same, and fails the test unless the file loads. */
struct viewer_page viewer_load_ok(const char *path);

/* Any other page, by its absolute path. */
struct viewer_page browser_load(const char *location);
