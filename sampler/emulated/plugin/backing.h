/*
 * What lies behind the guest's memory, executable or not. It is followed through the system calls,
 * as the host's list takes longer to read with every mapping. The caller holds guest.lock.
 */
#pragma once

#include "core/base/base.h"

struct address_range {
    uint64_t start;
    uint64_t end;
};

struct backing {
    struct address_range range;
    uint64_t file_offset; /* of its start */
    const char *path;     /* it is a file's only if that starts with a slash */
    uint64_t device;      /* with the inode, zero unless the file was deleted when it was mapped */
    uint64_t inode;
    bool is_shared;
};

/* `fd` is negative for anonymous memory. */
void backing_note_mapping(struct address_range range, int fd, uint64_t file_offset, bool is_shared);
void backing_note_move(uint64_t old_start, struct address_range range);
void backing_note_break(uint64_t end);
void backing_forget(struct address_range range);

/* What the host does not know either, as in a process without /proc, is one anonymous page. */
struct backing backing_at(uint64_t runtime_address);
