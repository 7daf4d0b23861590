/*
 * A note on anonymous code that lies where a binary's did: the checksum of its middle page, by
 * which a report sees whether it is a copy. Its key is that page's address, exclusive-or the time
 * of the mapping. See tracer.data(5).
 */
#pragma once

#include "core/base/base.h"

#include <libdeflate.h>

#define PAGE_TOPIC "page"

enum {
    NOTED_PAGE_SIZE = 4096
};

static inline uint64_t page_note_address(uint64_t runtime_address, uint64_t runtime_end)
{
    return runtime_address +
           (runtime_end - runtime_address) / 2 / NOTED_PAGE_SIZE * NOTED_PAGE_SIZE;
}

static inline uint32_t page_note_checksum(const uint8_t page[static NOTED_PAGE_SIZE])
{
    return libdeflate_crc32(0, page, NOTED_PAGE_SIZE);
}
