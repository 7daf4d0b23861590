/*
 * Files carried at the end of a recording, each under a key. They lie in records that perf skips,
 * so that they can follow a recording in pipe mode too: tracer.data(5). Members are only ever
 * expanded into memory.
 */
#pragma once

#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/base/string_pool.h"

struct archive_member {
    const char *key;
    const char *path; /* where the file was, for messages */
    uint64_t offset;  /* from the start of the archive */
    uint64_t stored_size;
    uint64_t size;
};

/* Zero is empty. It borrows its bytes, and threads may share it. */
struct archive {
    struct bytes bytes;
    struct string_pool strings;
    VEC(struct archive_member) members;
    struct hash_index by_key;
    bool is_cut_off; /* it has only the members that are whole */
};

/*
 * Sets `bytes` if `file` ends with an archive, or within one. False if that is damaged or cut off,
 * in which case it has the members that could be found.
 */
bool archive_open(struct archive *archive, struct bytes file);
void archive_free(struct archive *archive);

/* NULL if there is none. */
const struct archive_member *archive_find(const struct archive *archive, const char *key);

/* Appends the member to `contents`. */
bool archive_read(const struct archive *archive, const struct archive_member *member,
                  byte_buffer *contents, struct error *error);

/* Start with {.fd = ...}, which it borrows and appends to. Errors do not name the file. */
struct archive_writer {
    int fd;
    struct archive written; /* without its bytes */
    uint64_t size;
    uint64_t expanded_size;
};

void archive_writer_free(struct archive_writer *writer);

/* Does nothing if the key is taken. */
bool archive_add(struct archive_writer *writer, const char *key, const char *path,
                 struct bytes contents, struct error *error);

bool archive_finish(struct archive_writer *writer, struct error *error);
