/*
 * Tells the file that was recorded from another at its path, when the mapping names no build ID.
 * tracer's recorder leaves a stamp for that; other recordings have only inodes and times.
 */
#pragma once

#include "core/base/error.h"
#include "formats/perf/metadata.h"
#include "formats/perf/sideband.h"

/* Zero for a mapping with a build ID. */
struct file_origin {
    struct build_id checksum;
    bool was_replaced; /* before anyone could identify it */
    bool is_unstamped; /* so that only the rest is known, and zero if not even that */
    uint64_t device;
    uint64_t inode;
    uint64_t generation;
};

struct mapped_file {
    char *path; /* without the kernel's mark for a deleted file; the caller frees it */
    struct build_id build_id;
    struct file_origin origin;
};

struct mapped_file mapped_file_of(const struct perf_metadata *metadata,
                                  const struct perf_mmap *mmap, uint64_t time);

/* The length of a mapping's path without that mark. */
size_t mapped_path_length(const char *path);

bool is_memfd_path(const char *path);

/* By name; also true if the recording does not say. */
bool recorded_on_this_host(const struct perf_metadata *metadata);

bool file_origin_equal(const struct file_origin *a, const struct file_origin *b);

/*
 * Whether what is now at the recorded path can be the unstamped file. `is_listed` says that it has
 * the build ID that the recording lists for the path, which perf looks up only as it finishes.
 */
bool file_origin_allows(const struct file_origin *origin, const struct perf_metadata *metadata,
                        const char *path, bool is_listed, struct error *error);
