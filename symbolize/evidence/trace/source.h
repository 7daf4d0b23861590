/* What the source of evidence for branch traces offers beyond any other. */
#pragma once

#include "core/profile/activity.h"
#include "symbolize/evidence/trace/branches.h"

/* `state` is the source's, in both. */
const struct activity *trace_source_activity(const void *state);

/* False if the recording has no trace that tracer decodes. */
bool trace_source_visit(void *state, struct branch_visitor visitor);
