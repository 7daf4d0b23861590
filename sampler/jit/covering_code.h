/*
 * Anonymous code at addresses where a binary has been mapped. It may be a copy of that binary's
 * text, so a page of it is noted for the report to compare. Zero is empty.
 */
#pragma once

#include "sampler/jit/sampled_code.h"

struct covering_page {
    uint64_t runtime_address;
    uint64_t mapped_at;
    uint64_t last_look_ns;
    uint32_t checksum;
    bool is_noted;
};

typedef VEC(struct covering_page) covering_pages;

void covering_pages_add(covering_pages *pages, struct generated_range range, uint64_t mapped_at);

/* The copying may be under way, so for a while each call notes the pages that have changed. */
void covering_pages_note(covering_pages *pages, int32_t pid, byte_buffer *notes);
