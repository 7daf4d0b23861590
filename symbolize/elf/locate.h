/*
 * Finds the file that a recording means, and the file with its debug information. A candidate
 * from another build is never returned. The caller owns the images.
 */
#pragma once

#include "core/notices.h"
#include "symbolize/elf/image.h"

/* `symfs` may be NULL, and `build_id` empty. The error tells why the best candidate failed. */
struct elf_image *locate_binary(const char *recorded_path, const struct build_id *build_id,
                                const char *symfs, struct error *error);

/* By build ID, then by debug link. NULL if there is none. */
struct elf_image *locate_debug_file(const struct elf_image *binary, const char *recorded_path,
                                    const char *symfs, struct notices *notices);
