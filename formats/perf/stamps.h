/*
 * What the recorder found in the files whose mappings name no build ID, so that a report can tell
 * them from later builds at the same path. Zero is an empty list; paths are borrowed.
 */
#pragma once

#include "core/base/buffer.h"
#include "core/base/cursor.h"
#include "core/base/hash.h"
#include "formats/build_id.h"

enum stamp_kind {
    STAMP_BUILD_ID,
    STAMP_CHECKSUM,
    STAMP_REPLACED, /* the file had changed before the recorder could look */
};

struct file_stamp {
    const char *path;
    uint64_t inode;
    uint64_t time; /* it holds for the mappings from then on */
    enum stamp_kind kind;
    struct build_id id;
};

typedef struct {
    VEC(struct file_stamp) all;
    struct id_map last_by_file;
    u32_vec earlier; /* for each: another of its file, or NO_ID */
} file_stamps;

struct string_pool;

void stamps_add(file_stamps *stamps, struct file_stamp stamp);
void stamps_free(file_stamps *stamps);

/* The stamp for a mapping made at `time`, or NULL. */
const struct file_stamp *stamps_find(const file_stamps *stamps, const char *path, uint64_t inode,
                                     uint64_t time);

void stamps_encode(const file_stamps *stamps, byte_buffer *out);
void stamps_decode(file_stamps *stamps, struct cursor *cursor, struct string_pool *paths);

/* A file's size and CRC-32, in the shape of a build ID. */
struct build_id file_checksum(struct bytes contents);

/* The same for a mapping of a file that has not been written to, which it keeps out of memory. */
struct build_id mapped_file_checksum(struct bytes contents);
