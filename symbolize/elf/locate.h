/* Where on this machine the files of a binary may be. `symfs` may be NULL throughout. */
#pragma once

#include "core/base/notices.h"
#include "core/base/string_pool.h"
#include "symbolize/elf/image.h"

/* Paths to try, in order. */
typedef struct string_pool candidates;

/* Under its whole path in `symfs`, then by its base name. */
void locate_in_symfs(candidates *paths, const char *symfs, const char *path);

/* Where distributions, perf and debuginfod keep a binary under its build ID. */
void locate_binary_in_symfs(candidates *paths, const char *symfs, const struct build_id *build_id);

/* The copy that perf keeps of each binary that it has seen. */
void locate_in_perf_cache(candidates *paths, const struct build_id *build_id);

void locate_by_build_id(candidates *paths, const char *symfs, const struct build_id *build_id);

/* A file that `referrer` names, perhaps relative to its own folder. */
void locate_beside(candidates *paths, const char *symfs, const char *referrer, const char *name);

/* By build ID, then by debug link; never from another build. The caller owns it. NULL if none. */
struct elf_image *locate_debug_file(const struct elf_image *binary, const char *recorded_path,
                                    const char *symfs, struct notices *notices);
