/* A part of a module in a process's memory, as the kernel or a runtime has announced it. */
#pragma once

#include "core/base/base.h"

struct module;

struct mapping {
    uint64_t runtime_address;
    uint64_t runtime_end;
    uint64_t file_offset;
    struct module *module;
    uint64_t mapped_at;
    uint32_t sequence; /* orders those of one time in a history of generated code */
    bool may_be_generated;
};
