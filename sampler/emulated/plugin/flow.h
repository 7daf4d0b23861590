/*
 * Turns the sequence of blocks that a thread runs into packets. What a block's branch did is known
 * only when the next block starts, so that is when it is written.
 */
#pragma once

#include "sampler/emulated/plugin/blocks.h"

/* The callback for the start of a block, whose data is the `struct block`. */
qemu_block_callback *flow_block_callback(enum arch arch);

/* The thread has made a system call. */
void flow_enter_kernel(struct thread *thread);
