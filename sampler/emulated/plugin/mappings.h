/*
 * The guest's executable mappings, as far as the recording has been told of them.
 * The caller holds guest.lock.
 */
#pragma once

#include "sampler/emulated/plugin/backing.h"
#include "sampler/emulated/plugin/thread.h"

/* Something else has been mapped there. Returns whether any of it was known. */
bool mappings_forget(struct address_range range);

/* Records the parts that are not known yet. */
void mappings_learn(struct thread *thread, struct address_range range, uint32_t protection);

struct code_origin {
    uint64_t time;   /* of the latest record of a mapping that holds it */
    bool is_in_file; /* a decoder finds the same bytes there */
};

/* `range` holds code that is about to run. Records its mappings if need be. */
struct code_origin mappings_find_code(struct thread *thread, struct address_range range);
