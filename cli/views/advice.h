/* The advice of the dispatch report, in words. */
#pragma once

#include "cli/views/view.h"

void print_advice(const struct view *view);
void describe_advice(const struct view *view, const struct advice *advice, size_t name_width,
                     byte_buffer *out);
void write_advice(struct json_writer *json, const struct view *view);
