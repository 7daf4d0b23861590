/* From the names after --filter to the kernel's text for address filters. */
#pragma once

#include "sampler/trace/hardware.h"
#include "symbolize/placement.h"

bool trace_filter_build(const struct trace_hardware *hardware, struct placement *placement,
                        const string_vec *names, byte_buffer *text, struct notices *notices,
                        struct error *error);

/* A number that changes when a file that the filter names is replaced or removed. */
uint64_t trace_filter_identify_files(const char *text);
