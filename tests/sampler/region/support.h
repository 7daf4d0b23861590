/* What the tests of pauses and snapshots share. */
#pragma once

#include "tests/sampler/probes/support.h"
#include "tests/support/sources.h"

#define MS UINT64_C(1000000)

/* Builds tests/programs/regions.c for that source. */
void build_regions(enum source source, const char *output, const char *flags);

/* Builds ./regions, and returns the command that records it, without the program. */
const char *prepare_regions(enum source source);

/* What `tracer report --json` says of the recording's extent. */
const json_t *reported_extent(void);
