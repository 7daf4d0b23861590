/*
 * Decoding by libipt, which knows the CPUs' errata, transactions and 32-bit code. It takes the
 * segments that tracer's own decoder does not cover, and is what the tests hold that one to.
 */
#pragma once

#include "symbolize/trace/follower.h"
#include "symbolize/trace/pt/clock.h"

/* False in a build without libipt, where the other functions do nothing. */
bool pt_reference_is_available(void);

/* Whether what this CPU writes around an overflow needs working around. */
bool pt_reference_knows_overflow_errata(const struct pt_settings *settings);

/* Decodes `trace`, which it may extend; `end_address` is where the next segment starts, or zero. */
void pt_reference_decode(struct follower *follower, struct pt_clock clock, byte_buffer *trace,
                         uint64_t end_address);
