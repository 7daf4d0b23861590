/* What a user can ask of a branch trace. */
#pragma once

#include "core/base/vec.h"

enum trace_source {
    TRACE_NONE,
    TRACE_BEST, /* hardware if there is any, else emulation */
    TRACE_INTEL_PT,
    TRACE_CORESIGHT,
    TRACE_EMULATED,
};

/* These need hardware. Zero is a trace of all user code. Strings are borrowed. */
struct trace_options {
    string_vec filters; /* each [MODULE:]FUNC or MODULE */
};
