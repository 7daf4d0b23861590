/*
 * The ELF files under the --symfs folder by build ID, whatever their names. The folder is read when
 * that is first needed, the nearest files first. Any thread may ask.
 */
#pragma once

#include "core/base/notices.h"
#include "formats/build_id.h"

struct symfs_index;

enum wanted_contents {
    WANTS_CODE,
    WANTS_DWARF,
};

/* Borrows the folder's name. NULL for NULL, which the others take too. */
struct symfs_index *symfs_index_create(const char *folder);
void symfs_index_destroy(struct symfs_index *index);

/* A path that the index owns, or NULL. */
const char *symfs_index_find(struct symfs_index *index, const struct build_id *build_id,
                             enum wanted_contents wanted, struct notices *notices);
