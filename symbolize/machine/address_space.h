/*
 * The executable mappings of one process id, with their history, so that an address can be looked
 * up as of any time. Changes must come in time order. Modules are borrowed.
 * Start with {.store = ...}.
 */
#pragma once

#include "core/base/range_map.h"
#include "formats/perf/sideband.h"
#include "symbolize/mapping.h"

struct jit_process;

/* The mappings of all spaces, so that a fork copies none. Zero is empty. */
struct mapping_store {
    VEC(struct mapping) mappings; /* whole, as they were made */
    struct range_pool ranges;
};

/* A mapping is made, or else all that is mapped is written down. */
struct space_change {
    uint64_t time;
    uint32_t mapping; /* or NO_ID */
    struct range_map state;
};

struct space_time {
    uint64_t time;
};

struct address_space {
    struct mapping_store *store; /* borrowed */
    struct range_map live;
    VEC(struct space_change) changes;
    u32_vec resets;                      /* which of those */
    VEC(struct space_time) replacements; /* when an address lost its mapping */
    uint32_t unwritten_count;            /* of changes since a state */
    const struct module *program;        /* the first file since the last exec; or NULL */
    uint64_t changed_at;
    uint64_t version; /* no two states of any spaces share one, so it can key a cache */
    struct jit_process *generated; /* borrowed; or NULL */
};

/* A memfd that is mapped as a binary would be is a file. */
bool mmap_is_anonymous(const struct perf_mmap *mmap);

/* A PE file, as .NET maps for its precompiled methods. Only a jitdump names those. */
bool is_assembly_path(const char *path);

/* Whether a runtime can have put or named its own code there, even if it is a file's memory. */
bool mmap_may_be_generated(const struct perf_mmap *mmap);

void mapping_store_free(struct mapping_store *store);
void address_space_free(struct address_space *space);

/* Replaces whatever overlapped it, as of its `mapped_at`. */
void address_space_map(struct address_space *space, struct mapping mapping);

/* Unmaps everything, and then takes on the mappings of `parent` unless that is NULL. */
void address_space_reset(struct address_space *space, const struct address_space *parent,
                         uint64_t time);

/* As it was made, though later ones may have cut it. Valid until any space changes. */
const struct mapping *address_space_find(const struct address_space *space,
                                         uint64_t runtime_address, uint64_t time);

/* The same; or else the first that came later, or else the last that had gone. */
const struct mapping *address_space_find_nearest(const struct address_space *space,
                                                 uint64_t runtime_address, uint64_t time);

/* The first time after `time` at which an address loses its mapping, or UINT64_MAX. */
uint64_t address_space_next_replacement(const struct address_space *space, uint64_t time);
