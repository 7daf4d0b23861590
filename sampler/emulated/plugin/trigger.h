/*
 * Times the calls of the trigger's function. A call ends when its thread returns to the address
 * and the stack pointer that it started with, so tail calls and exceptions need no attention.
 */
#pragma once

#include "sampler/emulated/plugin/blocks.h"

/* Before a thread enters a block that is a trigger's entry or a return site. True if it fires. */
bool trigger_visit(struct thread *thread, unsigned cpu, const struct block *next);
