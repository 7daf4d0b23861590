/*
 * Holds on to binaries that are at their paths when they are mapped, in case they are gone when the
 * recording ends. Packages replace a file by another, so it is enough to keep it open. The user's
 * own may be written over, and are copied to a temporary file, as far as they are small.
 */
#pragma once

#include "symbolize/elf/image.h"

struct reserve;

struct reserve *reserve_create(void);
void reserve_destroy(struct reserve *reserve);

/* Borrows the image, which has just been opened from `path`. */
void reserve_add(struct reserve *reserve, const char *path, const struct elf_image *image);

/* Each binary that is no longer at its path, once, and then NULL. The caller owns it. */
struct elf_image *reserve_next_lost(struct reserve *reserve);
