#include "formats/perf/stamps.h"

#include "core/base/string_pool.h"
#include "core/base/text.h"

#include <libdeflate.h>
#include <sys/mman.h>

static uint64_t file_key(const char *path, uint64_t inode)
{
    return hash_combine(hash_bytes(path, strlen(path)), inode);
}

void stamps_add(file_stamps *stamps, struct file_stamp stamp)
{
    const uint64_t key = file_key(stamp.path, stamp.inode);
    vec_push(&stamps->earlier, id_map_get(&stamps->last_by_file, key));
    id_map_put(&stamps->last_by_file, key, (uint32_t)stamps->all.count);
    vec_push(&stamps->all, stamp);
}

void stamps_free(file_stamps *stamps)
{
    vec_free(&stamps->all);
    id_map_free(&stamps->last_by_file);
    vec_free(&stamps->earlier);
}

const struct file_stamp *stamps_find(const file_stamps *stamps, const char *path, uint64_t inode,
                                     uint64_t time)
{
    const struct file_stamp *latest = NULL;
    for (uint32_t id = id_map_get(&stamps->last_by_file, file_key(path, inode)); id != NO_ID;
         id = stamps->earlier.items[id]) {
        const struct file_stamp *stamp = &stamps->all.items[id];
        if (stamp->inode == inode && stamp->time <= time &&
            (!latest || stamp->time > latest->time) && text_equal(stamp->path, path))
            latest = stamp;
    }
    return latest;
}

void stamps_encode(const file_stamps *stamps, byte_buffer *out)
{
    vec_foreach (stamp, &stamps->all) {
        buffer_append_u64(out, stamp->inode);
        buffer_append_u64(out, stamp->time);
        buffer_append_u8(out, (uint8_t)stamp->kind);
        buffer_append_u8(out, stamp->id.size);
        buffer_append(out, stamp->id.bytes, stamp->id.size);
        buffer_append(out, stamp->path, strlen(stamp->path) + 1);
    }
}

void stamps_decode(file_stamps *stamps, struct cursor *cursor, struct string_pool *paths)
{
    while (cursor_remaining(cursor)) {
        struct file_stamp stamp;
        stamp.inode = cursor_u64(cursor);
        stamp.time = cursor_u64(cursor);
        const uint8_t kind = cursor_u8(cursor);
        stamp.kind = kind < STAMP_REPLACED ? kind : STAMP_REPLACED;
        stamp.id = build_id_from_bytes(cursor_bytes(cursor, cursor_u8(cursor)));
        stamp.path = string_pool_intern(paths, cursor_string(cursor));
        if (!cursor->failed)
            stamps_add(stamps, stamp);
    }
}

static struct build_id checksum_of(uint64_t size, uint32_t crc)
{
    const uint64_t words[] = {size, crc};
    return build_id_from_bytes((struct bytes){(const uint8_t *)words, sizeof words});
}

struct build_id file_checksum(struct bytes contents)
{
    return checksum_of(contents.size, libdeflate_crc32(0, contents.data, contents.size));
}

struct build_id mapped_file_checksum(struct bytes contents)
{
    uint32_t crc = 0;
    for (struct cursor rest = cursor_over(contents); cursor_remaining(&rest);) {
        const struct bytes piece = cursor_bytes(&rest, MIN_OF(cursor_remaining(&rest), 8 * MIB));
        crc = libdeflate_crc32(crc, piece.data, piece.size);
        madvise((void *)(uintptr_t)piece.data, piece.size, MADV_DONTNEED);
    }
    return checksum_of(contents.size, crc);
}
