/* Says which part of a run a report is about, unless that is all of it. */
#pragma once

#include "cli/views/view.h"

void describe_extent(const struct view *view, byte_buffer *out);
void write_extent_json(struct json_writer *json, const struct profile_extent *extent);
