/*
 * One ELF file, open for reading. It owns the libelf handle, from which all returned bytes and
 * strings are borrowed. Like that handle, it is for one thread at a time.
 */
#pragma once

#include "core/base/arch.h"
#include "core/base/buffer.h"
#include "core/base/error.h"
#include "formats/build_id.h"

#include <gelf.h>

struct elf_segment {
    uint64_t link_address;
    uint64_t file_offset;
    uint64_t file_size;
};

struct elf_section {
    Elf_Scn *handle; /* NULL if the section is absent, or has no contents in this file */
    uint64_t link_address;
    uint64_t size;
};

struct elf_image {
    Elf *elf;
    char *path;
    char *archive_key; /* under which a recording would hold this file, or NULL */
    struct bytes contents;
    void *owned_copy;
    enum arch arch;
    uint64_t entry_link_address;
    struct build_id build_id;
    VEC(struct elf_segment) segments;
    uint64_t eh_frame_header_link_address; /* or zero */
    VEC(struct elf_section) plt_sections;
    struct elf_section got_sections[2]; /* either may be absent */
};

struct elf_image *elf_image_open(const char *path, struct error *error);

/* Copies the bytes. */
struct elf_image *elf_image_from_memory(const char *name, struct bytes bytes, struct error *error);

/* Takes the buffer's storage, and leaves it empty. */
struct elf_image *elf_image_from_buffer(const char *name, byte_buffer *buffer, struct error *error);

void elf_image_close(struct elf_image *image);

struct elf_section elf_image_section(const struct elf_image *image, const char *name);

/* The contents, decompressed if need be; empty if there are none. */
struct bytes elf_section_bytes(struct elf_section section);

/* False if no loaded segment holds the offset. */
bool elf_image_link_address(const struct elf_image *image, uint64_t file_offset,
                            uint64_t *link_address);

/* From that address to the end of its segment; empty if the file has nothing there. */
struct bytes elf_image_bytes_at(const struct elf_image *image, uint64_t link_address);

bool elf_image_has_dwarf(const struct elf_image *image);
