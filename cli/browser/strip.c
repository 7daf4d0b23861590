#include "cli/browser/strip.h"

#include "cli/browser/layouts.h"

#include <math.h>

enum {
    LABEL_WIDTH = 8,
    LEVELS = 8,
    LONG_STEP = 8,
};

static struct time_range span_of(const struct scene *scene, bool is_picking)
{
    const struct time_range range = scene->filters.query.time;
    const uint64_t end = scene->duration_ns + (scene->duration_ns < UINT64_MAX);
    if (!is_picking || !range.is_set || range.from_ns >= end)
        return (struct time_range){true, 0, end};
    return (struct time_range){true, range.from_ns, MIN_OF(range.to_ns, end)};
}

static uint64_t time_at(struct time_range span, size_t column, size_t columns)
{
    return span.from_ns +
           (uint64_t)((unsigned __int128)(span.to_ns - span.from_ns) * column / columns);
}

static double weight_at(const struct scene *scene, struct time_range span, size_t column,
                        size_t columns, bool is_picking)
{
    const bool is_fine = is_picking && span.from_ns == scene->filters.query.time.from_ns &&
                         selection_event(&scene->analysis.selection)->stacks != STACKS_TRACED;
    const uint64_t offset = is_fine ? span.from_ns : 0;
    return activity_between(is_fine ? &scene->activity_within : &scene->activity,
                            time_at(span, column, columns) - offset,
                            time_at(span, column + 1, columns) - offset);
}

static size_t first_picked(const struct strip_picker *picker)
{
    return picker->has_start ? MIN_OF(picker->start, picker->cursor) : picker->cursor;
}

static size_t last_picked(const struct strip_picker *picker)
{
    return picker->has_start ? MAX_OF(picker->start, picker->cursor) : picker->cursor;
}

static const char *bar_for(double weight, double most)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const letters[] = {" ", "_", ".", ":", "-", "=", "+", "*", "#"};
    const size_t level = weight > 0 ? (size_t)ceil(LEVELS * weight / most) : 0;
    return (screen_has_unicode() ? blocks : letters)[MIN_OF(level, LEVELS)];
}

void draw_strip(const struct scene *scene, struct strip_picker *picker, struct area line)
{
    const size_t columns = line.width - 2 * (size_t)LABEL_WIDTH;
    if (picker && picker->columns != columns)
        *picker = (struct strip_picker){.columns = columns};
    const struct time_range span = span_of(scene, picker);
    const struct time_range range = scene->filters.query.time;
    double most = 0;
    for (size_t i = 0; i < columns; i++)
        most = fmax(most, weight_at(scene, span, i, columns, picker));
    for (size_t i = 0; i < columns; i++) {
        const bool is_marked = picker ? i >= first_picked(picker) && i <= last_picked(picker)
                                      : range.is_set && time_at(span, i, columns) < range.to_ns &&
                                            time_at(span, i + 1, columns) > range.from_ns;
        const bool stands_out = is_marked || (!picker && !range.is_set);
        screen_put(line.top, LABEL_WIDTH + i, 1,
                   bar_for(weight_at(scene, span, i, columns, picker), most),
                   (struct ink){.style = stands_out ? STYLE_SOURCE : STYLE_FAINT});
        if (is_marked && line.height > 1)
            screen_put(line.top + 1, LABEL_WIDTH + i, 1, "^", (struct ink){.style = STYLE_TITLE});
    }
    const struct ink faint = {.style = STYLE_FAINT};
    screen_put(line.top, 0, LABEL_WIDTH, span.from_ns ? duration_text(span.from_ns).text : "0 s",
               faint);
    screen_put(line.top, LABEL_WIDTH + columns + 1, LABEL_WIDTH, duration_text(span.to_ns).text,
               faint);
}

bool strip_take_key(struct strip_picker *picker, uint32_t key)
{
    if (picker->columns == 0)
        return false;
    if (key == PRESSED_ENTER && picker->has_start)
        return true;
    if (key == PRESSED_ENTER) {
        picker->start = picker->cursor;
        picker->has_start = true;
    }
    key = key == PRESSED_LEFT ? PRESSED_UP : key == PRESSED_RIGHT ? PRESSED_DOWN : key;
    const size_t cursor = position_after_key(key, picker->cursor, picker->columns - 1, LONG_STEP);
    picker->cursor = cursor == SIZE_MAX ? picker->cursor : cursor;
    return false;
}

/* To a hundredth of a column, which is short enough to read. */
char *strip_range_text(const struct scene *scene, const struct strip_picker *picker)
{
    const struct time_range span = span_of(scene, true);
    const size_t columns = picker->columns ?: 1;
    uint64_t step = 1;
    while (step <= (span.to_ns - span.from_ns) / columns / 1000)
        step *= 10;
    const uint64_t from_ns = time_at(span, first_picked(picker), columns) / step * step;
    const uint64_t to_ns = time_at(span, last_picked(picker) + 1, columns) / step * step;
    return time_range_text((struct time_range){true, MAX_OF(from_ns, span.from_ns),
                                               last_picked(picker) + 1 == columns
                                                   ? time_range_end(scene->filters.query.time)
                                                   : to_ns},
                           FEWEST_DIGITS);
}
