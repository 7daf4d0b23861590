/*
 * Rebuilds a library whose file is out of reach from the memory of a process that has loaded it.
 * That has the code, the unwind rules and the exported symbols. Writable data is left out.
 */
#pragma once

#include "core/base/buffer.h"

struct loaded_memory {
    bool (*read)(void *context, uint64_t runtime_address, void *data, size_t size);
    void *context;
};

/* Fills an empty buffer with an ELF file. The arguments are those of a mapping of its code. */
bool salvage_library(struct loaded_memory memory, uint64_t runtime_address, uint64_t file_offset,
                     byte_buffer *file);
