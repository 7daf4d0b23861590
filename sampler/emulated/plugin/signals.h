/*
 * Recognises the delivery of a signal, which QEMU does not report to plugins. A thread that enters
 * a handler with a fresh signal frame on its stack has been interrupted, and the frame says where.
 */
#pragma once

#include "sampler/emulated/plugin/blocks.h"

/* Learns from the argument of rt_sigaction. */
void signals_note_action(uint64_t action_address);

/* At the start of a handler's first block: false if it was reached by an ordinary branch. */
bool signals_find_delivery(struct thread *thread, unsigned cpu, const struct block *handler,
                           struct signal_frame *frame);
