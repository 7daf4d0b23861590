/*
 * All the DWARF of one binary, which may be spread over a debug file, a dwz supplement and split
 * units. It owns the last two and borrows the rest. Once open, threads may share it.
 */
#pragma once

#include "symbolize/elf/dwarf/ranges.h"
#include "symbolize/elf/parts.h"

#include <pthread.h>

struct unit_range {
    struct link_range range;
    uint64_t unit; /* its offset */
};

/* The code of the units that .debug_aranges leaves out, which source.c lists when it must. */
struct unindexed_code {
    pthread_mutex_t lock;
    bool is_listed;
    VEC(struct unit_range) ranges;
};

struct debug_info {
    struct binary_search search;
    const struct elf_image *binary;
    struct thread_pool *threads;
    struct dw_file file;
    struct unindexed_code *unindexed;
    bool has_started;
    struct pool_task fingerprinting;
    struct elf_image *supplement_image; /* or NULL */
    struct dw_file supplement;
    struct elf_image *package_image; /* or NULL */
    struct dw_file package;
};

/* `debug` has the DWARF, and may be the binary. */
struct debug_info *debug_info_begin(const struct binary_search *search,
                                    const struct elf_image *binary, const struct elf_image *debug,
                                    struct thread_pool *threads);

/* Decompression starts on its threads: now, or else when it is opened. */
void debug_info_start(struct debug_info *info);

/* Starts only on what it takes to check stored answers. */
void debug_info_start_fingerprint(struct debug_info *info);

/* Whether it needs no supplement and no split units. It need not be open. */
bool debug_info_is_in_one_file(const struct debug_info *info);

/*
 * Opens it far enough for source_resolve(), which can then work while a large section is still
 * being inflated. False if it cannot be. debug_info_finish() has the last word.
 */
bool debug_info_open_early(struct debug_info *info);

/* Opens it. False, with a notice, if it is damaged. */
bool debug_info_finish(struct debug_info *info);

void debug_info_close(struct debug_info *info);

/* Zero is closed. */
struct split_unit {
    struct dw_unit *skeleton;
    struct elf_image *image; /* NULL if the unit is in the package */
    struct dw_file file;
    struct dw_reader reader;
    struct dw_unit *unit;
};

/* False if the unit is no skeleton, or no file has its other half. */
bool split_unit_open(struct split_unit *split, const struct debug_info *info,
                     struct dw_unit *skeleton);
void split_unit_close(struct split_unit *split);

/* Tells the user about the split units that could not be opened. */
void debug_info_note_missing(const struct debug_info *info, const char *first_name, size_t count);
