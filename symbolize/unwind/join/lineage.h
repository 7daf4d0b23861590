/*
 * The places on a thread's stack, and which have called which. Only those of cut frames and of
 * their callers, near or far, can ever be asked about, and in most programs that is a small part.
 */
#pragma once

#include "core/base/thread_pool.h"
#include "symbolize/unwind/join/history.h"

/*
 * Appends to `frames` one frame for each other place that the history has seen above one of them.
 * It ignores what lies below that address.
 */
void lineage_add_callers(sightings *frames, const struct history *history,
                         uint64_t lowest_stack_address, struct thread_pool *threads);
