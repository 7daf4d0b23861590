/*
 * Finds the files that make up a binary: in the recording, else on this machine, else through
 * debuginfod. A file from another build is never returned. A packed recording is completed only
 * from --symfs, so that it reads the same everywhere. The caller owns the images.
 */
#pragma once

#include "core/base/notices.h"
#include "symbolize/elf/image.h"
#include "symbolize/elf/origin.h"
#include "symbolize/elf/symfs_index.h"

/* One binary as a recording means it. Everything is borrowed. */
struct binary_search {
    const struct perf_metadata *metadata;
    const char *symfs;               /* or NULL */
    struct symfs_index *symfs_index; /* or NULL */
    const char *path;
    struct build_id build_id; /* may be empty */
    struct file_origin origin;
    bool is_offline;
    struct notices *notices;
};

/* The key under which a recording holds the binary. The caller frees it. */
char *binary_archive_key(const struct binary_search *search);

/* The error tells why the best candidate failed, and is ERROR_SYSTEM without errno if none exists.
 */
struct elf_image *find_binary(const struct binary_search *search, struct error *error);

/* These give NULL if there is no such file, or no need for one. */
struct elf_image *find_debug_file(const struct binary_search *search,
                                  const struct elf_image *binary);

/* What dwz has moved out of `debug`. If that is needed and missing, a notice says so. */
struct elf_image *find_supplement(const struct binary_search *search,
                                  const struct elf_image *debug);

/* The .dwp file, which identifies only its units, not its binary. */
struct elf_image *find_package(const struct binary_search *search, const struct elf_image *binary,
                               const struct elf_image *debug);

/* The three above. Each may be NULL. */
struct debug_parts {
    struct elf_image *debug;
    struct elf_image *supplement;
    struct elf_image *package;
};

struct debug_parts find_debug_parts(const struct binary_search *search,
                                    const struct elf_image *binary);

struct split_reference {
    uint64_t id;
    const char *folder; /* or NULL */
    const char *name;
    bool (*accepts)(void *context, const struct elf_image *candidate);
    void *context;
};

/* A .dwo file. Several threads may look for those of one binary. */
struct elf_image *find_split_file(const struct binary_search *search,
                                  const struct elf_image *binary, struct split_reference reference);
