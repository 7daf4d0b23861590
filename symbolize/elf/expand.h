/* Decompresses the parts of ELF files. Several sections may be expanded at once. */
#pragma once

#include "symbolize/elf/image.h"

enum section_coding {
    CODING_PLAIN,
    CODING_ZLIB,
    CODING_ZSTD,
    CODING_UNKNOWN,
};

/* A section as it lies in its file, from which the bytes are borrowed. */
struct stored_section {
    enum section_coding coding;
    struct bytes bytes;
    uint64_t expanded_size;
};

/* `name` starts with ".debug"; the older ".zdebug" is found too. Empty if there is none. */
struct stored_section stored_debug_section(const struct elf_image *image, const char *name);

/* False if its header alone shows that it cannot be expanded. */
bool stored_section_is_plausible(const struct stored_section *section);

/* It stands for the bytes as they are stored. A build ID would outlast dwz, and damage. */
uint64_t stored_section_fingerprint(const struct stored_section *section);

/* The contents of a compressed section, which the caller frees; NULL if it is damaged. */
uint8_t *stored_section_expand(const struct stored_section *section);

/*
 * MiniDebugInfo: the symbols that a stripped binary carries as an xz-compressed ELF file. If it
 * has none, the result is NULL and the error is ERROR_NONE.
 */
struct elf_image *mini_debug_info_open(const struct elf_image *image, struct error *error);
