/*
 * A copy of the code that the recording holds because no file does. QEMU translates a whole page
 * again after any write to it, and this tells which blocks have really changed.
 * The caller holds guest.lock.
 */
#pragma once

#include "sampler/emulated/plugin/mappings.h"

/* Whether the recording holds code for any page of `range`, which then hides that of a file. */
bool generated_covers(struct address_range range);

/* Copies the guest's code. Returns when code that was copied before last changed on its pages. */
uint64_t generated_update(struct address_range range);

void generated_forget(struct address_range range);
