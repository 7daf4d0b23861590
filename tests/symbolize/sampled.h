/* What the tests that sample a program share. */
#pragma once

#include "tests/support/results.h"

/* The frames from the root of a process to main(), in a C library with or without symbols. */
#define TO_MAIN "^_start;([^;]+;){1,3}main;"

/* Records user code into tracer.data, and returns the folded stacks. */
static inline const char *sample_stacks(const char *command)
{
    require_perf_events();
    shell_ok("tracer record -e cpu-clock:u -F 4000 -- %s", command);
    return folded_stacks("");
}

/* Of the samples that match `part`, of which there must be some, nearly all match `whole`. */
static inline void assert_stacks(const char *folded, const char *part, const char *whole)
{
    const uint64_t weight = folded_weight(folded, part);
    cr_assert(weight > 0 && folded_weight(folded, whole) >= weight - weight / 20,
              "'%s' is not '%s' in:\n%.4000s", part, whole, folded);
}
