/* The strip that shows a recording's activity over time, and on which a range is picked. */
#pragma once

#include "cli/browser/scene.h"
#include "cli/browser/screen.h"

/* Its columns stand for the scene's range, so that each pick is finer than the last. */
struct strip_picker {
    size_t columns; /* as last drawn */
    size_t cursor;
    size_t start;
    bool has_start;
};

/* Without a picker it shows all the time, and marks the scene's range. */
void draw_strip(const struct scene *scene, struct strip_picker *picker, struct area line);

/* Returns whether that completes the range. */
bool strip_take_key(struct strip_picker *picker, uint32_t key);

/* As for --time. The caller frees it. */
char *strip_range_text(const struct scene *scene, const struct strip_picker *picker);
