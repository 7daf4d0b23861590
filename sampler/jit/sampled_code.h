/*
 * The addresses in a process's generated code that its samples have touched since it was last
 * read. Only that code is worth reading. Start with {.pool = ...}.
 */
#pragma once

#include "core/base/hash.h"
#include "core/base/range_map.h"
#include "formats/perf/sample.h"

struct generated_range {
    uint64_t runtime_address;
    uint64_t runtime_end;
};

struct sampled_code {
    struct range_pool *pool; /* borrowed */
    struct range_map ranges;
    struct generated_range span; /* of them all */
    u64_vec runtime_addresses;   /* each once */
    struct id_map seen;
    uint64_t first_time; /* of the samples that gave them */
    uint64_t last_time;
};

void sampled_code_free(struct sampled_code *sampled);

/* Executable memory that a runtime may fill. */
void sampled_code_add_range(struct sampled_code *sampled, struct generated_range range);

/* For a child, whose pool is the same. */
void sampled_code_inherit_ranges(struct sampled_code *sampled, const struct sampled_code *parent);

/* Nothing is unwound yet, so any word of the stack may be a return address. */
void sampled_code_add_sample(struct sampled_code *sampled, const struct perf_sample *sample);

/* Keeps the ranges. */
void sampled_code_forget_addresses(struct sampled_code *sampled);
