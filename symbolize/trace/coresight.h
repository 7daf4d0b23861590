/* Cuts CoreSight buffers (ETMv4 and ETE) into segments, and decodes one with OpenCSD. */
#pragma once

#include "symbolize/trace/follower.h"

/* Appends a segment for each run of trace that the kernel accounted for. */
void coresight_split(const struct trace_recording *recording, trace_segments *segments);

/* The follower has begun the segment. */
void coresight_decode_segment(struct follower *follower);
